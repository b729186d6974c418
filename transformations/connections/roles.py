"""Keys for a bucket, got with the machine's identity. Jobsite's own processes do this, so that a job never has it."""

import json
import os
import re
import time
from functools import lru_cache
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.s3 import new_client, new_session
from transformations.connections.drivers.settings import S3Settings

# The most that AWS gives when one role takes another.
KEY_SECONDS = 3600
# Or each check while editing would ask for new ones.
REUSE_SECONDS = 60
METADATA_VARIABLE = "AWS_EC2_METADATA_SERVICE_ENDPOINT"
_ON_OBJECTS = ["GetObject", "PutObject", "DeleteObject", "AbortMultipartUpload", "ListMultipartUploadParts"]


def borrowed_keys(settings: S3Settings) -> dict[str, str]:
    return _take_role(settings.model_dump_json(), int(time.time() / REUSE_SECONDS))


@lru_cache(maxsize=64)
def _take_role(settings_json: str, _stretch: int) -> dict[str, str]:
    settings, session = S3Settings.model_validate_json(settings_json), new_session()
    failure = f"This machine could not take the role `{settings.role_arn}`"
    try:
        # Jobsite asks no metadata service that the operator has not named.
        if not os.environ.get(METADATA_VARIABLE):
            session.get_component("credential_provider").remove("iam-role")
        if session.get_credentials() is None:
            hint = f"On EC2, set `{METADATA_VARIABLE}` for the web server, the clock and the workers."
            raise Unreachable(f"{failure}: it has no identity of its own.", "connection", hint=hint)
        keys = new_client(session, "sts", settings, read_timeout=CONNECT_SECONDS / 2).assume_role(
            RoleArn=settings.role_arn,
            RoleSessionName="jobsite",
            DurationSeconds=KEY_SECONDS,
            Policy=json.dumps(_policy(settings)),
        )["Credentials"]
    except (BotoCoreError, ClientError, OSError) as error:
        hint = "The role's trust policy must name the machine's role, even if the two are the same."
        message = f"{failure}: {str(error).rstrip('.')}."
        raise Unreachable(message, "connection", hint=hint if "AccessDenied" in message else None) from None
    return {
        "access_key_id": keys["AccessKeyId"],
        "secret_access_key": keys["SecretAccessKey"],
        "session_token": keys["SessionToken"],
    }


def _policy(settings: S3Settings) -> dict[str, Any]:
    """The keys may do only what both this and the role allow."""
    bucket = f"arn:{'aws' if settings.endpoint else settings.role_arn.split(':')[1]}:s3:::{settings.bucket}"
    names = re.sub(r"[*?$]", r"${\g<0>}", settings.prefix and f"{settings.prefix}/") + "*"
    listing = {"Condition": {"StringLike": {"s3:prefix": names}}} if settings.prefix else {}
    allowed: list[dict[str, Any]] = [
        {"Action": "s3:ListBucket", "Resource": bucket, **listing},
        {"Action": [f"s3:{action}" for action in _ON_OBJECTS], "Resource": f"{bucket}/{names}"},
    ]
    if not settings.endpoint:
        through_s3 = {"StringLike": {"kms:ViaService": "s3.*"}}
        allowed.append({"Action": ["kms:Decrypt", "kms:GenerateDataKey"], "Resource": "*", "Condition": through_s3})
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **each} for each in allowed]}

"""A project's secrets. Owners write them, jobs that name them get them, and nothing shows them."""

import re
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from pydantic import AfterValidator, Field

from jobsite.core.access.models import Project, Role, Secret, User
from jobsite.core.access.resources import load, load_for_put, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Description, Document
from jobsite.core.faults import Invalid
from jobsite.core.teams.deletion import delete_resource

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_]{0,63}"
NAME_RULE = "Use up to 64 letters, digits and `_`, starting with a letter, as in `WAREHOUSE_PASSWORD`."
# Variables that decide how a job's shell, Python, Java or Spark starts.
RESERVED_PATTERN = (
    r"PATH|HOME|PWD|TMPDIR|SHELL|SHELLOPTS|BASHOPTS|BASH_ENV|ENV|IFS|LANG|LC_ALL|LC_CTYPE|TZ|VIRTUAL_ENV|CLASSPATH"
    r"|JAVA_HOME|JAVA_TOOL_OPTIONS|SPARK_(HOME|REMOTE|CONF_DIR|LOCAL_DIRS|LAUNCHER_OPTS|CONNECT_MODE_ENABLED)"
    r"|PYTHON[A-Z]+|(JOBSITE|LD|DYLD|PYSPARK|SAIL|GIT_CONFIG)_.*"
)
# Linux refuses to start a program with a variable of 128 KB.
MAX_VALUE_BYTES = 64 * 1024


def _fits_a_variable(value: str) -> str:
    if len(value.encode()) > MAX_VALUE_BYTES:
        raise ValueError(f"A secret holds at most {MAX_VALUE_BYTES // 1024} KB.")
    return value


Value = Annotated[str, Field(min_length=1), AfterValidator(_fits_a_variable)]


class SecretDocument(Document):
    """Keys left out keep their value."""

    read_only = Document.read_only | {"has_development_value"}

    value: Value | None = Field(None, repr=False)
    development_value: Value | None = Field(
        None, repr=False, description="For development-mode and branch runs. Null removes it."
    )
    same_in_development: bool = Field(False, description="Give those runs the production value instead.")
    description: Description = ""


def secrets_of(user: User, project: Project) -> QuerySet[Secret]:
    return Secret.objects.permitted(user).filter(project=project).order_by("name")


@transaction.atomic
def put_secret(
    user: User, project: str, name: str, document: SecretDocument, *, new: bool = False, value_may_follow: bool = False
) -> Secret:
    secret = load_for_put(Secret, user, project, name, Role.OWNER)
    if not secret.pk:
        _check_name(name)
    elif new:
        raise Invalid(f"This project already has a secret `{name}`.", "name", hint="Edit that one to replace it.")
    changes = document.model_dump(exclude_unset=True)
    if document.value is None:
        if not (secret.pk or value_may_follow):
            raise Invalid("A new secret needs a value.", "value")
        changes["value"] = secret.value if secret.pk else ""
    if document.development_value is not None:
        if document.same_in_development:
            raise Invalid("Give a development value, or use the production one; not both.", "development_value")
        changes["same_in_development"] = False
    elif document.same_in_development:
        changes["development_value"] = None
    before = audit.snapshot(secret)
    save_changes(secret, changes)
    audit.saved(user, secret, before)
    return secret


def delete_secret(user: User, project: str, name: str) -> None:
    delete_resource(user, load(Secret, user, project, name, Role.OWNER))


def _check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid(f"`{name[:80]}` is not a valid name for a secret.", "name", hint=NAME_RULE)
    if re.fullmatch(RESERVED_PATTERN, name):
        raise Invalid(f"Jobs need the variable `{name}` in order to run.", "name", hint="Choose another name.")

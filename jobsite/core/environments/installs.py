"""Where an environment is kept, and the launch that fills it from the operator's package index."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from jobsite.core.environments import cache
from jobsite.core.environments.install_step import Order
from jobsite.core.launcher import Launch

_FROM_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
    "PIP_CLIENT_CERT": "SSL_CLIENT_CERT",
    "PIP_PROXY": "ALL_PROXY",
}
_FOR_UV = re.compile(
    r"UV_(INDEX.*|DEFAULT_INDEX|EXTRA_INDEX_URL|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_.*|OFFLINE)"
    r"|SSL_CERT_FILE|SSL_CLIENT_CERT|ALL_PROXY"
)


def entry_for(owners_cache: Path, *facts: object) -> Path:
    """Of the environment that these facts decide. It counts as used now."""
    key = json.dumps([*facts, sys.version, sys.base_prefix, sys.prefix])
    entry = owners_cache / "environments" / hashlib.sha256(key.encode()).hexdigest()[:24]
    cache.use(entry)
    return entry


def installing(order: Order, base: Launch, env: Mapping[str, str] = {}, read: Sequence[Path] = ()) -> Launch:
    """It has the log, limits and working directory of `base`, and none of its other files or variables."""
    settings = _operator_settings()
    return replace(
        base,
        argv=(),
        preload="",
        entry="jobsite.core.environments.install_step:install",
        payload=order,
        env={**settings, **env},
        read=[*_local_paths(settings), *read],
        write=[order.entry, base.cwd],
        masks=[*base.masks, *_passwords(settings), *(secret.partition(":")[2] for secret in order.secrets)],
    )


def _operator_settings() -> dict[str, str]:
    settings = {name: os.environ[pips] for pips, name in _FROM_PIP.items() if os.environ.get(pips)}
    if "UV_FIND_LINKS" in settings:
        settings["UV_FIND_LINKS"] = ",".join(settings["UV_FIND_LINKS"].split())
    return settings | {name: value for name, value in os.environ.items() if _FOR_UV.fullmatch(name)}


def _local_paths(settings: dict[str, str]) -> list[Path]:
    places = [word for name, value in settings.items() if "PASSWORD" not in name for word in re.split(r"[\s,=]", value)]
    return [Path(path) for place in places if (path := place.removeprefix("file://")).startswith("/")]


def _passwords(settings: dict[str, str]) -> Iterator[str]:
    for name, value in settings.items():
        yield from [value] if "PASSWORD" in name else re.findall(r"://[^/:\s]*:([^/\s]+)@", value)

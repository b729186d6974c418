"""A project's cached Python environments, one for each list of requirements."""

import hashlib
import importlib.metadata
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from jobs.runtime import requirements
from jobs.runtime.cache import use
from jobs.runtime.git import Checkout
from jobs.runtime.install_step import ENVIRONMENT, READY
from jobs.runtime.run import CodeRun, Execute, StepFailed, prepare
from jobsite.core.launcher import search_path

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
# The engines work only with the versions that Jobsite was installed with.
_ENGINE_PACKAGES = ("pyspark", "pysail", "pandas")


def provide(run: CodeRun, checkout: Checkout | None, execute: Execute) -> Path | None:
    """The environment with the job's requirements, installed now if it is not cached."""
    own_lines = [line for line in run.requirements if line.strip()]
    if not own_lines:
        return None
    lines = checkout.requirement_lines if checkout else own_lines
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in _ENGINE_PACKAGES if run.type == "pyspark"]
    commit = checkout.commit if checkout and requirements.install_from_checkout(lines) else None
    names = _secret_names(run, lines)
    # A new password gives the same packages, but a secret that is itself an index's address may not.
    addresses = [run.secrets[name] for name in sorted(names - requirements.names_in_logins(lines))]
    key = json.dumps([lines, commit, addresses, pins, sys.version, sys.base_prefix, sys.prefix])
    cache = run.cache / "environments" / hashlib.sha256(key.encode()).hexdigest()[:24]
    use(cache)
    if not (cache / READY).exists():
        settings = _operator_settings()
        prepare(
            run,
            execute,
            "install the job's requirements",
            entry="jobs.runtime.install_step:install",
            payload={
                "cache": cache,
                "lines": own_lines,
                "pins": pins,
                "secrets": [run.secrets[name] for name in names],
            },
            env=settings | requirements.substitutions(lines, run.secrets),
            read=[*_local_paths(settings), *([checkout.mirror] if checkout else [])],
            write=[cache, run.folder],
            masks=[*run.base.masks, *_passwords(settings), *(run.secrets[name].partition(":")[2] for name in names)],
        )
    return cache


def python_in(cache: Path) -> Path:
    return cache / ENVIRONMENT / "bin" / "python"


def activation(cache: Path) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(cache / ENVIRONMENT), "PATH": f"{python_in(cache).parent}{os.pathsep}{search_path()}"}


def _secret_names(run: CodeRun, lines: list[str]) -> set[str]:
    names = requirements.secret_names(lines)
    if name := min(names - run.secrets.keys(), default=None):
        raise StepFailed(f"The requirements use `${{{name}}}`. Add `{name}` to the job's secrets.")
    if name := min(requirements.shared_with_git(lines), default=None):
        raise StepFailed(
            f"The requirements use `${{{name}}}` for Git and for something else. Give each its own secret."
        )
    return names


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

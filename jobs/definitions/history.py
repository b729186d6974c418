"""What changed between two versions."""

import difflib
from typing import Any

import yaml

from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Version
from jobsite.core.cron import AS_STORED


class _Dumper(yaml.SafeDumper):
    pass


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _text)


def as_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def lines_of(version: Version) -> list[str]:
    """Its document without the defaults, then its code, exactly as written."""
    saved = JobDocument.model_validate(version.settings_json | version.workflow_json, context=AS_STORED)
    document = saved.model_dump(mode="json", exclude_defaults=True, exclude={"code", *saved.unremarkable})
    code = ["code:", *(f"  {line}" for line in saved.code.splitlines())] if saved.code else []
    return as_yaml(document).splitlines() + code


def difference(old: Version | None, new: Version) -> list[str]:
    return changed_lines(lines_of(old) if old else [], lines_of(new))


def changed_lines(old: list[str], new: list[str]) -> list[str]:
    """A unified diff, without its two file headers."""
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def predecessor(version: Version) -> Version | None:
    """The version that this one replaced: on its branch, or else on main."""
    earlier = version.job.versions.filter(number__lt=version.number).order_by("-number")
    return earlier.filter(branch=version.branch).first() or earlier.filter(branch="main").first()

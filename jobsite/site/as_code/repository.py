"""A project's `git` block: the repository that its jobs' code comes from, unless they name another."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from jobsite.core.documents import Document
from jobsite.core.faults import Invalid


class Repository(Document):
    """For each job whose `git` has no `url`, or this one."""

    url: str = Field(max_length=2000)
    ref: str = Field("", max_length=250, description="A branch, tag or commit. `apply --ref` takes its place.")
    secret: str | None = Field(None, description="Holds a token, `user:password`, or an SSH private key.")


def with_repository(jobs: Mapping[str, Any], block: Repository | None, ref: str) -> dict[str, Any]:
    """The entries of `jobs`, which have not been checked yet."""
    sources = {name: each["git"] for name, each in jobs.items() if isinstance(each, dict) and "git" in each}
    sources = {name: source for name, source in sources.items() if isinstance(source, dict)}
    urls = {str(source["url"]) for source in sources.values() if "url" in source}
    if ref and not block and len(urls) > 1:
        message = "The jobs come from several repositories, and a ref belongs to one."
        raise Invalid(message, hint="Name it in a `git` block beside `jobs`.")
    shared, filled = block.model_dump(exclude_defaults=True) if block else {}, dict(jobs)
    for name, source in sources.items():
        if not block or source.get("url", block.url) == block.url:
            filled[name] = jobs[name] | {"git": shared | source | ({"ref": ref} if ref else {})}
    return filled

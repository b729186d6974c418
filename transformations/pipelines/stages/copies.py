"""Telling a second download of a file, such as `Report (1).xlsx`, from files that are rightly equal."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformations.reader.files import SourceFile

MOST_NOTES = 20
_COPY = "copy|kopie|copie|copia|cópia|kopia|副本|コピー"
# What browsers and file managers add to a name that is taken. `(2027)` is a year.
_MARK = re.compile(
    rf"(?: ?\([1-9]\d?\d?\)|(?: [-–] |[ _-])(?:{_COPY})(?: ?\d\d?)?| \((?:another )?(?:{_COPY})(?: \d+)?\))+(?=\.|$)"
    rf"|^(?:(?:{_COPY}) (?:of|von|de|di|van) )+",
    re.IGNORECASE,
)
# Others add a bare number, which is also how parts are named. It counts only beside the name without it.
_NUMBER = re.compile(r"[- ][1-9](?=\.[^.]+(?:\.[^.]+)?$)")


@dataclass(frozen=True)
class Twins:
    copies: dict[str, str]
    """Each with the file that is read in its place."""
    notes: list[str]

    @classmethod
    def among(cls, digests: dict[str, str], read: dict[str, str]) -> Twins:
        """`read` has the digests of the files whose rows were taken before."""
        families: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, digest in read.items():
            families[digest, family_of(name)].append(name)
        first = {(digest, _keys(name)): name for name, digest in read.items()}
        copies, alike = {}, []
        for name in sorted(digests, key=lambda name: (len(name), name)):
            family = families[digests[name], family_of(name)]
            if original := next((other for other in family if _are_named_alike(name, other)), None):
                copies[name] = original
                continue
            family.append(name)
            if (twin := first.setdefault((digests[name], _keys(name)), name)) != name:
                alike.append(f"`{name}` has the same bytes as `{twin}`, and is read too. If it is a copy, delete it.")
        left_out = [
            f"`{name}` is left out as a copy: it has the same bytes as `{original}`. Set `keep_copies` to read both."
            for name, original in copies.items()
        ]
        return cls(copies, _some(left_out, "copies are left out") + _some(alike, "equal files are read"))


def without_copies(files: list[SourceFile]) -> tuple[list[SourceFile], list[str]]:
    """The files to read, and notes. Only those that share their size with another are compared."""
    kinds = [(file.path.stat().st_size, _keys(file.name)) for file in files]
    counts = Counter(kinds)
    digests = {file.name: digest_of(file.path) for file, kind in zip(files, kinds, strict=True) if counts[kind] > 1}
    twins = Twins.among(digests, read={})
    return [file for file in files if file.name not in twins.copies], twins.notes


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def family_of(path: str) -> str:
    """The same for a file and all that could be its copies."""
    return _NUMBER.sub("", _unmarked(path))


def _are_named_alike(one: str, other: str) -> bool:
    """For two of a family."""
    names = {_unmarked(one), _unmarked(other)}
    return one != other and (len(names) == 1 or family_of(one) in names)


def _unmarked(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + _MARK.sub("", name)


def _keys(path: str) -> tuple[str, ...]:
    return tuple(folder for folder in path.split("/")[:-1] if "=" in folder)


def _some(notes: list[str], what: str) -> list[str]:
    return notes if len(notes) <= MOST_NOTES else [*notes[:MOST_NOTES], f"{len(notes) - MOST_NOTES:,} more {what}."]

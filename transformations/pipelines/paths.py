"""Paths inside a folder, and the globs that select them."""

from fnmatch import fnmatchcase

from jobsite.core.faults import Invalid


def check_inside(path: str) -> None:
    if "\\" in path or not path.isprintable() or any(part in ("", ".", "..") for part in path.split("/")):
        raise Invalid(
            f"`{path}` is not a path inside the folder.",
            hint="Write it like `reports/late.csv`, with no `..`, no backslash and no `/` at either end.",
        )


def matches(pattern: str, path: str) -> bool:
    """`*`, `?` and `[a-z]` match within one name, and `**` any number of folders. A path also matches itself."""
    if path == pattern:
        return True
    names = path.split("/")
    reached = {0}  # how many names the pattern so far can account for
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {count + 1 for count in reached if count < len(names) and fnmatchcase(names[count], part)}
        if not reached:
            return False
    return len(names) in reached

"""What the language has, for the editor's highlighting and for the manual."""

from dataclasses import dataclass

from .functions import FAMILIES
from .instructions import INSTRUCTIONS
from .syntax import KEYWORDS
from .types import SCALARS


@dataclass(frozen=True)
class Entry:
    name: str
    signature: str
    summary: str
    group: str
    aliases: tuple[str, ...] = ()


def list_instructions() -> list[Entry]:
    return [Entry(each.name, each.signature, each.summary, "Instruction") for each in INSTRUCTIONS.values()]


def list_functions() -> list[Entry]:
    """A name comes once for each set of types that it takes."""
    casts = [
        Entry("cast", "cast(x as type) -> type", "`x` as another type", "Conversion", ()),
        Entry("try_cast", "try_cast(x as type) -> type", "The same, or NULL with no row error", "Conversion", ()),
    ]
    return casts + [
        Entry(each.names[0], each.signature, each.summary, group, tuple(each.names[1:]))
        for group, module in FAMILIES.items()
        for each in module.family
    ]


def list_keywords() -> list[str]:
    return [*KEYWORDS, "escape", *SCALARS, "array", "map"]


def function_tables() -> str:
    """The tables of docs/reference/spl.md."""
    groups: dict[str, list[str]] = {}
    for entry in list_functions():
        also = f". Also {', '.join(f'`{alias}`' for alias in entry.aliases)}" if entry.aliases else ""
        groups.setdefault(entry.group, []).append(f"| `{entry.signature}` | {entry.summary}{also} |\n")
    return "\n".join(
        f"### {group}\n\n| Function | Gives |\n|---|---|\n{''.join(rows)}" for group, rows in groups.items()
    )

"""The number formats that say what a spreadsheet's cell means: a code with zeros in front, or a percentage."""

import re
from dataclasses import dataclass, field

# Colours and locales, and room left for a character.
UNSEEN = re.compile(r"\[[^\]<>=]*\]|_.")
LITERAL = r'"[^"]*"|\\.|[-/ ()]'
CODE = re.compile(rf"(?:{LITERAL})*0(?:(?:{LITERAL})*0)+")


@dataclass
class Looks:
    """Of a sheet. Rows and columns count from 0."""

    codes: dict[int, dict[int, str]] = field(default_factory=dict)
    """As they are shown, by row and column."""
    percentages: list[tuple[int, int]] = field(default_factory=list)
    """The first ones, at least."""


def is_percentage(format: str) -> bool:
    return "%" in re.sub(LITERAL, "", format)


def code_parts(format: str) -> list[str] | None:
    """Of a format such as `00000` or `000-0000`: the text before each digit."""
    if not CODE.fullmatch(positive := UNSEEN.sub("", format.partition(";")[0])):
        return None
    return [re.sub(r'"|\\(.)', r"\1", before) for before in re.findall(rf"((?:{LITERAL})*)0", positive)]


def code_text(parts: list[str], number: str) -> str | None:
    """None unless the number is whole, and not below 0."""
    if not (whole := re.fullmatch(r"([0-9]+)(?:\.0*)?", number)):
        return None
    digits = whole[1].zfill(len(parts))
    extra = len(digits) - len(parts) + 1
    return "".join(before + digit for before, digit in zip(parts, [digits[:extra], *digits[extra:]], strict=True))

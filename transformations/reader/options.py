"""What a user can say about a file. The web process builds forms from this, so it imports no data library."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Format = Literal["csv", "json", "jsonl", "parquet", "excel"]

TYPE_NAMES = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "date", "timestamp")
ALIASES = {"integer": "int", "long": "bigint", "decimal": "decimal(10,0)"}
RANGE = re.compile(r"([A-Z]{1,3})([1-9][0-9]{0,6})(?::([A-Z]{1,3})([1-9][0-9]{0,6})?)?")
ANY_COLUMN = "*"
FIRST_SHORT_YEAR = 1969
SHORT_YEARS = f"`yy` is a year from {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."


class ReadOptions(BaseModel):
    """How to read files. Whatever is left out is detected."""

    model_config = ConfigDict(extra="forbid")

    trim: bool = Field(False, title="Trim spaces", description="Take the spaces off both ends of every text value.")
    skip_totals: bool = Field(
        False,
        title="Leave out totals",
        description="Leave out every row that starts with `Total`, `Sum` or the like, whatever its numbers are.",
    )
    keep_totals: bool = Field(
        False,
        title="Keep totals",
        description="Read a last row whose numbers are the sums above it, and its subtotals, like any other row.",
    )
    keep_notes: bool = Field(
        False,
        title="Keep notes",
        description="Read a row of units, rulers, comment lines and a footer below the names like any other row.",
    )
    format: Format | None = Field(None, title="Format", description="The kind of file; any of them may be compressed.")
    member: str | None = Field(
        None,
        title="File in archive",
        description="Which file to read in a zip archive that has several, or a pattern such as `*.csv`.",
    )
    encoding: str | None = Field(None, title="Encoding", description="The text encoding, such as `utf-8` or `cp1252`.")
    delimiter: str | None = Field(
        None, title="Delimiter", description="The character between fields; `\\t` stands for a tab."
    )
    quote: str | None = Field(
        None,
        title="Quote",
        description='The character around a field, `"` unless set; `none` if quotes are plain text.',
    )
    escape: Literal["\\"] | None = Field(
        None, title="Escape", description='`\\` if a quote inside a field is written `\\"` and not doubled.'
    )
    header: bool | None = Field(None, title="Header", description="Whether the first row holds the column names.")
    skip_rows: int | None = Field(
        None, ge=0, le=1000, title="Skip rows", description="How many lines above the table to leave out."
    )
    decimal: Literal[".", ","] | None = Field(
        None, title="Decimal mark", description="The mark before a fraction; the other one groups thousands."
    )
    date_format: str | None = Field(
        None, title="Date format", description=f"How dates are written, such as `dd/MM/yyyy`. {SHORT_YEARS}"
    )
    timestamp_format: str | None = Field(
        None, title="Timestamp format", description="How times are written, such as `MM/dd/yyyy hh:mm a`."
    )
    null_values: list[str] | None = Field(
        None, title="Null values", description="Values that mean NULL in every column, text columns included."
    )
    sheet: str | None = Field(
        None, title="Sheet", description="The sheet of a workbook; the first with data unless set."
    )
    range: str | None = Field(
        None,
        title="Range",
        description="The cells of the sheet to read, such as `A4:F20`, or `A4` for the table that starts there.",
    )
    optional_columns: list[str] | None = Field(
        None,
        title="Optional columns",
        description="Columns that some of the files may lack, whose rows then have NULL there; `*` for any.",
    )
    types: dict[str, str] | None = Field(
        None, title="Column types", description="Types by column, such as `string`, `bigint` or `decimal(12,2)`."
    )

    @field_validator("encoding")
    @classmethod
    def known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"There is no encoding `{name}`. Try `utf-8`, `utf-16` or `cp1252`.") from None
        return name

    @field_validator("delimiter", "quote")
    @classmethod
    def one_character(cls, text: str | None) -> str | None:
        if not text or text == "none":
            return text or None
        character = "\t" if text in ("\\t", "tab") else text
        if len(character) != 1 or not character.isascii() or character in "\r\n\0":
            raise ValueError(f"`{text}` is not a single ASCII character.")
        return character

    @field_validator("range")
    @classmethod
    def cells_of_a_sheet(cls, text: str | None) -> str | None:
        cells = (text or "").upper().replace("$", "").strip()
        if cells and not RANGE.fullmatch(cells):
            raise ValueError(f"`{text}` is no range. Write it like `A4:F20`, `A4:F` or `A4`.")
        return cells or None

    @field_validator("types")
    @classmethod
    def known_types(cls, types: dict[str, str] | None) -> dict[str, str] | None:
        return types and {column: type_name(name) for column, name in types.items()}


def type_name(text: str) -> str:
    name = text.lower().replace(" ", "")
    name = ALIASES.get(name, name)
    digits = re.fullmatch(r"decimal\(([1-9]\d?),(\d\d?)\)", name)
    if name in TYPE_NAMES or (digits and int(digits[2]) <= int(digits[1]) <= 38):
        return name
    raise ValueError(f"There is no type `{text}`. Use {', '.join(TYPE_NAMES)} or decimal(p,s) with p up to 38.")

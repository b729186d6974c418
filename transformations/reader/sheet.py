"""One sheet of a workbook: its cells as text, and the tables on it. Rows and columns count from 0."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice, pairwise, zip_longest
from string import ascii_uppercase
from typing import Any, NamedTuple

from python_calamine import CalamineSheet, CellError

from transformations.reader.number_formats import Looks
from transformations.reader.options import RANGE
from transformations.reader.readings import EXACT, MISSING
from transformations.reader.rules import kind_of

Cell = tuple[int, int]
Row = list[str]

# How many rows tell whether a table starts at the first of them.
TELLING_ROWS = 6
LAST_ROW = 10**7


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        return f"{name_of(self.top, self.left)}:{name_of(self.bottom, self.right)}"

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right


def area_of(cells: str) -> Area:
    """Of `A4`, `A4:F20` or `A4:F`."""
    if not (found := RANGE.fullmatch(cells)):
        raise ValueError(f"`{cells}` is no range of cells")
    columns = [
        sum((ascii_uppercase.index(letter) + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
        for letters in (found[1], found[3] or found[1])
    ]
    rows = [int(found[2]) - 1, int(found[4] or (LAST_ROW if found[3] else found[2])) - 1]
    return Area(min(rows), min(columns), max(rows), max(columns))


def name_of(row: int, column: int) -> str:
    letters, column = "", column + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = ascii_uppercase[letter] + letters
    return f"{letters}{row + 1}"


@dataclass
class Sheet:
    cells: CalamineSheet
    merges: list[Area] = field(default_factory=list)
    unsaved: list[Cell] = field(default_factory=list)
    """Formulas with no saved result."""
    looks: Looks = field(default_factory=Looks)

    @property
    def used(self) -> Area:
        (_, left), (bottom, right) = self.cells.start or (0, 0), self.cells.end or (-1, -1)
        return Area(0, left, bottom, right)

    def values(self, area: Area) -> Iterator[tuple[int, Sequence[object]]]:
        """An area within the columns that are used."""
        if not self.cells.height:
            return iter(())
        cells: Iterator[Any] = self.cells.iter_rows(preserve_errors=True)
        rows: Iterator[tuple[int, Sequence[object]]] = islice(enumerate(cells), area.top, area.bottom + 1)
        if self.looks.codes:
            left = self.used.left
            rows = ((index, with_codes(row, left, self.looks.codes.get(index, {}))) for index, row in rows)
        if (area.left, area.right) == (self.used.left, self.used.right):
            return rows
        columns = slice(area.left - self.used.left, area.right - self.used.left + 1)
        return ((index, row[columns]) for index, row in rows)

    def rows(self, area: Area) -> Iterator[tuple[int, Row]]:
        return ((index, texts(row)) for index, row in self.values(area))

    def tables(self, area: Area, main: int) -> list[Area]:
        """Those in an area, given the first row of one of them. Empty rows or columns part them."""
        blocks = list(self.blocks(area))
        own = next((index for index, block in enumerate(blocks) if block.bottom >= main), None)
        if own is None:
            return []
        start = area._replace(top=main)
        first = [row for _, row in islice((each for each in self.rows(start) if any(each[1])), TELLING_ROWS)]
        blocks[own] = blocks[own]._replace(top=main)
        first = first[: max(2, blocks[own].bottom - main + 1)]
        starts = [index for index, block in enumerate(blocks) if index == own or block.starts_table(first)]
        return [
            table
            for index, following in pairwise([*starts, len(blocks)])
            for table in self.side_by_side(
                area._replace(top=blocks[index].top, bottom=blocks[following - 1].bottom), is_alone=len(starts) == 1
            )
        ]

    def blocks(self, area: Area) -> Iterator["Block"]:
        """The runs of rows that are not empty, without the titles that they start with."""
        width = area.right - area.left + 1
        for is_empty, run in groupby(self.values(area), lambda each: each[1].count("") == width):
            if is_empty:
                continue
            top, rows = None, list[Sequence[object]]()
            for index, row in run:
                if len(rows) < TELLING_ROWS and (rows or width == 1 or row.count("") < width - 1):
                    top = index if top is None else top
                    rows.append(row)
            if top is not None:
                yield Block(top, index, rows)

    def side_by_side(self, area: Area, is_alone: bool) -> list[Area]:
        """An empty column may only be a spacer. It parts tables that have the same names, or end on other rows."""
        head = [row for _, row in islice(self.rows(area), TELLING_ROWS)]
        is_used = [any(column) for column in zip(*head, strict=True)]
        runs = [[*run] for used, run in groupby(range(len(is_used)), is_used.__getitem__) if used]
        spans = [area._replace(left=area.left + run[0], right=area.left + run[-1]) for run in runs]
        whole = [area if is_alone else spans[0]._replace(right=spans[-1].right)]
        if len(spans := [span for span in spans if span.right > span.left]) < 2:
            return whole
        parts, names = [], []
        for span in spans:
            blocks = list(self.blocks(span))
            rows = [texts(row) for block in blocks[:1] for row in block.rows]
            # Notes beside a table are scattered.
            if len(rows) > 1 and are_names(rows[0]):
                parts.append(span._replace(top=blocks[0].top, bottom=blocks[-1].bottom))
                names.append(tuple(rows[0]))
        is_grouped = any(merge.top == area.top and merge.right > merge.left for merge in self.merges)
        is_repeated = len(set(names)) < len(names) and spans[0].left == area.left + is_used.index(True)
        return parts if (is_repeated and not is_grouped) or len({part.bottom for part in parts}) > 1 else whole


class Block(NamedTuple):
    top: int
    bottom: int
    rows: list[Sequence[object]]
    """The first ones."""

    def starts_table(self, main: list[Row]) -> bool:
        """Whether it is a table of its own, and not more rows of the one that starts with `main`, or remarks on it."""
        if len(self.rows) < 2:
            return False
        top, *below = rows = [texts(row) for row in self.rows]
        if top == main[0]:
            return True
        if not are_names(top):
            return False
        columns, main_columns = filled(rows), filled(main)
        # `Customer, ACME` and `Date, 1 May` describe a table.
        if len(columns) == 2 < len(main_columns) and not any(kind_of(row[columns[0]]) for row in below):
            return len(below) > 1 and all(kind_of(row[columns[1]]) == "number" for row in below)
        if any(has_values_below(row, rest) for row, rest in zip(rows[:3], below, strict=False) if are_names(row)):
            return True
        has_lost_values = any(map(kind_of, main[-1])) and not any(kind_of(cell) for row in below for cell in row)
        is_shifted = not main_columns[0] <= columns[0] <= columns[-1] <= main_columns[-1]
        return len(below) > 1 and (has_lost_values or is_shifted)


def with_codes(row: Sequence[object], left: int, codes: dict[int, str]) -> list[object]:
    return [codes.get(column, cell) for column, cell in enumerate(row, left)]


def are_names(row: Row) -> bool:
    """Words, or years that follow one another."""
    values = [cell for cell in row if cell and (kind_of(cell) or cell in MISSING or cell.startswith("#"))]
    years = [int(cell) for cell in values if cell.isascii() and cell.isdigit() and len(cell) == 4]
    are_years = len(years) == len(values) > 1 and all(1900 < a < 2100 and abs(a - b) == 1 for a, b in pairwise(years))
    return not values or values == ["#"] or are_years


def has_values_below(names: Row, below: Row) -> bool:
    return not are_names(below) and any(name and kind_of(cell) for name, cell in zip(names, below, strict=True))


def filled(rows: Iterable[Row]) -> list[int]:
    return [position for position, column in enumerate(zip_longest(*rows)) if any(column)]


def texts(row: Sequence[object]) -> Row:
    return [cell if type(cell) is str else TEXTS.get(type(cell), str)(cell) for cell in row]


def number_text(number: float) -> str:
    if number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    text = repr(number)
    # A formula's 0.30000000000000004 is 0.3 to the spreadsheet, which counts 15 digits, and to its user.
    if len(text) > 16 and ("00000" in text or "99999" in text) and len(short := f"{number:.15g}") < len(text) - 4:
        return short if short.lstrip("-").isdigit() else EXACT + short
    return EXACT + text


def duration_text(span: dt.timedelta) -> str:
    minutes, seconds = divmod(abs(span).total_seconds(), 60)
    return f"{'-' * (span.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"


TEXTS: dict[type, Callable[[Any], str]] = {
    float: number_text,
    bool: lambda truth: str(truth).lower(),
    dt.date: dt.date.isoformat,
    dt.timedelta: duration_text,
    CellError: lambda error: error.value,
}

"""Finding the table in a grid of cells, as CSV files and spreadsheets both are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_high
from typing import NamedTuple

import pyarrow as pa

from transformations.reader.readings import EXACT, MISSING
from transformations.reader.rules import kind_of
from transformations.reader.source import Reject, Rows, Source, check_width, shown, unique_names

HEAD_ROWS = 40
EMPTY_ROWS = "Rows left out because every field is empty"
SHORT_ROWS = "Rows with too few fields, whose last columns are NULL"
TOTAL_ROWS = "Rows left out as totals"
# Every label of a totals row holds one of these.
TOTAL_STEMS = (b"tota", b"sum", b"gesamt")
TOTAL = re.compile(
    r"((grand |sub[- ]?|sous-)?(totals?|totale|totaal)|sum|(zwischen|gesamt)?summe|gesamt(ergebnis)?)\s*:?",
    re.IGNORECASE,
)
YEAR = re.compile(r"(19|20)\d\d")


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str
    lines: int = 1


class Grid(Source):
    untyped = True
    first_line = 1  # Of the values.

    def lay_out(self, head: Sequence[Record]) -> None:
        """Find the titles and the column names among the first rows."""
        rows = [[cell.strip() for cell in record.cells] for record in head]
        start = self.start_of_table(head, rows)
        if start is None:
            self.schema = pa.schema([])
            return
        top, below = head[start], [row for row in rows[start + 1 :] if any(row)]
        header = names_columns(rows[start], below) if self.options.header is None else self.options.header
        self.detected.header, self.detected.skip_rows = header, top.line - 1
        self.first_line = top.line + (top.lines if header else 0)
        if self.options.skip_rows is None and (titles := [record for record in head[:start] if any(record.cells)]):
            self.notes.append(
                f"`{self.file.name}`: the table starts on line {top.line}. What is above it, starting with "
                f"{shown(titles[0].text.strip())}, is left out. Set `skip_rows` to change that."
            )
        if not header and self.options.header is None:
            self.notes.append(
                f"`{self.file.name}`: line {top.line} holds values, not names. Set `header` if it does not."
            )
        written = [re.sub(r"\s+", " ", cell.lstrip(EXACT)) if header else "" for cell in rows[start]]
        check_width(len(written))
        names = unique_names(written)
        self.unnamed = {name for name, cell in zip(names, written, strict=True) if not cell}
        self.schema = pa.schema([(name, pa.string()) for name in names])

    def start_of_table(self, head: Sequence[Record], rows: list[list[str]]) -> int | None:
        used = [index for index, row in enumerate(rows) if any(row)]
        if not used or self.options.skip_rows is not None:
            return next(iter(used), None)
        width = median_high(extent(rows[index]) for index in used[len(used) // 2 :])
        full = next(index for index in used if extent(rows[index]) >= width)
        names_follow = all(YEAR.fullmatch(cell) or not kind_of(cell) for cell in rows[full])
        last_gap = max((index for index in range(full) if not any(rows[index])), default=-1)

        def is_title(index: int) -> bool:
            filled = sum(map(bool, rows[index]))
            if rows[index][0].startswith("# ") and len(rows[index]) != len(rows[used[-1]]):
                return True
            if index >= full:
                return False
            if names_follow:
                return filled == 1 or filled * 2 <= width or index < last_gap
            # With no row of names to come, the row just above the values is that row, however short.
            return filled == 1 and (index < full - 1 or names_columns(rows[full], rows[full + 1 :]))

        return next(index for index in used if not is_title(index))

    def watch_for_totals(self, last_row: str) -> None:
        if not self.options.skip_totals and is_totals(re.split('[\t,;|"]', last_row)):
            self.notes.append(
                f"`{self.file.name}`: {shown(last_row.strip())} looks like totals, but is read as a row. "
                "Set `skip_totals` to leave it out."
            )

    def tabulate(self, records: Iterable[Record | Reject]) -> Rows:
        width = len(self.schema)
        kept, rejects, remarks = [], [], Counter[str]()
        for record in records:
            if isinstance(record, Reject):
                rejects.append(record)
            elif not any(record.cells) or (len(record.cells) == 1 < width and record.cells[0].isspace()):
                remarks[EMPTY_ROWS] += len(record.cells) >= width
            elif self.options.skip_totals and is_totals(record.cells):
                remarks[TOTAL_ROWS] += 1
            elif len(record.cells) > width and (count := extent([cell.strip() for cell in record.cells])) > width:
                reason = f"The row has {count} fields, but the table has {width} columns."
                rejects.append(Reject(self.file.name, record.line, reason, record.text, "delimiter"))
            else:
                if len(record.cells) < width:
                    remarks[SHORT_ROWS] += 1
                    record.cells.extend([""] * (width - len(record.cells)))
                kept.append(record)
        columns = list(zip(*(record.cells for record in kept), strict=False))[:width] or [()] * width
        arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        table = pa.table(arrays, schema=self.schema)
        return Rows(table, lambda: [(record.line, record.text) for record in kept], rejects, remarks)


def first_records(records: Iterable[Record]) -> list[Record]:
    """The first rows that hold something, and the empty ones among them."""
    head: list[Record] = []
    filled = 0
    for record in records:
        # One empty row marks a gap as well as many.
        if (used := any(map(str.strip, record.cells))) or (head and any(head[-1].cells)):
            head.append(record)
        if (filled := filled + used) == HEAD_ROWS:
            break
    return head


def is_totals(row: list[str]) -> bool:
    return bool(TOTAL.fullmatch(next(filter(None, map(str.strip, row)), "")))


def extent(row: list[str]) -> int:
    return next((count for count in range(len(row), 0, -1) if row[count - 1]), 0)


def names_columns(row: list[str], below: list[list[str]]) -> bool:
    """A row is taken for names unless it has numbers or dates wherever the rows below have them."""
    alike = []
    for position, cell in enumerate(row):
        under = (other[position] for other in below if position < len(other))
        value = next((value for value in under if value and value not in MISSING), None)
        if value and cell and cell not in MISSING and (kind := kind_of(value)):
            if kind_of(cell) != kind:
                return True
            alike.append(cell)
    # Years name the columns of many reports, and 0, 1, 2 those of an unlabelled data frame.
    years = len(alike) > 1 and len(set(alike)) == len(alike) and all(map(YEAR.fullmatch, alike))
    return not alike or years or (len(alike) > 2 and alike == [str(number) for number in range(len(alike))])

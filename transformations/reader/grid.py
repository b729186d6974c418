"""Finding the table in a grid of cells, as CSV files and spreadsheets both are."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_high
from typing import NamedTuple

import pyarrow as pa

from transformations.reader import edges, totals
from transformations.reader.edges import YEAR, Body
from transformations.reader.readings import EXACT, MISSING
from transformations.reader.rules import kind_of
from transformations.reader.source import Reject, Rows, Source, check_width, shown, unique_names

HEAD_ROWS = 40
MOST_COMMENTS = 900
# How many of the last rows are searched for a footer and totals.
FOOT_ROWS = 60
PIECE_TO_ADD_UP = 2**20
# A preview reads a file of up to this size to its end, if it starts like a report with subtotals.
LARGEST_REPORT = 16 * 2**20
EMPTY_ROWS = "Rows left out because every field is empty"
SHORT_ROWS = "Rows with too few fields, whose last columns are NULL"
TOTAL_ROWS = "Rows left out as totals"
COMMENT_ROWS = "Comment lines left out between the rows (set `keep_notes` to read them)"


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str
    lines: int = 1


class Grid(Source):
    untyped = True
    first_line = 1  # Of the values.
    # Whether a ruler shows that the values are padded to line up.
    aligned = False
    # How many of the last rows are not the table's, once the end has been seen.
    foot: int | None = None
    starts_like_report = False

    def lay_out(self, head: Sequence[Record]) -> None:
        """Find the titles and the column names among the first rows."""
        rows = [[cell.strip() for cell in record.cells] for record in head]
        start = self.start_of_table(head, rows)
        if start is None:
            self.schema = pa.schema([])
            return
        top, below = head[start], [row for row in rows[start + 1 :] if any(row)]
        below = below[1:] if below and edges.is_ruler(below[0]) else below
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
        values = [record for record in head if record.line >= self.first_line and any(record.cells)]
        if header and not self.options.keep_notes:
            values = self.below_names(values)
        self.body = Body(list(map(stripped, values)), len(names))
        self.starts_like_report = any(totals.label_of([record.text]) for record in values)

    def below_names(self, records: list[Record]) -> list[Record]:
        """Leave out a ruler and a row of units."""
        for index, record in enumerate(records[:3]):
            row = stripped(record)
            if edges.is_ruler(row):
                self.aligned = True
                self.note_left_out(record, "a ruler", "keep_notes")
            elif edges.is_units(row, Body(list(map(stripped, records[index + 1 : index + 9])), len(self.schema))):
                self.note_left_out(record, "a row of units", "keep_notes")
            else:
                return records[index:]
            self.first_line = record.line + record.lines
        return records[3:]

    def note_left_out(self, record: Record, what: str, option: str) -> None:
        self.notes.append(
            f"`{self.file.name}`, line {record.line}: {shown(record.text.strip())} is left out as {what}. "
            f"Set `{option}` to keep it."
        )

    def start_of_table(self, head: Sequence[Record], rows: list[list[str]]) -> int | None:
        used = [index for index, row in enumerate(rows) if any(row)]
        if not used or self.options.skip_rows is not None:
            return next(iter(used), None)
        used = used[edges.leading_comments([rows[index] for index in used]) :]
        if len(table := [index for index in used if not edges.is_remark(rows[index])]) < 2:
            table = used
        width = median_high(extent(rows[index]) for index in table[len(table) // 2 :])
        full = next(index for index in used if extent(rows[index]) >= width)
        names_follow = edges.may_be_names(rows[full])
        last_gap = max((index for index in range(full) if not any(rows[index])), default=-1)

        def is_title(index: int) -> bool:
            filled = sum(map(bool, rows[index]))
            if index < used[-1] and edges.is_ruler(rows[index]):
                return True
            if index >= full:
                return False
            if names_follow:
                return filled == 1 or filled * 2 <= width or index < last_gap
            # With no row of names to come, the row just above the values is that row, however short.
            return filled == 1 and (index < full - 1 or names_columns(rows[full], rows[full + 1 :]))

        return next(index for index in used if not is_title(index))

    def sample(self) -> Rows:
        if self.starts_like_report and self.foot is None and self.file.path.stat().st_size <= LARGEST_REPORT:
            for _ in self.pieces(PIECE_TO_ADD_UP):
                pass
        return super().sample()

    def runs(self, records: Iterator[Record], count: int) -> Iterator[list[Record]]:
        """The rows of values, about `count` at a time, without what stands below the table."""
        held = list(islice(records, count))
        while more := list(islice(records, max(count, 4 * FOOT_ROWS))):
            if sum(any(record.cells) for record in more) < FOOT_ROWS:
                held += more
            else:
                yield held
                held = more
        if held := held[: self.start_of_foot(held)]:
            yield held

    def start_of_foot(self, last: Sequence[Record]) -> int:
        """Where the table ends among the last records of the file."""
        end = next((count for count in range(len(last), 0, -1) if any(stripped(last[count - 1]))), 0)
        if self.foot is None:
            self.measure_foot(last[max(0, end - FOOT_ROWS) : end])
        return max(0, end - self.foot) if self.foot else len(last)

    def measure_foot(self, last: Sequence[Record]) -> None:
        rows = list(map(stripped, last))
        self.foot = 0 if self.options.keep_notes else edges.footer_length(rows, self.body)
        end = len(rows) - self.foot
        if self.foot:
            count = sum(map(any, rows[end:]))
            self.note_left_out(last[end], "a footer" if count == 1 else f"a footer of {count} lines", "keep_notes")
        used = [index for index in range(end) if any(rows[index])]
        if not used or self.options.keep_totals or self.is_totals(rows[used[-1]]):
            return
        *above, index = used
        if not (columns := self.columns_to_add(rows[index])):
            return
        is_ruled = bool(above) and edges.is_ruler(rows[above[-1]])
        footer, self.foot = self.foot, len(rows) - (above[-1] if is_ruled else index)
        tables = (piece.load(self.schema.names).table for piece in self.pieces(PIECE_TO_ADD_UP))
        found = totals.subtotals(totals.key_of(rows[index], len(self.schema)), columns, tables)
        if found is not None:
            self.subtotals = frozenset(found)
            what = "the totals of the rows above" + ", and so are the subtotals" * bool(found)
            self.note_left_out(last[index], what, "keep_totals")
            return
        self.foot = footer
        if totals.is_labelled(rows[index]):
            self.notes.append(
                f"`{self.file.name}`: {shown(last[index].text.strip())} looks like totals, but its numbers are not "
                "the sums above it, so it is read as a row. Set `skip_totals` to leave it out."
            )

    def columns_to_add(self, row: Sequence[str]) -> list[int]:
        """Where a row has numbers, if it has the label of totals, or nothing else where other rows have a name."""
        is_labelled = bool(totals.label_of(row))
        first = next((place for place, name in enumerate(self.schema.names) if name not in self.unnamed), 0)
        nameless = sum(not any(each[: first + 1]) for each in self.body.rows)
        if not is_labelled and (any(row[: first + 1]) or nameless > 1):
            return []
        filled = [position for position, cell in enumerate(row[: len(self.schema)]) if cell]
        columns = [position for position in filled if kind_of(row[position]) == "number"]
        return columns if is_labelled or columns == filled else []

    def is_totals(self, row: Sequence[str]) -> bool:
        if self.options.skip_totals and totals.is_labelled(row):
            return True
        return bool(self.subtotals) and totals.key_of(row, len(self.schema)) in self.subtotals

    def is_comment(self, record: Record) -> bool:
        return not self.options.keep_notes and self.body.is_comment(stripped(record))

    def tabulate(self, records: Iterable[Record | Reject]) -> Rows:
        width = len(self.schema)
        kept, rejects, remarks = [], [], Counter[str]()
        for record in records:
            if isinstance(record, Reject):
                rejects.append(record)
            elif not any(record.cells) or (len(record.cells) == 1 < width and record.cells[0].isspace()):
                remarks[EMPTY_ROWS] += len(record.cells) >= width
            elif self.is_totals(record.cells):
                remarks[TOTAL_ROWS] += 1
            elif record.text.startswith(("#", '"#')) and self.is_comment(record):
                remarks[COMMENT_ROWS] += 1
            elif len(record.cells) > width and (count := extent([cell.strip() for cell in record.cells])) > width:
                reason = f"The row has {count} fields, but the table has {width} columns."
                rejects.append(Reject(self.file.name, record.line, reason, record.text, "delimiter"))
            else:
                if len(record.cells) < width:
                    remarks[SHORT_ROWS] += 1
                    record.cells.extend([""] * (width - len(record.cells)))
                kept.append(record)
        columns = list(zip(*(record.cells for record in kept), strict=False))[:width] or [()] * width
        if self.aligned:
            columns = [tuple(map(str.strip, column)) for column in columns]
        arrays = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        table = pa.table(arrays, schema=self.schema)
        return Rows(table, lambda: [(record.line, record.text) for record in kept], rejects, remarks)


def first_records(records: Iterable[Record]) -> list[Record]:
    """The first rows that hold something, and the empty ones among them."""
    head: list[Record] = []
    filled = comments = 0
    for record in records:
        # One empty row marks a gap as well as many.
        if (used := any(map(str.strip, record.cells))) or (head and any(head[-1].cells)):
            head.append(record)
        if not filled and comments < MOST_COMMENTS and record.text.startswith("#"):
            comments += 1
        elif (filled := filled + used) == HEAD_ROWS:
            break
    return head


def stripped(record: Record) -> list[str]:
    return [cell.strip() for cell in record.cells]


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

"""CSV and its kin. Arrow parses the pieces that are tidy, and Python's `csv` the others, row by row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial, reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jobsite.core.faults import Invalid
from transformations.reader import totals
from transformations.reader.dialect import delimiter_of
from transformations.reader.grid import EMPTY_ROWS, SHORT_ROWS, Grid, Record, first_records
from transformations.reader.options import ReadOptions
from transformations.reader.ragged import evened
from transformations.reader.readings import without
from transformations.reader.source import (
    LONGEST_ROW,
    SAMPLE_BYTES,
    Piece,
    Places,
    Reject,
    Rows,
    SourceFile,
    crowding,
    occurrences,
)

SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r|\n|$)', re.IGNORECASE)
COMMENT = re.compile(rb'"?#+[\s,;|"]')
LATER_COMMENT = re.compile(rb"[\r\n]" + COMMENT.pattern)
LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
# A quote that is open for longer than this, across lines, is taken to be one that was never closed.
LONGEST_QUOTE = 8 * 2**20
# How much of a file's end is searched for a footer, and how many bytes of empty rows may follow it.
FOOT_BYTES = 16 * 1024
MOST_PADDING = 16 * 2**20
BAD_QUOTE = "A quoted field is not closed, or text follows its closing quote. See the options `quote` and `escape`."

csv.field_size_limit(LONGEST_ROW)


class Delimited(Grid):
    def __init__(self, file: SourceFile, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.quote = "" if options.quote == "none" else options.quote or '"'
        self.padded = False
        start = self.start()
        self.newline = b"\r" if start.count(b"\r") > 2 * start.count(b"\n") else b"\n"
        self.crowding = crowding(start, self.newline)
        declared = SEPARATOR_LINE.match(start)
        skipped = max(options.skip_rows or 0, 1 if declared else 0)
        start = start[end_of_lines(start, skipped) :]
        self.delimiter = options.delimiter or (declared[1].decode() if declared else delimiter_of(start, self.quote))
        if self.delimiter in (self.quote, "none"):
            raise Invalid(f"`{self.delimiter}` cannot be the delimiter.", "delimiter", hint="Choose another character.")
        self.style = self.detected.delimiter = self.delimiter
        self.detected.format, self.detected.quote = "csv", self.quote or "none"
        head = self.head(start, skipped + 1)
        self.lay_out(head)
        top = next((record for record in head if record.line > (self.detected.skip_rows or 0)), None)
        # As in `a, b, c`: the space belongs to the delimiter.
        if top and 0 < top.text.count(self.delimiter) == top.text.count(self.delimiter + " "):
            self.padded = True
            self.lay_out(head := self.head(start, skipped + 1))
        # More than the columns if each row ends with a delimiter.
        self.fields = max(len(self.schema), len(head[len(head) // 2].cells) if head else 0)

    def start(self) -> bytes:
        """Enough of the text to hold the titles, the names and a few rows."""
        start, lines = b"", 0
        for block in self.text(SAMPLE_BYTES):
            start += block
            lines += block.count(b"\n") or block.count(b"\r")
            if lines > (self.options.skip_rows or 0) + 5 or len(start) > 32 * SAMPLE_BYTES:
                break
        if len(start) < SAMPLE_BYTES // 4:
            return start
        return start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1] or start

    def head(self, start: bytes, line: int) -> list[Record]:
        return first_records(self.lenient_records(start, line))

    def lenient_records(self, text: bytes, line: int) -> Iterator[Record]:
        """Stray quotes are forgiven around the table. A row of values is judged again when it is loaded."""
        for each in self.records(text, line):
            yield Record(each.line, each.text.split(self.delimiter), each.text) if isinstance(each, Reject) else each

    def pieces(self, size: int) -> Iterator[Piece]:
        for line, chunk in self.table_chunks(size // self.crowding) if self.schema else ():
            if chunk:
                yield Piece(len(chunk) * self.crowding, partial(self.load, chunk, line))

    def table_chunks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Each waits for the next, so that the last has all that stands below the table."""
        blank = f"{self.delimiter} \r\n".encode()
        held_line, held = self.first_line, b""
        for line, chunk in self.chunks(max(size, 2 * FOOT_BYTES), self.end_of_rows, self.newline):
            if line < self.first_line:
                line, chunk = self.first_line, chunk[end_of_lines(chunk, self.first_line - line) :]
            is_slight = len(chunk[: 2 * FOOT_BYTES].rstrip(blank)) < FOOT_BYTES
            if held and is_slight and len(held) < size + MOST_PADDING:
                held += chunk
            else:
                yield held_line, held
                held_line, held = line, chunk
        yield held_line, held[: self.end_of_table(held, held_line, len(held.rstrip(blank)))]

    def end_of_table(self, chunk: bytes, line: int, end_of_values: int) -> int:
        if self.foot == 0:
            return len(chunk)
        start = self.end_of_rows(chunk[: max(0, end_of_values - FOOT_BYTES)])
        ending = chunk[start : end_of_values + end_of_lines(chunk[end_of_values:], 1)]
        line += occurrences(chunk[:start], self.newline)
        last = list(self.lenient_records(ending, line))
        count = self.start_of_foot(last)
        return len(chunk) if count == len(last) else start + end_of_lines(ending, last[count].line - line)

    def end_of_rows(self, text: bytes) -> int:
        """Where the last line break outside quotes ends."""
        if self.options.escape:
            text = re.sub(rb"(?s)\\.", b"__", text)
        end = text.rfind(self.newline) + 1
        while self.quote and end and (opening := self.open_quote(text, end)) is not None:
            if end - opening > LONGEST_QUOTE:
                break
            end = text.rfind(self.newline, 0, opening) + 1
        return end

    def open_quote(self, text: bytes, end: int) -> int | None:
        """Where the quoted field that is open at `end` starts, if there is one.

        An even run of quotes changes nothing. An odd run opens or closes a field if it follows a delimiter, and
        otherwise leaves none open. So the answer is near `end`, and the text need not be parsed from its start.
        """
        quote = self.quote.encode()
        odd_run = re.compile(b"%(q)s(?<!%(q)s%(q)s)(?:%(q)s%(q)s)*+(?!%(q)s)" % {b"q": re.escape(quote)})
        before_field = (self.delimiter + "\r\n" + " " * self.padded).encode()
        toggles: list[int] = []
        while (end := text.rfind(quote, 0, end) + 1) > 0:
            start = max(0, text.rfind(self.newline, 0, max(0, end - 256)))
            for run in reversed(list(odd_run.finditer(text, start, end))):
                if run.start() and text[run.start() - 1] not in before_field:
                    return toggles[0] if len(toggles) % 2 else None
                toggles.append(run.start())
            end = start
        return toggles[0] if len(toggles) % 2 else None

    def load(self, chunk: bytes, line: int, columns: Collection[str]) -> Rows:
        def by_row() -> Rows:
            return self.tabulate(self.records(chunk, line))

        if self.aligned or self.may_hold_others(chunk) or not self.suits_arrow(chunk):
            return by_row()
        table = self.parse_enough(chunk, columns)
        if table is None:
            return self.load_ragged(chunk, line, columns, lambda: by_row().places()) or by_row()
        empty = empty_rows(table)
        remarks = Counter({EMPTY_ROWS: int(empty.sum())})
        return Rows(table.filter(~empty) if empty.any() else table, lambda: by_row().places(), [], remarks)

    def may_hold_others(self, chunk: bytes) -> bool:
        """Whether some of its rows may be totals or comments."""
        if self.subtotals or (self.options.skip_totals and any(map(chunk.lower().__contains__, totals.STEMS))):
            return True
        return b"#" in chunk and bool(COMMENT.match(chunk) or LATER_COMMENT.search(chunk))

    def load_ragged(self, chunk: bytes, line: int, columns: Collection[str], places: Places) -> Rows | None:
        even = evened(chunk, self.delimiter, self.quote, self.fields)
        table = self.parse_enough(even.text, columns) if len(even.lines) > len(even.odd) else None
        if table is None:
            return None
        odd = self.tabulate(record for above, text in even.odd for record in self.records(text, line + above))
        empty = empty_rows(table)
        remarks = Counter({SHORT_ROWS: int((even.fields[~empty] < len(self.schema)).sum())})
        remarks[EMPTY_ROWS] = int(empty.sum())
        table = table.filter(~empty) if empty.any() else table
        if len(odd.table):
            lines = np.concatenate([line + even.lines[~empty], [place for place, _ in odd.places()]])
            table = pa.concat_tables([table, odd.table.select(table.column_names)]).take(lines.argsort())
        return Rows(table, places, odd.rejects, remarks + odd.remarks)

    def parse_enough(self, chunk: bytes, columns: Collection[str]) -> pa.Table | None:
        """All columns if a row is empty in those that are wanted, as it may have values in others."""
        table = self.parse(chunk, columns)
        is_partial = table is not None and table.num_columns < len(self.schema)
        return self.parse(chunk, self.schema.names) if is_partial and empty_rows(table).any() else table

    def suits_arrow(self, chunk: bytes) -> bool:
        """Whether quotes only surround whole fields. Arrow would drop other quotes, or run rows together."""
        quoted = bool(self.quote) and self.quote.encode() in chunk
        if self.options.escape or (quoted and self.padded):
            return False
        if not quoted:
            return True
        letters = np.frombuffer(chunk, np.uint8)
        quotes = np.flatnonzero(letters == ord(self.quote))
        allowed = np.zeros(256, bool)
        allowed[list(f"{self.delimiter}{self.quote}\r\n".encode())] = True
        beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
        return len(quotes) % 2 == 0 and bool(allowed[letters.take(beside, mode="clip")].all())

    def parse(self, chunk: bytes, columns: Collection[str]) -> pa.Table | None:
        """The wanted columns, unless a row has another number of fields."""
        surplus = [f"\0{position}" for position in range(len(self.schema), self.fields)]
        wanted = list(filter(set(columns).__contains__, self.schema.names)) or self.schema.names[:1]
        reading = pyarrow.csv.ReadOptions(
            column_names=self.schema.names + surplus, use_threads=False, block_size=len(chunk) + 1
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter, quote_char=self.quote or False, newlines_in_values=True
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted + surplus, pa.string()),
            include_columns=wanted + surplus,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(chunk), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
        if self.padded:
            trimmed = [without(pc.utf8_ltrim(column, " "), pa.array([""])) for column in table.columns]
            table = pa.table(trimmed, schema=table.schema)
        return table.select(wanted) if all(table[name].null_count == len(table) for name in surplus) else None

    def records(self, chunk: bytes, line: int) -> Iterator[Record | Reject]:
        lines = io.StringIO(chunk.decode(), newline="").readlines()
        done = 0
        while done < len(lines):
            start = done
            reader = csv.reader(
                map(lines.__getitem__, range(start, len(lines))),
                delimiter=self.delimiter,
                quotechar=self.quote or None,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
                escapechar=self.options.escape,
                skipinitialspace=self.padded,
                strict=True,
            )
            try:
                for cells in reader:
                    end = start + reader.line_num
                    yield Record(line + done, cells, "".join(lines[done:end]).rstrip("\r\n"), end - done)
                    done = end
            except csv.Error:
                # Only this line is given up: an unclosed quote must not take the rows below with it.
                yield Reject(self.file.name, line + done, BAD_QUOTE, lines[done].rstrip("\r\n"), "quote")
                done += 1


def end_of_lines(text: bytes, count: int) -> int:
    return max((line.end() for line in islice(LINE.finditer(text), count)), default=0)


def empty_rows(table: pa.Table) -> np.ndarray:
    if not all(column.null_count for column in table.columns):
        return np.zeros(len(table), bool)
    return reduce(pc.and_, (column.is_null() for column in table.columns)).to_numpy()

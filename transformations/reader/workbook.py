"""Spreadsheets. Their cells are turned to text, so that the rules for CSV serve them too."""

import datetime as dt
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from jobsite.core.faults import Invalid
from transformations.reader import xlsx
from transformations.reader.grid import HEAD_ROWS, Grid, Record, first_records
from transformations.reader.options import ReadOptions
from transformations.reader.readings import EXACT
from transformations.reader.source import Piece, Rows, SourceFile, opened

# About what a cell would take up in a CSV file, were it as costly to hold.
CELL_BYTES = 32


class Workbook(Grid):
    style = "excel"

    def __init__(self, file: SourceFile, options: ReadOptions, only_start: bool) -> None:
        super().__init__(file, options)
        try:
            book, self.sheet = (only_start and self.load_start()) or self.load_whole()
        except CalamineError as error:
            hint = "Save it as xlsx, xls or ods without a password, or set `format`."
            raise Invalid(f"`{file.name}` cannot be read as a workbook: {error}.", "format", hint=hint) from None
        if len(book.sheet_names) > 1 and not options.sheet:
            self.notes.append(
                f"`{file.name}`: of the sheets {listed(book)}, `{self.sheet.name}` is read. Set `sheet` for another."
            )
        self.detected.format, self.detected.sheet = "excel", self.sheet.name
        self.lay_out(first_records(self.records((options.skip_rows or 0) + 1)))

    def load_whole(self) -> tuple[CalamineWorkbook, CalamineSheet]:
        with opened(self.file) as stream:
            book = CalamineWorkbook.from_filelike(stream)
        return book, self.choose_sheet(book)

    def load_start(self) -> tuple[CalamineWorkbook, CalamineSheet] | None:
        """None unless it is an xlsx file whose first rows show a table."""
        skipped = self.options.skip_rows or 0
        with suppress(BadZipFile, RuntimeError, CalamineError), opened(self.file) as stream, ZipFile(stream) as archive:
            book = CalamineWorkbook.from_filelike(xlsx.first_rows(archive, skipped + 2 * HEAD_ROWS))
            sheet = self.choose_sheet(book)
            if sheet.width > 1 and sheet.height > 1:
                return book, sheet
        return None

    def choose_sheet(self, book: CalamineWorkbook) -> CalamineSheet:
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if wanted := self.options.sheet:
            if wanted not in book.sheet_names:
                raise Invalid(f"`{self.file.name}` has no sheet `{wanted}`.", "sheet", hint=f"It has {listed(book)}.")
            return load(wanted)
        visible = (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
        sheets = []
        for sheet in map(load, visible):
            sheets.append(sheet)
            if sheet.height > 1 and sheet.width > 1:
                break
        # A sheet of one column is often a page of notes.
        return max(
            sheets or [load(book.sheet_names[0])], key=lambda each: (min(each.height, each.width, 2), each.height)
        )

    def records(self, first_line: int) -> Iterator[Record]:
        if not self.sheet.height:
            return
        rows: Iterator[Sequence[object]] = self.sheet.iter_rows(preserve_errors=True)
        for line, row in islice(enumerate(rows, 1), first_line - 1, None):
            cells = [cell if type(cell) is str else text_of(cell) for cell in row]
            yield Record(line, cells, "\t".join(cells).replace(EXACT, ""))

    def pieces(self, size: int) -> Iterator[Piece]:
        records = self.records(self.first_line)
        row_size = CELL_BYTES * len(self.schema)
        for some in self.runs(records, size // row_size + 1) if row_size else ():
            yield Piece(len(some) * row_size, partial(self.load, some))

    def load(self, records: list[Record], columns: Collection[str]) -> Rows:
        return self.tabulate(records)


def listed(book: CalamineWorkbook) -> str:
    return ", ".join(f"`{name}`" for name in book.sheet_names)


def text_of(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else f"{EXACT}{cell!r}"
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)

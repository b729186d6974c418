"""Spreadsheets. Their cells are turned to text, so that the rules for CSV serve them too."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from jobsite.core.faults import Invalid
from transformations.reader import ods, totals, xlsx
from transformations.reader.grid import Grid, Record, first_records
from transformations.reader.merges import MOST_HEADER_ROWS, Heading, filled_down, is_amount
from transformations.reader.options import ReadOptions
from transformations.reader.readings import EXACT
from transformations.reader.sheet import LAST_ROW, TELLING_ROWS, Area, Row, Sheet, area_of, filled, name_of, texts
from transformations.reader.source import Piece, Rows, SourceFile, opened

# About what a cell would take up in a CSV file, were it as costly to hold.
CELL_BYTES = 32
# The editor loads only so many rows of a larger xlsx file.
LARGEST_PREVIEWED_WHOLE = 2**18
PREVIEWED_ROWS = 200
EVERYTHING = Area(0, 0, LAST_ROW, LAST_ROW)


class Workbook(Grid):
    style = "excel"

    def __init__(self, file: SourceFile, options: ReadOptions, only_start: bool) -> None:
        super().__init__(file, options)
        self.asked = area_of(options.range) if options.range else EVERYTHING
        self.start_rows = max(options.skip_rows or 0, self.asked.top) + PREVIEWED_ROWS
        try:
            with opened(file) as stream:
                book, self.sheet = self.load_sheet(stream, only_start)
        except (CalamineError, BadZipFile, ParseError, KeyError, ValueError) as error:
            hint = "Save it as xlsx, xls or ods without a password, or set `format`."
            raise Invalid(f"`{file.name}` cannot be read as a workbook: {error}.", "format", hint=hint) from None
        self.detected.format, self.detected.sheet = "excel", self.sheet.cells.name
        self.place = f"sheet `{self.detected.sheet}` of `{file.name}`"
        self.choose_table()
        self.refuse_unsaved_formulas()
        self.find_labels()
        self.lay_out(first_records(self.records(1)))
        self.take_in_looks()
        if len(book.sheet_names) > 1 and not options.sheet:
            self.other_sheets = [name for name in book.sheet_names if name != self.detected.sheet]
            self.notes.append(
                f"`{file.name}`: of the sheets {listed(book)}, `{self.detected.sheet}` is read. "
                "Set `sheet` for another."
            )

    def load_sheet(self, stream: Any, only_start: bool) -> tuple[CalamineWorkbook, Sheet]:
        archive = ZipFile(stream) if is_zipfile(stream) else None
        names = archive.namelist() if archive else []
        package = xlsx.Package(archive) if archive and xlsx.WORKBOOK in names else None
        is_large = self.file.path.stat().st_size > LARGEST_PREVIEWED_WHOLE
        if package and only_start and is_large and (start := self.load_start(package)):
            return start
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        cells = self.choose_sheet(book, with_merges=not package and ods.CONTENT not in names)
        if package:
            return book, Sheet(
                cells, *package.survey(cells.name, None), package.looks(cells.name, self.start_rows, None)
            )
        if archive and ods.CONTENT in names:
            return book, Sheet(cells, *ods.survey(archive, cells.name))
        return book, Sheet(cells, [Area(*start, *end) for start, end in cells.merged_cell_ranges])

    def load_start(self, package: xlsx.Package) -> tuple[CalamineWorkbook, Sheet] | None:
        """None unless the first rows show a table."""
        rows = self.start_rows
        with suppress(CalamineError):
            book = CalamineWorkbook.from_filelike(package.first_rows(rows))
            cells = self.choose_sheet(book, with_merges=False)
            if cells.width > 1 and cells.height > 1:
                # Merges are listed at the end of a sheet, and matter only where a cell is empty.
                is_full = not package.is_uncalculated and not any("" in row for row in cells.iter_rows())
                merges, unsaved = ([], []) if is_full else package.survey(cells.name, rows)
                return book, Sheet(cells, merges, unsaved, package.looks(cells.name, rows, rows))
        return None

    def choose_sheet(self, book: CalamineWorkbook, with_merges: bool) -> CalamineSheet:
        load = partial(book.get_sheet_by_name, load_merged_cells=with_merges)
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

    def choose_table(self) -> None:
        cells = self.options.range
        if cells and ":" not in cells:
            self.asked = self.table_from(self.asked.top, self.asked.left)
        self.settle_on(self.asked)
        if cells and not self.schema:
            raise Invalid(f"There is nothing at `{cells}` on {self.place}.", "range")
        if cells and ":" in cells:
            return self.note_rows_below()
        tables = self.sheet.tables(self.area, self.names_at.start) if self.schema else []
        if len(tables) > 1 and cells:
            self.asked = tables[0]
            self.settle_on(self.asked)
        elif len(tables) > 1:
            some = ", ".join(f"`{table}`" for table in tables[:10])
            raise Invalid(
                f"The {self.place} has {'two' if len(tables) == 2 else len(tables)} tables: {some}.",
                "range",
                hint=f"Set `range` to one of them, or to its first cell, such as `{name_of(*tables[0][:2])}`, "
                "if it may grow. A range around all of them reads them as one.",
            )
        return None

    def table_from(self, top: int, left: int) -> Area:
        """As far as the first empty column, and the next table."""
        area = self.within_sheet(Area(top, left, top + TELLING_ROWS, LAST_ROW))
        rows = takewhile(any, (row for _, row in self.sheet.rows(area)))
        used = {area.left + column for column in filled(rows)}
        end = next(column for column in range(left + 1, LAST_ROW) if column not in used)
        if left not in used:
            return Area(top, left, top, left)
        # A wider table below may show that it is one only in its other columns.
        wide = self.within_sheet(Area(top, left, LAST_ROW, LAST_ROW))
        others = self.sheet.tables(wide, top) if wide.right >= end else []
        below = [table.top for table in others[1:] if table.top > others[0].bottom and table.left < end]
        return Area(top, left, min(below, default=LAST_ROW + 1) - 1, end - 1)

    def within_sheet(self, area: Area) -> Area:
        used, top = self.sheet.used, max(area.top, self.options.skip_rows or 0)
        left, right = max(area.left, used.left), min(area.right, used.right)
        return Area(top, left, min(area.bottom, used.bottom) if left <= right else -1, right)

    def settle_on(self, area: Area) -> None:
        """Find the rows of names in an area. What is noted meanwhile is noted again by the final layout."""
        self.area = area = self.within_sheet(area)
        self.names_at, self.joined_names = range(0), Row()
        self.labels: list[tuple[Area, str]] = []
        self.unsaved_totals: set[int] = set()
        self.lay_out(first_records(self.records(1)))
        self.notes.clear()
        if not self.schema:
            return
        start = self.detected.skip_rows or 0
        self.names_at = range(start, start + 1)
        if self.options.header is False:
            return
        near = area._replace(top=max(area.top, start - MOST_HEADER_ROWS))
        heading = Heading(dict(islice(self.sheet.rows(near), 4 * MOST_HEADER_ROWS)), self.merges())
        if len(rows := heading.rows_of_names(start, may_go_up=self.options.skip_rows is None)) > 1:
            self.names_at, self.joined_names = rows, heading.names(rows)
            self.lay_out(first_records(self.records(1)))
            self.notes[:] = [f"`{self.file.name}`: the names are joined from rows {rows[0] + 1} to {rows[-1] + 1}."]

    def merges(self) -> list[Area]:
        """Those that start in the table's columns, which are counted from its first."""
        left, right = self.area.left, self.area.right
        inside = (merge for merge in self.sheet.merges if left <= merge.left <= right)
        return sorted(merge._replace(left=merge.left - left, right=merge.right - left) for merge in inside)

    def note_rows_below(self) -> None:
        below = self.area._replace(top=self.asked.bottom + 1, bottom=self.asked.bottom + 1)
        if below.top <= self.sheet.used.bottom and any(any(row) for _, row in self.sheet.rows(below)):
            self.notes.append(
                f"`{self.file.name}`: row {below.top + 1} goes on below `{self.options.range}`, and is not read. "
                f"Set `range` to `{name_of(*self.asked[:2])}` for the whole table."
            )

    def refuse_unsaved_formulas(self) -> None:
        """They would be NULL, or 0. A row of totals is left out anyway."""
        area = self.asked._replace(top=max(self.area.top, self.names_at.start))
        if not (unsaved := [cell for cell in self.sheet.unsaved if area.holds(*cell)]):
            return
        lines = {row for row, _ in unsaved}
        if not self.options.keep_totals:
            labelled = (
                index for index, row in self.sheet.rows(self.area) if index in lines and totals.is_labelled(row)
            )
            self.unsaved_totals = set(labelled) - set(self.names_at)
        for row, column in unsaved:
            if row not in self.unsaved_totals:
                name = dict(enumerate(self.schema.names, self.area.left)).get(column, name_of(0, column)[:-1])
                raise Invalid(
                    f"Column `{name}` has formulas with no saved result, such as `{name_of(row, column)}` "
                    f"on {self.place}.",
                    hint="Open the workbook in a spreadsheet program, recalculate and save it, "
                    "or leave the column out with `range`.",
                )
        rows = ", ".join(str(row + 1) for row in sorted(self.unsaved_totals)[:10])
        self.notes.append(f"`{self.file.name}`: totals with no saved result are left out, in row {rows}.")

    def find_labels(self) -> None:
        """The cells that are merged over several rows of values, and stand for each of them."""
        by_top = defaultdict(list)
        for merge in self.merges():
            if merge.top < merge.bottom >= self.first_line - 1 and merge.top not in self.names_at:
                by_top[merge.top].append(merge)
        if not by_top or not self.schema:
            return
        rows = self.sheet.values(self.area._replace(top=min(by_top)))
        labels = [(merge, texts(row)[merge.left]) for index, row in rows for merge in by_top.get(index, ())]
        values = defaultdict(set)
        for merge, text in labels:
            values[merge.left].add(text)
        names = self.schema.names
        first = next((column for column, name in enumerate(names) if name not in self.unnamed), 0)
        for column in sorted(values):
            if all(is_amount(text, names[column], column == first) for text in values[column] if text):
                del values[column]
                self.notes.append(
                    f"`{self.file.name}`: a number in `{names[column]}` that is merged over several rows "
                    "is in the first of them only, so that sums are right."
                )
        self.labels = [label for label in labels if label[0].left in values]

    def take_in_looks(self) -> None:
        values, looks = self.area._replace(top=self.first_line - 1), self.sheet.looks
        names = dict(enumerate(self.schema.names, self.area.left))
        shares = {column for row, column in looks.percentages if values.holds(row, column)}
        self.percentages = {name.lower() for column, name in names.items() if column in shares}
        for row, codes in looks.codes.items():
            for column, text in codes.items():
                if column in names and text.startswith("0") and values.holds(row, column):
                    self.notes.append(
                        f"`{self.file.name}`: `{names.pop(column)}` is read as its format shows it, such as `{text}`."
                    )

    def records(self, first_line: int) -> Iterator[Record]:
        rows: Iterator[tuple[int, Row]] = self.sheet.rows(self.area._replace(top=max(self.area.top, first_line - 1)))
        joined = self.names_at if self.joined_names else range(0)
        left_out = {*joined, *self.unsaved_totals}
        for index, cells in filled_down(rows, self.labels) if self.labels else rows:
            if index not in left_out:
                yield Record(index + 1, cells, "\t".join(cells).replace(EXACT, ""))
            elif joined and index == joined.start:
                yield Record(index + 1, self.joined_names, "\t".join(self.joined_names), len(joined))

    def pieces(self, size: int) -> Iterator[Piece]:
        records = self.records(self.first_line)
        row_size = CELL_BYTES * len(self.schema)
        for some in self.runs(records, size // row_size + 1) if row_size else ():
            yield Piece(len(some) * row_size, partial(self.load, some))

    def load(self, records: list[Record], columns: Collection[str]) -> Rows:
        return self.tabulate(records)


def listed(book: CalamineWorkbook) -> str:
    return ", ".join(f"`{name}`" for name in book.sheet_names)

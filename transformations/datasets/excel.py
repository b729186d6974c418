"""Rows as an xlsx workbook. A column that a spreadsheet would change as numbers or times is written as text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from jobsite.core import disk
from jobsite.core.faults import TooLarge
from transformations.datasets.file_formats import text_of
from transformations.files.work_folders import temporary_folder
from transformations.reader.shapes import is_number
from transformations.schema import cells

DIGITS = 15
LONGEST_TEXT = 32_767
WIDEST = 60
DAY = 86_400_000_000
# Days since 1970. Spreadsheets disagree about those before March 1900.
FIRST_DAY, LAST_DAY, DAY_OF_1970 = -25_508, 2_932_896, 25_569


class ExactDouble(float):
    """XlsxWriter formats a number with 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


@dataclass
class Column:
    name: str
    type: pa.DataType
    as_text: bool = False
    has_fractions: bool = False
    has_exponents: bool = False
    width: int = 0

    def study(self, values: pa.Array) -> None:
        text = text_of(values)
        longest = pc.max(pc.utf8_length(text)).as_py() or 0
        self.width = max(self.width, longest)
        # An emoji counts twice.
        if longest > LONGEST_TEXT // 2 and any(
            len(each.encode("utf-16-le")) > 2 * LONGEST_TEXT for each in text.drop_null().to_pylist()
        ):
            message = f"A value of `{self.name}` is longer than the {LONGEST_TEXT:,} characters that a cell can hold."
            raise TooLarge(message, "format", hint="Download it as CSV or Parquet.")
        if types.is_floating(self.type):
            self.has_fractions |= bool(pc.any(pc.match_substring(text, ".")).as_py())
            self.has_exponents |= bool(pc.any(pc.match_substring(text, "e")).as_py())
        elif is_number(self.type):
            digits = pc.replace_substring(pc.ascii_ltrim(text, "-0."), ".", "")
            digits = pc.ascii_rtrim(digits, "0") if types.is_decimal(self.type) else digits
            self.as_text |= (pc.max(pc.binary_length(digits)).as_py() or 0) > DIGITS
        elif types.is_date(self.type) or types.is_timestamp(self.type):
            days, within = days_and_microseconds(values)
            self.as_text |= bool(pc.any(pc.or_(pc.less(days, FIRST_DAY), pc.greater(days, LAST_DAY))).as_py())
            self.as_text |= not are_multiples(within, 1000)
            self.has_fractions |= not are_multiples(within, 1_000_000)
        else:
            self.as_text = not types.is_boolean(self.type)

    @property
    def number_format(self) -> str:
        """`General` would show a long number as 1E+12."""
        if self.as_text:
            return "@"
        if types.is_date(self.type):
            return "yyyy-mm-dd"
        if types.is_timestamp(self.type):
            return "yyyy-mm-dd hh:mm:ss" + ".000" * self.has_fractions
        if types.is_decimal(self.type) and self.type.scale > 0:
            return "0." + "0" * min(self.type.scale, 30)
        if self.has_exponents or types.is_boolean(self.type):
            return "General"
        return "0.0" + "#" * min(self.width, 29) if self.has_fractions else "0"

    def contents(self, values: pa.Array) -> list[Any]:
        if self.as_text:
            return list(text_of(values).to_pylist())
        if types.is_floating(self.type):
            return [ExactDouble(cell) if isinstance(cell, float) else cell for cell in cells(values)]
        if types.is_temporal(self.type):
            days, within = days_and_microseconds(values)
            values = pc.add(pc.add(days, DAY_OF_1970), pc.divide(within, float(DAY)))
        return [float(cell) if isinstance(cell, Decimal) else cell for cell in values.to_pylist()]


def days_and_microseconds(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Before 1970, the microseconds count backwards."""
    if types.is_date(values.type):
        return values.cast(pa.int32()).cast(pa.int64()), pa.repeat(0, len(values))
    microseconds = values.cast(pa.int64())
    days = pc.divide(microseconds, DAY)
    return days, pc.subtract(microseconds, pc.multiply(days, DAY))


def are_multiples(numbers: pa.Array, of: int) -> bool:
    return not pc.any(pc.not_equal(pc.multiply(pc.divide(numbers, of), of), numbers)).as_py()


def as_workbook(schema: pa.Schema, rows: Callable[[], Iterable[pa.RecordBatch]]) -> IO[bytes]:
    """An open file with no name. The rows are read twice, so that a refusal comes before the slow part."""
    columns = [Column(field.name, field.type) for field in schema]
    for batch in rows():
        for column, values in zip(columns, batch.columns, strict=True):
            column.study(values)
    with temporary_folder() as scratch:
        path = scratch / "rows.xlsx"
        try:
            with Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book:
                fill(book, columns, rows())
        except FileCreateError as error:
            raise error.args[0] from None
        return path.open("rb")


def fill(book: Workbook, columns: list[Column], rows: Iterable[pa.RecordBatch]) -> None:
    sheet, bold = book.add_worksheet("Rows"), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for place, column in enumerate(columns):
        width = min(max(column.width, len(column.name)) + 3, WIDEST)
        sheet.set_column(place, place, width, book.add_format({"num_format": column.number_format}))
        sheet.write_string(0, place, column.name, bold)
    # Not `write`, which takes some text for a formula or a link.
    writers = {str: sheet.write_string, bool: sheet.write_boolean}
    line = 0
    for batch in rows:
        disk.require_room()
        for row in zip(*map(Column.contents, columns, batch.columns), strict=True):
            line += 1
            for place, cell in enumerate(row):
                if cell is not None:
                    writers.get(type(cell), sheet.write_number)(line, place, cell)

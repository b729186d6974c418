"""What calamine does not give of an OpenDocument spreadsheet."""

from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from transformations.reader.sheet import Area, Cell

CONTENT = "content.xml"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def survey(archive: ZipFile, sheet: str) -> tuple[list[Area], list[Cell]]:
    """A sheet's merged cells, and its formulas with no saved result."""
    merges: list[Area] = []
    unsaved: list[Cell] = []
    content = archive.read(CONTENT)
    if b"-spanned" not in content and b":formula" not in content:
        return merges, unsaved
    row = 0
    with archive.open(CONTENT) as document:
        for _, element in iterparse(document):
            if element.tag == f"{TABLE}table":
                if element.get(f"{TABLE}name") == sheet:
                    break
                merges, unsaved, row = [], [], 0
            elif element.tag == f"{TABLE}table-row":
                column = 0
                for cell in element:
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        merges.append(Area(row, column, row + height - 1, column + width - 1))
                    if cell.get(f"{TABLE}formula") and not cell.get(VALUE_TYPE) and not len(cell):
                        unsaved.append((row, column))
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
    return merges, unsaved


def count(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}", 1))

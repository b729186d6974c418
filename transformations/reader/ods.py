"""What calamine does not give of an OpenDocument spreadsheet."""

import re
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from transformations.reader.number_formats import Looks
from transformations.reader.sheet import Area, Cell

CONTENT, STYLES = "content.xml", "styles.xml"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value"
VALUE_TYPE = f"{VALUE}-type"
CODE = re.compile(r"0[0-9]+(?:[-/ ][0-9]+)*|[0-9]+(?:-[0-9]+)+")
# Parsing takes long, so this says when there is something to find.
OF_INTEREST = re.compile(rb'-spanned|:formula|"percentage"|min-integer-digits="(?![01]")')


def survey(archive: ZipFile, sheet: str) -> tuple[list[Area], list[Cell], Looks]:
    """A sheet's merged cells, its formulas with no saved result, and how its numbers are shown."""
    merges: list[Area] = []
    unsaved: list[Cell] = []
    looks = Looks()
    if not any(OF_INTEREST.search(archive.read(name)) for name in {CONTENT, STYLES}.intersection(archive.namelist())):
        return merges, unsaved, looks
    row = 0
    with archive.open(CONTENT) as document:
        for _, element in iterparse(document):
            if element.tag == f"{TABLE}table":
                if element.get(f"{TABLE}name") == sheet:
                    break
                merges, unsaved, looks, row = [], [], Looks(), 0
            elif element.tag == f"{TABLE}table-row":
                column = 0
                for cell in element:
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        merges.append(Area(row, column, row + height - 1, column + width - 1))
                    if cell.get(f"{TABLE}formula") and not cell.get(VALUE_TYPE) and not len(cell):
                        unsaved.append((row, column))
                    if cell.get(VALUE_TYPE) == "percentage":
                        looks.percentages += places(element, cell, row, column)
                    elif cell.get(VALUE, "").isdigit() and CODE.fullmatch(text := cell.findtext("{*}p", "")):
                        for line, position in places(element, cell, row, column):
                            looks.codes.setdefault(line, {})[position] = text
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
    return merges, unsaved, looks


def places(row: Element, cell: Element, top: int, left: int) -> list[Cell]:
    """Equal neighbours are written once."""
    lines, columns = range(top, top + count(row, "rows-repeated")), range(left, left + count(cell, "columns-repeated"))
    return [(line, column) for line in lines for column in columns]


def count(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}", 1))

"""What calamine does not give of an xlsx workbook: its first rows alone, number formats, and unsaved results."""

import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from string import digits
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse, tostring
from zipfile import ZipFile

from transformations.reader.number_formats import Looks, code_parts, code_text, is_percentage
from transformations.reader.sheet import Area, Cell, area_of

BLOCK_BYTES = 2**20
WORKBOOK, LINKS, STRINGS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/sharedStrings.xml"
STYLES = "xl/styles.xml"
BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
# Parsing all of a large sheet would take longer than reading it, so these say when there is something to parse.
MERGES = re.compile(rb"<(?:\w+:)?mergeCells\b.*</(?:\w+:)?mergeCells>", re.DOTALL)
FORMULA_END = re.compile(rb"</(?:\w+:)?f>(?:\s*<(?:\w+:)?v>([^<]*))?")


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        book = fromstring(archive.read(WORKBOOK))
        targets = {link.get("Id"): link.get("Target", "") for link in fromstring(archive.read(LINKS))}
        self.paths = {}
        for sheet in book.iterfind(".//{*}sheet"):
            target = targets[next(value for key, value in sheet.items() if key.endswith("id"))]
            self.paths[sheet.get("name")] = target[1:] if target.startswith("/") else f"xl/{target}"
        # Libraries that cannot calculate ask for this, and some save 0 as the result of every formula.
        self.is_uncalculated = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))

    def first_rows(self, rows: int) -> io.BytesIO:
        """A workbook with only so many rows of each sheet."""
        last_string = 0
        with ZipFile(content := io.BytesIO(), "w") as copy:
            for name in self.archive.namelist():
                if name in self.paths.values():
                    sheet = Element("worksheet")
                    sheet.append(first := self.start_of(name, "sheetData", "row", rows))
                    numbers = (int(value.text or 0) for value in first.iterfind("*/*[@t='s']/{*}v"))
                    last_string = max([last_string, *numbers])
                    copy.writestr(name, tostring(sheet))
                elif name.endswith((".rels", WORKBOOK, "styles.xml")):
                    copy.writestr(name, self.archive.read(name))
            if STRINGS in self.archive.namelist():
                copy.writestr(STRINGS, tostring(self.start_of(STRINGS, "sst", "si", last_string + 1)))
        content.seek(0)
        return content

    def start_of(self, path: str, parent: str, tag: str, count: int) -> Element:
        with self.archive.open(path) as document:
            (start := Element(parent)).extend(list(islice(elements(document, tag), count)))
        return start

    def survey(self, sheet: str, rows: int | None) -> tuple[list[Area], list[Cell]]:
        """A sheet's merged cells, and the formulas with no saved result in so many of its first rows."""
        ending, lacks_result, only_zeros = bytearray(), False, None
        for block in self.blocks(sheet):
            if ending or b"mergeCells" in block:
                ending += block
            for formula in FORMULA_END.finditer(block) if b"f>" in block and not lacks_result else ():
                only_zeros = only_zeros is not False and formula[1] in (None, b"", b"0")
                # A formula that gives empty text has that type.
                if not formula[1] and b'"str"' not in block[block.rfind(b' r="', 0, formula.start()) : formula.start()]:
                    lacks_result = True
                    break
        merges = []
        if found := MERGES.search(ending):
            merges = [area_of(cells.decode()) for cells in re.findall(rb"""ref=["']([A-Z0-9:]+)""", found[0])]
        are_stand_ins = self.is_uncalculated and bool(only_zeros)
        return merges, list(self.unsaved(sheet, rows, are_stand_ins)) if lacks_result or are_stand_ins else []

    def blocks(self, sheet: str) -> Iterator[bytes]:
        """Each ends with a row, but for the last."""
        with self.archive.open(self.paths[sheet]) as document:
            held = bytearray()
            while block := document.read(BLOCK_BYTES):
                rows, end, rest = block.rpartition(b"row>")
                if end:
                    yield b"".join([held, rows, end])
                    held.clear()
                held += rest
            yield bytes(held)

    def unsaved(self, sheet: str, rows: int | None, zeros_too: bool) -> Iterator[Cell]:
        for place, cell in self.cells(sheet, rows):
            result = cell.findtext("{*}v")
            is_lacking = result == "0" and zeros_too if result else cell.get("t") not in ("str", "inlineStr")
            if is_lacking and cell.find("{*}f") is not None:
                yield place

    def looks(self, sheet: str, telling_rows: int, rows: int | None) -> Looks:
        """Percentages are looked for in the first `telling_rows`, and codes in so many `rows`."""
        looks, formats = Looks(), self.number_formats()
        if shares := {style for style, format in formats.items() if is_percentage(format)}:
            looks.percentages = [place for place, style, _ in self.numbers(sheet, telling_rows) if style in shares]
        codes = {style: parts for style, format in formats.items() if (parts := code_parts(format))}
        styled = re.compile(rf"""s=["'](?:{"|".join(codes)})["']""".encode())
        if codes and (rows or any(map(styled.search, self.blocks(sheet)))):
            for (row, column), style, number in self.numbers(sheet, rows):
                if style in codes and (text := code_text(codes[style], number)):
                    looks.codes.setdefault(row, {})[column] = text
        return looks

    def number_formats(self) -> dict[str, str]:
        """By the number of the style."""
        if STYLES not in self.archive.namelist():
            return {}
        styles = fromstring(self.archive.read(STYLES))
        own = {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
        known, used = BUILT_IN_FORMATS | own, (each.get("numFmtId") for each in styles.iterfind("{*}cellXfs/*"))
        return {str(style): known[format] for style, format in enumerate(used) if format in known}

    def numbers(self, sheet: str, rows: int | None) -> Iterator[tuple[Cell, str, str]]:
        """Each with its place and its style."""
        for place, cell in self.cells(sheet, rows):
            if (style := cell.get("s")) and cell.get("t", "n") == "n" and (number := cell.findtext("{*}v")):
                yield place, style, number

    def cells(self, sheet: str, rows: int | None) -> Iterator[tuple[Cell, Element]]:
        with self.archive.open(self.paths[sheet]) as document:
            line = 0
            for row in islice(elements(document, "row"), rows):
                line, column = int(row.get("r", line + 1)), -1
                for cell in row:
                    column = column_of(name.rstrip(digits)) if (name := cell.get("r")) else column + 1
                    yield (line - 1, column), cell
                row.clear()


@cache
def column_of(letters: str) -> int:
    return area_of(f"{letters}1").left


def elements(document: IO[bytes], tag: str) -> Iterator[Element]:
    return (element for _, element in iterparse(document) if element.tag.rpartition("}")[2] == tag)

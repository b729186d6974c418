"""A copy of an xlsx workbook with only the first rows of each sheet, as calamine can only load a whole one."""

import io
import re
from typing import IO
from zipfile import ZipFile

BLOCK_BYTES = 2**19
STRINGS = "xl/sharedStrings.xml"
SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
FRAME = re.compile(r".*\.rels|xl/(workbook|styles)\.xml")
STRING_NUMBER = re.compile(rb"""\st=["']s["'][^>]{0,99}(?<!/)>.{0,999}?v>(\d+)<""", re.DOTALL)


def first_rows(workbook: ZipFile, rows: int) -> io.BytesIO:
    last_string = 0
    with ZipFile(content := io.BytesIO(), "w") as copy:
        for name in workbook.namelist():
            if SHEET.fullmatch(name):
                sheet = start_of(workbook.open(name), b"</row>", rows, b"</sheetData></worksheet>")
                last_string = max([last_string, *map(int, STRING_NUMBER.findall(sheet))])
                copy.writestr(name, sheet)
            elif FRAME.fullmatch(name):
                copy.writestr(name, workbook.read(name))
        if STRINGS in workbook.namelist():
            copy.writestr(STRINGS, start_of(workbook.open(STRINGS), b"</si>", last_string + 1, b"</sst>"))
    content.seek(0)
    return content


def start_of(document: IO[bytes], end_of_item: bytes, items: int, ending: bytes) -> bytes:
    """At least so many items, as a whole document."""
    text = bytearray()
    with document:
        while block := document.read(BLOCK_BYTES):
            if items <= 0:
                return bytes(text[: text.rindex(end_of_item)] + end_of_item + ending)
            text += block
            items -= block.count(end_of_item)
    return bytes(text)

"""Web pages and XML, which servers send in place of a file and programs save as `.xls`."""

import re

from jobsite.core.faults import Invalid
from transformations.reader.source import SourceFile, opened

START_BYTES = 4096
DECLARED = re.compile(rb"<(\?xml|!doctype|!--|html|head>|body|table[ >]|meta )|mime-version:", re.IGNORECASE)
# An element that is followed by markup or nothing. The names `<TICKER>,<DATE>` and `<b>id</b>,<b>n</b>` are not.
ELEMENT = re.compile(rb"<[A-Za-z_][^<>]*>(\s*<|[^<>]*</[^<>]+>\s*(<|$)|(?<=/>)\s*$)")
WEB_PAGE = re.compile(rb"<(!doctype html|html|body|table|div|h1|br|script)\b|text/html", re.IGNORECASE)


def refuse_markup(file: SourceFile, is_said_to_be_csv: bool) -> None:
    with opened(file) as stream:
        # Without byte-order marks and zeros, tags look the same in UTF-8 and UTF-16.
        start = stream.read(START_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    has_elements = ELEMENT.match(start) and (b"</" in start or b"/>" in start)
    if not (DECLARED.match(start) or (has_elements and not is_said_to_be_csv)):
        return
    save = "open it in a spreadsheet program and save it as xlsx or CSV"
    if b"office:spreadsheet" in start or b"opendocument.spreadsheet" in start:
        message, hint = "is a spreadsheet in XML, which is not read", f"{save[0].upper()}{save[1:]}."
    elif WEB_PAGE.search(start):
        message = "is a web page, not a workbook or a table of data"
        hint = f"If it was downloaded, it may be a sign-in or error page. If it is an export, {save}."
    else:
        message, hint = "is XML, which is not read", "Export it as CSV or JSON, or parse it in a Python job."
    raise Invalid(f"`{file.name}` {message}.", hint=hint)

"""Asking DuckDB's sniffer which character separates the fields."""

import re
import tempfile
from functools import cache, lru_cache

import duckdb

SNIFFED_LINES = 20
NO_DELIMITERS = bytes(set(range(256)) - set(b",;|\t"))
# Up to a blank line near the top that a row of names follows.
TITLES = re.compile(rb"\A(?:[^\n]*\n){1,10}[ ]*\n(?=[^0-9\n]+\n)")
# A first line with semicolons or tabs, whose only commas are between digits.
DECIMAL_COMMAS = re.compile(rb"(?=[^\n]*[;\t])(?:[^,\n]|(?<=[0-9]),(?=[0-9]))*+\n")


def delimiter_of(start: bytes, quote: str) -> str:
    """The sniffer is shown only the delimiters of the table's first lines.

    Titles, stray quotes and mixed line ends make it give up or see a single column. And files that are alike
    then look the same, so a folder of them is sniffed once.
    """
    text = b"\n".join(start.strip(b"\r\n").splitlines()) + b"\n"
    if quote:
        mark = re.escape(quote.encode())
        text = re.sub(b"(?<![^,;|\t\n ])(?:%s[^%s]*%s)++(?=[,;|\t\n ])" % (mark, mark, mark), b"x", text)
    if DECIMAL_COMMAS.match(text):
        text = text.replace(b",", b"")
    lines = (line for line in TITLES.sub(b"", text).split(b"\n", 500)[:500] if not line.startswith(b"# "))
    outlines = [outline for line in lines if (outline := line.translate(None, NO_DELIMITERS))][:SNIFFED_LINES]
    # A title's punctuation has nothing in common with the row of names below it.
    tops = (top for top in range(1, (len(outlines) + 1) // 2) if not set(outlines[top - 1]) & set(outlines[top]))
    return sniff(tuple(outlines[next(tops, 0) :])) if outlines else ","


@lru_cache(64)
def sniff(outlines: tuple[bytes, ...]) -> str:
    with tempfile.NamedTemporaryFile() as sample, connection().cursor() as cursor:
        sample.writelines(b"x" + re.sub(b"(.)", rb"\1x", outline) + b"\n" for outline in outlines)
        sample.flush()
        query = "SELECT Delimiter FROM sniff_csv(?, quote = '', all_varchar = true, ignore_errors = true)"
        return str(cursor.execute(query, [sample.name]).fetchall()[0][0])


@cache
def connection() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})

"""Which character separates the fields."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, islice
from typing import Any

from transformations.reader.rules import kind_of

# Where two do equally well, the first is meant: values and names hold commas far more often than tabs.
DELIMITERS = "\t;|,"
TRIED_LINES = 60


def delimiter_of(start: bytes, quote: str) -> str:
    """The one with which Python's `csv` finds the tallest table in the first lines.

    The libraries' own sniffers give up at titles and footers, and take decimal commas for delimiters.
    """
    filled = filter(bytes.strip, start.splitlines(keepends=True))
    lines = [line.decode() for line in islice(dropwhile(lambda line: line.startswith(b"# "), filled), TRIED_LINES)]
    text = "".join(lines)
    fits = {delimiter: fit(lines, delimiter, quote) for delimiter in DELIMITERS if delimiter in text}
    best = max(fits, key=fits.__getitem__, default=",")
    if best == "," and fits and is_one_column_of_numbers(lines):
        return ";"
    return best if fits and fits[best] > (0, 0) else ","


def fit(lines: Sequence[str], delimiter: str, quote: str) -> tuple[int, int]:
    """The most lines on end that have several fields, and the most lines that have equally many."""
    rows = list(widths(lines, delimiter, quote))
    runs = [len(list(run)) for is_split, run in groupby(rows, lambda width: width > 1) if is_split]
    return max(runs, default=0), max(Counter(width for width in rows if width > 1).values(), default=0)


def widths(lines: Sequence[str], delimiter: str, quote: str) -> Iterator[int]:
    """For each line, the number of fields in the row that it is part of."""
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote or None, quoting=quoting, skipinitialspace=True)
    done = 0
    for row in reader:
        yield from [len(row)] * (reader.line_num - done)
        done = reader.line_num


def is_one_column_of_numbers(lines: Sequence[str]) -> bool:
    """A name with no comma, above numbers such as `1,50`."""
    name, *values = map(str.strip, lines)
    return "," not in name and not kind_of(name) and all(kind_of(each) == "number" for each in values if "," in each)

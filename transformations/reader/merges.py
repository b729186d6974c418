"""Merged cells: names that are written on several rows, and a label that stands for several rows of values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from transformations.reader.readings import EXACT
from transformations.reader.rules import kind_of
from transformations.reader.sheet import Area, Row, are_names, has_values_below

MOST_HEADER_ROWS = 4
IDENTIFIER = re.compile(r"(?i:\b(id|no|nr|number|code|year|month|week|zip)\b|_id$|nummer$|^jahr$|#)|[a-z]I[dD]$")


class Heading:
    """The first rows of a sheet by their numbers, and its merged cells, with columns counted as in those rows."""

    def __init__(self, rows: dict[int, Row], merges: Iterable[Area]) -> None:
        self.width, last = max(map(len, rows.values())), max(rows)
        self.rows = defaultdict(lambda: [""] * self.width, rows)
        self.merges = [merge for merge in merges if merge.top <= last]

    def rows_of_names(self, start: int, may_go_up: bool) -> range:
        """`start` is one of them."""
        top = bottom = start
        while may_go_up and start - top < MOST_HEADER_ROWS - 1 and self.groups(top - 1):
            top -= 1
        while bottom - top < MOST_HEADER_ROWS - 1 and self.groups(bottom):
            bottom += 1
        # pandas puts the names of an index on a row of their own.
        under = list(zip(self.names(range(top, bottom + 1)), self.rows[bottom + 1], strict=True))
        is_index = top < bottom and bool(under[0][1]) and not any(name and cell for name, cell in under)
        return range(top, bottom + 1 + is_index)

    def groups(self, row: int) -> bool:
        """Whether a row names groups of the columns that the next one names."""
        upper, lower, below = (self.rows[row + step] for step in range(3))
        if not any(upper) or not any(lower):
            return False
        first = next(column for column, cell in enumerate(lower) if cell)
        spans = [span for span in self.spans(row) if sum(map(bool, lower[span.left : span.right + 1])) > 1]
        is_title = sum(map(bool, upper)) == 1 and any(upper[: self.first_column(row + 1) + 1])
        if not spans or is_title:
            return False
        is_merged_down = any(merge.top <= row < merge.bottom for merge in self.merges)
        has_corner = any(below[:first]) or any(upper[:first])
        if is_merged_down or (has_corner and not are_names(upper) and are_names(lower)):
            return True
        if not are_names(lower):
            return False
        is_beside_names = not all(self.spread(row)[first:]) and not any(upper[: first + 1])
        return has_corner or is_beside_names or has_values_below(lower, below) or self.groups(row + 1)

    def first_column(self, row: int) -> int:
        near = (self.rows[row + step] for step in range(MOST_HEADER_ROWS))
        return next(column for column, cells in enumerate(zip(*near, strict=True)) if any(cells))

    def spans(self, row: int) -> list[Area]:
        """The merged ones, or else those that show in names that repeat below them."""
        upper, lower = self.rows[row], self.rows[row + 1]
        if merged := [merge for merge in self.merges if merge.bottom == row and merge.right > merge.left]:
            return merged
        starts = [next(run) for label, run in groupby(range(self.width), upper.__getitem__) if label]
        spans = [Area(row, left, row, end - 1) for left, end in zip(starts, [*starts[1:], self.width], strict=False)]
        named = [tuple(filter(None, lower[span.left : span.right + 1])) for span in spans]
        repeated = [names for names in named if len(names) > 1 and named.count(names) > 1]
        return [span for span, names in zip(spans, named, strict=True) if names in repeated]

    def spread(self, row: int) -> Row:
        """A row with each label over all of its columns."""
        cells = list(self.rows[row])
        for span in [*self.spans(row), *(merge for merge in self.merges if merge.top == row < merge.bottom)]:
            if span.top == row:
                for column in range(span.left, min(span.right + 1, self.width)):
                    cells[column] = cells[span.left]
        return cells

    def names(self, rows: range) -> Row:
        columns = zip(*map(self.spread, rows[:-1]), self.rows[rows[-1]], strict=True)
        parts = ((cell.strip().lstrip(EXACT).removesuffix(" 00:00:00") for cell in column) for column in columns)
        return [" ".join(part for part, _ in groupby(filter(None, each))) for each in parts]


def is_amount(cell: str, name: str, is_first_column: bool) -> bool:
    """Repeated on each row that it is merged over, it would count several times in a sum."""
    is_key = cell.isdigit() and (is_first_column or IDENTIFIER.search(name))
    return kind_of(cell) == "number" and not is_key


def filled_down(rows: Iterable[tuple[int, Row]], labels: Sequence[tuple[Area, str]]) -> Iterator[tuple[int, Row]]:
    """`labels` are merged cells with their text, by their first rows."""
    waiting, in_force = list(reversed(labels)), list[tuple[Area, str]]()
    for index, row in rows:
        while waiting and waiting[-1][0].top < index:
            in_force.append(waiting.pop())
        in_force = [label for label in in_force if label[0].bottom >= index]
        # A row that has nothing of its own is only the lower half of a tall one.
        for merge, text in in_force if any(row) else ():
            row[merge.left] = text
        yield index, row

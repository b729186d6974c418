"""Rows of totals, known by their numbers being the sums of the rows above."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transformations.reader import amounts
from transformations.reader.readings import Number

# Every label that `skip_totals` goes by holds one of these.
STEMS = (b"tota", b"sum", b"gesamt")
WORDS = r"(?:grand |sub[- ]?|sous-)?(?:totals?|totale|totaal)|sum|(?:zwischen|gesamt)?summe|gesamt(?:ergebnis)?"
LABEL = re.compile(rf"(?:{WORDS})\s*:?", re.IGNORECASE)
# Where the numbers bear it out, less will do. In the syntax that Python and Arrow share.
HINT = (
    rf"(?i)(?:^|[^a-z])(?:{WORDS}|insgesamt|overall|summa|suma|somme|razem|celkem|toplam|yhteensä)(?:$|[^a-z])"
    r"|^\s*(?:all|alle|σ|∑)\s*:?\s*$|итог|всего|[合総总總小][計计]|합계"
)
MARKS = (".", ",")
# How many earlier totals a total may reach back over, unless it is of all rows.
MOST_SECTIONS = 1000
GLANCE = 1000
ROUNDING = 0.001
Key = tuple[str, ...]


def is_labelled(row: Sequence[str]) -> bool:
    return bool(LABEL.fullmatch(next(filter(None, map(str.strip, row)), "")))


def label_of(row: Sequence[str]) -> str | None:
    return next((cell.strip() for cell in row if re.search(HINT, cell)), None)


def key_of(row: Sequence[str | None], width: int) -> Key:
    return (*((cell or "").strip() for cell in row[:width]), *[""] * (width - len(row)))


def numbers(text: pa.Array) -> np.ndarray:
    """A column for each decimal mark, with NaN for what is no number."""
    unit = amounts.main_unit(pc.utf8_trim_whitespace(text.drop_null()[:GLANCE]))
    readings = (Number(pa.float64(), mark, asked=True, unit=unit) for mark in MARKS)
    return np.column_stack([each.read(text, pa.array([""]))[0].to_numpy(zero_copy_only=False) for each in readings])


@dataclass
class Claim:
    """A row that may be totals. `values` and `sums` have a row for each column that is added up."""

    key: Key
    label: str | None
    cells: list[str]
    values: np.ndarray
    # Of all rows above it.
    sums: np.ndarray
    rows: int

    def holds(self, sums: np.ndarray, rows: int) -> bool:
        """Beside sums there may be averages, and a few figures of another kind, such as a price."""
        stated = ~np.isnan(self.values).all(axis=1)
        if rows < 1 or not stated.any():
            return False
        # The rows may show fewer places than were added up.
        places = np.array([len(found[1]) if (found := re.search(r"[.,](\d+)\D*$", c)) else 0 for c in self.cells])
        half = 0.5 * 10.0 ** -places[:, None]
        size = np.abs(self.values)
        slack = np.minimum(rows * half, ROUNDING * size) * bool(self.label) + 1e-9 + 1e-12 * size
        is_sum = (np.abs(sums - self.values) <= slack).any(axis=1)
        is_mean = (np.abs(sums / rows - self.values) <= np.minimum(half, ROUNDING * size)).any(axis=1)
        is_share = np.array(["%" in cell for cell in self.cells])
        others = stated & ~is_sum
        if not self.label:
            return rows > 1 and not others.any() and bool(np.nansum(size))
        telling = int((is_sum & (np.nansum(size, axis=1) > 0)).sum())
        return not others.any() or telling > int((others & ~is_mean & ~is_share).sum())


def subtotals(last: Key, columns: Sequence[int], tables: Iterable[pa.Table]) -> set[Key] | None:
    """The subtotals among the rows of `tables`, if `last` is the totals that end them. None if it is not."""
    claims, sums, rows = [], np.zeros((len(columns), len(MARKS))), 0

    def claim(key: Key, values: np.ndarray, sums: np.ndarray, rows: int) -> Claim:
        return Claim(key, label_of(key), [key[column] for column in columns], values, sums, rows)

    for table in filter(len, tables):
        values = np.stack([numbers(table.column(column).combine_chunks()) for column in columns], axis=1)
        running = sums + np.nan_to_num(values).cumsum(axis=0)
        hinted = np.flatnonzero(np.logical_or.reduce([hints(column) for column in table.columns]))
        for row, cells in zip(hinted, table.take(hinted).to_pylist(), strict=True):
            key = key_of(list(cells.values()), len(last))
            claims.append(claim(key, values[row], running[row - 1] if row else sums, rows + int(row)))
        sums, rows = running[-1], rows + len(table)
    final = claim(last, np.vstack([numbers(pa.array([last[column]])) for column in columns]), sums, rows)
    found = borne_out([*claims, final])
    if not found or found[-1] is not final:
        found = borne_out([final])
    chosen = set(map(id, found))
    # A label that also stands on a row of data is a name, such as a supplier's.
    names = {each.label for each in claims if id(each) not in chosen}
    if not found or any(each.label in names for each in found):
        return None
    if len(found) == 1 and rows == 1 and not LABEL.fullmatch(final.label or ""):
        return None
    return {each.key for each in found[:-1]}


def hints(column: pa.ChunkedArray) -> np.ndarray:
    return pc.match_substring_regex(column, HINT).fill_null(False).to_numpy()


def borne_out(claims: Sequence[Claim]) -> list[Claim]:
    """Those that add up the rows since the top, or since an earlier total."""
    found: list[Claim] = []
    counted = np.zeros_like(claims[0].sums)
    starts = [(counted, 0)]
    for claim in claims:
        sums, rows = claim.sums - counted, claim.rows - len(found)
        for index in [*range(len(starts) - 1, max(0, len(starts) - MOST_SECTIONS), -1), 0]:
            if claim.holds(sums - starts[index][0], rows - starts[index][1]):
                found.append(claim)
                counted = counted + np.nan_to_num(claim.values)
                starts[index + 1 :] = [(sums, rows)]
                break
    return found

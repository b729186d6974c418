"""Which words a batch may hold, as a Bloom filter, so that a search can pass over batches that cannot match.

Here a word is a run of ASCII letters and digits, in any case. A search's own words end at those places and no others,
or at fewer, so whatever it finds holds all of its runs. The filter is stored: changing it needs a new file ending.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import polars as pl
import pyarrow as pa

from .batches import to_frame
from .frame import TIME_FIELDS
from .vectors import to_arrow, unpack

CELL_BYTES = 8
# With four bits for each word, about one batch in 200 is read in vain.
_WORDS_IN_CELL, _BITS = 4, 4
_FOLDED = bytes(ord(chr(byte).lower()) if byte < 128 and chr(byte).isalnum() else 0 for byte in range(256))
# The Kelvin sign and the long s, which match `k` and `s` where case is ignored.
_TWINS = {"\u212a": "k", "\u017f": "s"}
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def words_in(text: str, wildcards: str = "") -> frozenset[str]:
    """Those that a value must hold to match the text. Case is too involved beyond ASCII, so such parts give none."""
    runs = re.findall(f"[a-z0-9{re.escape(wildcards)}]+", " ".join(filter(str.isascii, text.split())).lower())
    return frozenset(filter(str.isalnum, runs))


def _hashes(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Of each word's length, and its first, middle and last eight bytes."""
    # A gap after each value, and room to read eight bytes anywhere.
    text = b"\0" + np.insert(data, offsets[1:], 0).tobytes().translate(_FOLDED) + bytes(8)
    inside = np.frombuffer(text, np.uint8) != 0
    edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    eights: np.ndarray = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    mixed = (eights[starts] & _FIRST_BYTES[np.minimum(lengths, 8)]) * _ODD[0]
    long = np.flatnonzero(lengths > 8)
    first, beyond = starts[long], lengths[long] - 8
    mixed[long] += eights[first + beyond // 2] * _ODD[1] + eights[first + beyond] * _ODD[2] + beyond.astype(np.uint64)
    return mixed


def _places(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each word: a number that chooses its cell, and its bits there."""
    for odd in _ODD[1:]:
        hashes = (hashes ^ (hashes >> np.uint64(32))) * odd
    bits = np.zeros(len(hashes), np.uint64)
    for number in range(_BITS):
        bits |= np.uint64(1) << ((hashes >> np.uint64(58 - 6 * number)) & np.uint64(63))
    return (hashes >> np.uint64(8)) & np.uint64(2**32 - 1), bits


def _texts(batch: pa.Table) -> Iterator[pl.Series]:
    frame = to_frame(batch)
    names = pl.Series([*frame.columns, *frame.loose["key"].unique()], dtype=pl.String)
    values = (column.values for name, column in frame.columns.items() if name not in TIME_FIELDS)
    for texts in (names, frame.loose["value"], *values):
        yield (texts := texts.drop_nulls())
        if len(with_twins := texts.filter(texts.str.contains(f"[{''.join(_TWINS)}]"))):
            yield with_twins.str.replace_many(_TWINS)


def word_filter(batch: pa.Table) -> bytes:
    """Of all its values and its fields' names."""
    hashes = [pl.Series(_hashes(*unpack(to_arrow(texts)))).unique().to_numpy() for texts in _texts(batch) if len(texts)]
    choosers, bits = _places(np.concatenate(hashes))
    cells = np.zeros(len(bits) // _WORDS_IN_CELL + 1, "<u8")
    np.bitwise_or.at(cells, choosers % np.uint64(len(cells)), bits)
    return cells.tobytes()


@lru_cache(1024)
def place_of(word: str) -> tuple[int, int]:
    """A filter of `n` cells may hold the word if cell `first % n` has all the bits of the second."""
    choosers, bits = _places(_hashes(np.frombuffer(word.encode(), np.uint8), np.array([0, len(word)])))
    return int(choosers[0]), int(bits[0])

"""Evening out CSV rows that have too few or too many fields, so that Arrow can parse all but the odd ones."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Bytes that no kind of space starts with, in UTF-8.
VISIBLE = np.zeros(256, bool)
VISIBLE[[*range(0x21, 0x80), *range(0xC3, 0xE1), *range(0xE4, 0x100)]] = True


class Evened(NamedTuple):
    text: bytes
    # For each row of `text`: how many lines were above it, and how many fields it had.
    lines: np.ndarray
    fields: np.ndarray
    # The rows left out, as they have too many fields or may be blank, each with the number of lines above it.
    odd: list[tuple[int, bytes]]


def evened(chunk: bytes, delimiter: str, quote: str, fields: int) -> Evened:
    """For text in which quotes only surround whole fields."""
    letters = np.frombuffer(chunk + b"\n", np.uint8)
    outside = ~np.logical_xor.accumulate(letters == ord(quote)) if quote else np.ones(len(letters), bool)
    breaks = np.flatnonzero((letters == ord("\n")) | (letters == ord("\r")))
    line_ends = breaks[(letters[breaks] == ord("\n")) | (letters.take(breaks + 1, mode="clip") != ord("\n"))]
    ends = breaks[outside[breaks]]
    starts = np.concatenate([[0], ends[:-1] + 1])
    starts, ends = starts[ends > starts], ends[ends > starts]
    delimiters = np.flatnonzero((letters == ord(delimiter)) & outside)
    counts = np.diff(delimiters.searchsorted(ends), prepend=0) + 1
    visible = VISIBLE.copy()
    visible[list(f"{delimiter}{quote}".encode())] = False
    plain = (counts == fields) | ((counts < fields) & np.logical_or.reduceat(visible[letters], starts))
    lines = line_ends.searchsorted(starts)
    odd = [(int(lines[row]), chunk[starts[row] : ends[row]]) for row in np.flatnonzero(~plain)]
    text = padded(chunk, starts[plain], ends[plain], pc.binary_repeat(delimiter.encode(), fields - counts[plain]))
    return Evened(text, lines[plain], counts[plain], odd)


def padded(chunk: bytes, starts: np.ndarray, ends: np.ndarray, padding: pa.Array) -> bytes:
    if not len(starts):
        return b""
    bounds = np.column_stack([starts, ends]).astype(np.int32).ravel()
    rows_and_gaps = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, *map(pa.py_buffer, (bounds, chunk))])
    rows = pc.binary_join_element_wise(b"\n", rows_and_gaps[::2], padding, b"")
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), b"")[0].as_py())

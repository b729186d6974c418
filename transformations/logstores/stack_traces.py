"""Joining the lines of one log record, which senders post as events of their own.

This loads Arrow, so import it where it is used.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transformations import spl
from transformations.logstores.segments import FULL_SIZE, NANOSECONDS, TIME

CONTENT = "content"
MOST_LINES = 1000
# Of Java, Python, .NET, Node.js, Ruby, PHP and Go.
_GOES_ON = (
    r"^(\s|$|Caused by: |\.\.\. \d+ |--- End of |Stack trace:$|#\d+ (/|\[|\{main)|goroutine \d+ \[|created by \S+"
    r"|Traceback \(most recent call last\):|During handling of the above|The above exception was the direct cause"
    r"|([\w$]+\.)+[\w$]*(Exception|Error|Throwable)(:|$))"
)
# Python ends with the exception's name, below an indented line that is no frame of another language.
_EXCEPTION, _OF_PYTHON = r"^(\w+\.)*[A-Z]\w*[a-z]\w*(: |$)", r'^(  File "|    [^a]|    a[^t]|    at[^ ])'
# Go names a function on the line above its file.
_FILE_OF_GO = r"^\t.*\.(go|s):\d+"


def with_joined_lines(batches: Iterable[pa.Table], first_line: str) -> Iterator[pa.Table]:
    """`first_line` is a pattern for the lines that start an event. Without one, those of stack traces are joined."""
    held: list[pa.Table] = []
    for arrived, following in pairwise(chain(batches, [None])):
        assert arrived is not None
        batch, held = spl.concat([*held, arrived]) if held else arrived, []
        if CONTENT not in batch.column_names or not len(batch):
            yield batch
            continue
        owners = _owners(batch, first_line)
        is_last = owners == owners[-1]
        if following is not None and (last := batch.filter(is_last)).nbytes < FULL_SIZE:
            batch, owners, held = batch.filter(~is_last), owners[~is_last], [last]
        yield _joined(batch, owners)


def _owners(batch: pa.Table, first_line: str) -> np.ndarray:
    """For each line, the row at which its event starts. Only lines whose other fields are equal can share one."""
    order, is_first = np.arange(len(batch)), np.arange(len(batch)) == 0
    if others := [batch[name] for name in batch.column_names if name not in (CONTENT, TIME, NANOSECONDS)]:
        keys = [f"key{number}" for number in range(len(others))]
        senders = pa.table([order, *others], ["row", *keys]).group_by(keys, use_threads=False)
        rows = senders.aggregate([("row", "list")])["row_list"].combine_chunks()
        order, is_first[rows.offsets.to_numpy()[:-1]] = rows.flatten().to_numpy(), True
    lines = batch[CONTENT].take(order)
    is_absent = lines.is_null().to_numpy()
    is_first |= is_absent | np.roll(is_absent, 1) | _starts(lines.fill_null(""), first_line)
    places = np.arange(len(lines))
    starts = np.maximum.accumulate(np.where(is_first, places, 0))
    owners = np.empty_like(order)
    owners[order] = order[places - (places - starts) % MOST_LINES]
    return owners


def _starts(lines: pa.ChunkedArray, first_line: str) -> np.ndarray:
    def match(pattern: str) -> np.ndarray:
        return pc.match_substring_regex(lines, pattern).to_numpy()

    if first_line:
        return match(f"^(?:{first_line})")
    return ~(match(_GOES_ON) | (match(_EXCEPTION) & np.roll(match(_OF_PYTHON), 1)) | np.roll(match(_FILE_OF_GO), -1))


def _joined(batch: pa.Table, owners: np.ndarray) -> pa.Table:
    order = owners.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    if len(starts) == len(batch):
        return batch
    lines = batch[CONTENT].take(order).combine_chunks()
    text = pc.binary_join(
        pa.LargeListArray.from_arrays(np.append(starts, len(lines)), lines), pa.scalar("\n", lines.type)
    )
    return batch.take(order[starts]).set_column(batch.column_names.index(CONTENT), CONTENT, text)

"""What one application of a rule may use, and the row errors it has met."""

import time
from typing import Any

import numpy as np
import polars as pl
from lark import Token

from .errors import RowError, TooCostly, shorten

MB = 1 << 20
BASE_SECONDS, SECONDS_PER_MB = 5, 0.5
BASE_BYTES, BYTES_PER_BYTE = 256 * MB, 32
SAMPLES = 10


class Budget:
    """Steps ask before they allocate, and work in pieces short enough for the clock to be read between them."""

    def __init__(self, input_bytes: int = 0):
        self.held = 0
        self._bytes = BASE_BYTES + BYTES_PER_BYTE * input_bytes
        self._seconds = BASE_SECONDS + SECONDS_PER_MB * input_bytes / MB
        # Processor time, so that a busy machine does not fail a sound rule.
        self._deadline = time.process_time() + self._seconds

    def allow(self, size: float = 0, seconds: float = 0) -> None:
        """Refuse a step that would need this much on top of what is used."""
        if self.held + size > self._bytes:
            raise TooCostly(f"more than {self._bytes // MB} MB of memory")
        if time.process_time() + seconds > self._deadline:
            raise TooCostly(f"more than {self._seconds:.0f} s of processor time")

    def hold(self, size: float) -> None:
        self.allow(size)
        self.held += int(size)


class Run:
    def __init__(self, height: int, budget: Budget):
        self.budget = budget
        self.now = time.time_ns()
        # For each source row, the index in `reasons` of its first row error, or -1.
        self.first_errors = np.full(height, -1, np.int32)
        self.reasons: list[str] = []
        # For each of the reasons: its line and column, and the source rows that met it.
        self.places: list[tuple[int | None, int | None]] = []
        self.rows: list[np.ndarray] = []
        self._kept_bytes = 0
        self.samples: list[RowError] = []
        # Inside `try`, where a row error is no failure.
        self.is_trying = False
        # The fields that have been read by name, and whether any row had each.
        self.named: dict[str, bool] = {}
        self.last_scan: tuple[pl.Series, Any] | None = None

    @property
    def failed(self) -> int:
        return int((self.first_errors >= 0).sum())

    def keep(self, size: int) -> None:
        """Count memory that is held until the run ends."""
        self._kept_bytes += size
        self.budget.allow(self._kept_bytes)

    def fail(self, origins: np.ndarray, values: pl.Series, token: Token, message: str) -> None:
        """Note a row error for these source rows, which are in order; `values` has the text of the first few."""
        if self.is_trying:
            return
        self.keep(origins.nbytes)
        self.places.append((token.line, token.column))
        self.rows.append(origins)
        self.first_errors[origins[self.first_errors[origins] < 0]] = len(self.reasons)
        self.reasons.append(f"Line {token.line or 1}, column {token.column or 1}, at `{token}`: {message}")
        found = {
            RowError(int(row), token.line or 1, token.column or 1, str(token), message, shorten(value or ""))
            for row, value in zip(origins[:SAMPLES], values.head(SAMPLES), strict=False)
        }
        self.samples = sorted(found.union(self.samples))[:SAMPLES]

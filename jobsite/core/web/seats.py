"""A web process has a thread for each client, but only a few seats, each with one database connection.

A request works only while it has a seat, and leaves it while it waits for its client. So slow clients use up threads,
which are cheap, and neither connections nor anyone else's time.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections
from django.db.backends.base.base import BaseDatabaseWrapper

SEATS = 16
# Of those, how many may be making parts of downloads, which keeps a core busy.
BULK_SEATS = 2


@dataclass(eq=False)
class Seat:
    connection: BaseDatabaseWrapper
    # Requests that will come back to this one, since a lock or a cursor of theirs may be on its connection.
    promised: int = 0


@dataclass(eq=False)
class _Claim:
    seat: Seat | None
    is_bulk: bool
    granted: threading.Event = field(default_factory=threading.Event)


class _Current(threading.local):
    claim: _Claim | None = None


class Seats:
    """Given out in the order of asking, as far as each claim can be met."""

    def __init__(self, count: int = SEATS, bulk: int = BULK_SEATS) -> None:
        self._unmade, self._bulk_left = count, bulk
        self._free: list[Seat] = []
        self._line: list[_Claim] = []
        self._lock = threading.Lock()
        self._current = _Current()
        # The claims are its limit. It starts a thread only when none is idle.
        self._bulk_threads = ThreadPoolExecutor(sys.maxsize)

    def taken(self, seat: Seat | None = None) -> AbstractContextManager[None]:
        """That seat, or any. Within the block, Django's connection is the seat's."""
        return self._sitting(self._wait_for(seat, is_bulk=False))

    def in_bulk(self, seat: Seat, work: Callable[[], object]) -> None:
        """Done by one of a few threads, since each thread that has used much memory keeps some of it."""
        claim = self._wait_for(seat, is_bulk=True)

        def seated() -> None:
            with self._sitting(claim):
                work()

        self._bulk_threads.submit(seated).result()

    @contextmanager
    def promised(self) -> Iterator[Seat]:
        """The present seat, which others avoid during the block if they can."""
        assert self._current.claim and self._current.claim.seat
        seat = self._current.claim.seat
        with self._lock:
            seat.promised += 1
        try:
            yield seat
        finally:
            with self._lock:
                seat.promised -= 1

    @contextmanager
    def vacated(self, back_to_any: bool = False) -> Iterator[None]:
        """Around a long wait that makes no query. A request keeps its seat if it is in a transaction.

        Others use its connection meanwhile, so an exclusive advisory lock does not keep them out.
        """
        claim = self._current.claim
        if not (claim and claim.seat) or claim.seat.connection.in_atomic_block:
            yield
            return
        with nullcontext() if back_to_any else self.promised() as seat:
            self._leave()
            try:
                yield
            finally:
                self._sit(self._wait_for(seat, claim.is_bulk))

    def _wait_for(self, seat: Seat | None, is_bulk: bool) -> _Claim:
        claim = _Claim(seat, is_bulk)
        with self._lock:
            if not self._grant(claim):
                self._line.append(claim)
        claim.granted.wait()
        return claim

    @contextmanager
    def _sitting(self, claim: _Claim) -> Iterator[None]:
        self._sit(claim)
        try:
            yield
        finally:
            try:
                # As at the end of any request, which Django announces only when the seat is someone else's.
                close_old_connections()
            finally:
                self._leave()

    def _sit(self, claim: _Claim) -> None:
        assert claim.seat
        self._current.claim = claim
        connections[DEFAULT_DB_ALIAS] = claim.seat.connection

    def _leave(self) -> None:
        claim, self._current.claim = self._current.claim, None
        assert claim and claim.seat
        del connections[DEFAULT_DB_ALIAS]
        with self._lock:
            self._free.append(claim.seat)
            self._bulk_left += claim.is_bulk
            self._line = [waiting for waiting in self._line if not self._grant(waiting)]

    def _grant(self, claim: _Claim) -> bool:
        if claim.is_bulk and not self._bulk_left:
            return False
        seat = claim.seat or self._best()
        if not seat or seat not in self._free:
            return False
        self._free.remove(seat)
        self._bulk_left -= claim.is_bulk
        claim.seat = seat
        claim.granted.set()
        return True

    def _best(self) -> Seat | None:
        """The last used of those that the fewest are coming back to, so that a quiet site needs few connections."""
        if self._unmade and all(seat.promised for seat in self._free):
            self._unmade -= 1
            connection = connections.create_connection(DEFAULT_DB_ALIAS)
            connection.inc_thread_sharing()
            self._free.append(Seat(connection))
        return min(reversed(self._free), key=lambda seat: seat.promised, default=None)


seats = Seats()

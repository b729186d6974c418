"""Seats, and the replies that are made in them."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from django.db import OperationalError, connections, transaction
from django.http import StreamingHttpResponse, UnreadablePostError

from jobsite.core.database import fetch
from jobsite.core.web import transfers
from jobsite.core.web.seats import Seats


@pytest.fixture
def seats(monkeypatch, db):
    """Two, of which one for downloads. Each request needs a thread of its own: `seats.run(function)`."""
    made = Seats(count=2, bulk=1)
    monkeypatch.setattr(transfers, "seats", made)
    with ThreadPoolExecutor(4) as threads:
        made.run = threads.submit
        yield made
    for seat in made._free:
        seat.connection.close()


def backend():
    return fetch("SELECT pg_backend_pid()")[0][0]


def visit(seats):
    with seats.taken():
        return backend()


class Sitter:
    """A request that has taken a seat, and stays in it, or `away` from it, until it is told to leave."""

    def __init__(self, seats, away=False, atomic=False):
        has_sat, self._may_leave = threading.Event(), threading.Event()

        def sit():
            with seats.taken(), ExitStack() as stack:
                with seats.promised() as self.seat:
                    self.backend = backend()
                if atomic:
                    stack.enter_context(transaction.atomic())
                with ExitStack() as waiting:
                    if away:
                        waiting.enter_context(seats.vacated())
                    has_sat.set()
                    self._may_leave.wait(60)
                return backend()

        self._request = seats.run(sit)
        assert has_sat.wait(60)

    def leave(self):
        self._may_leave.set()
        return self._request.result()


def test_requests_in_turn_share_one_connection(seats):
    assert len({seats.run(visit, seats).result() for _ in range(5)}) == 1


def test_a_request_waits_for_a_seat_rather_than_open_a_connection(seats):
    first, second = Sitter(seats), Sitter(seats)
    third = seats.run(visit, seats)
    second.leave()
    assert third.result() == second.backend != first.leave()


def test_others_use_a_vacated_seat_last_and_its_request_gets_it_back(seats):
    away = Sitter(seats, away=True)
    other = Sitter(seats)
    assert other.backend != away.backend
    assert seats.run(visit, seats).result() == away.backend
    other.leave()
    assert away.leave() == away.backend


def test_a_transaction_keeps_its_seat(seats):
    away, other = Sitter(seats, away=True, atomic=True), Sitter(seats)
    third = seats.run(visit, seats)
    other.leave()
    assert third.result() == other.backend != away.leave()


def test_a_download_in_line_holds_up_no_page(seats):
    first, second = Sitter(seats), Sitter(seats)
    first.leave(), second.leave()
    is_making, may_end = threading.Event(), threading.Event()
    making = seats.run(seats.in_bulk, first.seat, lambda: (is_making.set(), may_end.wait(60)))
    assert is_making.wait(60)
    next_download = seats.run(seats.in_bulk, second.seat, backend)
    assert seats.run(visit, seats).result() == second.backend
    assert not next_download.done()
    may_end.set()
    making.result(), next_download.result()


def stream(seats, rf, pieces):
    with seats.taken():
        response = StreamingHttpResponse(pieces, headers={"X-Size": "7"})
        return transfers.begin_stream(rf.get("/api/v1/rows"), response)


def test_a_stream_that_fails_at_once_gets_a_status_to_match(seats, rf):
    def pieces():
        yield b"heading"
        raise OperationalError("gone")

    assert seats.run(stream, seats, rf, pieces()).result().status_code == 503


@pytest.mark.parametrize("ending", ["whole", "abandoned", "failed"])
def test_a_stream_stays_on_one_connection_however_it_ends(seats, rf, ending):
    used = []

    def rows():
        try:
            for _ in range(3):
                used.append(connections["default"])
                yield b"a" * transfers.PART_BYTES
        finally:
            used.append(connections["default"])

    def pieces(source):
        for number, piece in enumerate(source):
            if number and ending == "failed":
                raise ValueError("a damaged file")
            yield piece

    reply = seats.run(stream, seats, rf, pieces(rows())).result()
    assert reply["X-Size"] == "7"
    seats.run(visit, seats).result()
    if ending != "abandoned":
        sent = seats.run(b"".join, reply)
        assert isinstance(sent.exception(), ValueError) if ending == "failed" else len(sent.result()) == 3 * 2**20
    seats.run(reply.close).result()
    assert len(used) == {"whole": 4, "abandoned": 2, "failed": 3}[ending]
    assert len(set(used)) == 1
    assert not transfers._under_way


def test_a_body_that_failed_once_gives_nothing_more():
    class Hesitant(io.BytesIO):
        def read(self, size):
            self.read = super().read
            raise BlockingIOError

    body = transfers.ArrivingBody(Hesitant(b"the second half"), 0)
    for _ in range(2):
        with pytest.raises(UnreadablePostError):
            body.read(100)

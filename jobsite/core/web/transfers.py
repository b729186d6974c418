"""Bodies on their way from and to a client, who may take any time over them, and so is waited for outside a seat."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO

import psutil
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse, UnreadablePostError

from jobsite.core.faults import Unavailable
from jobsite.core.web.outages import answer_later, answer_outage
from jobsite.core.web.seats import seats

PART_BYTES = 2**20
# A download that is made as it is sent holds some 100 MB. A process takes on this many whatever they hold, and more
# while it has less than its share of the machine's memory.
SURE_STREAMS = 16
MEMORY_SHARE = 1 / 16

_under_way: set["_Stream"] = set()


class ArrivingBody:
    """Django would take an upload that broke off for a shorter one. A `length` of 0 stands for one not stated."""

    def __init__(self, source: IO[bytes], length: int) -> None:
        self._source, self._missing = source, length
        self._has_failed = False

    def read(self, size: int, /) -> bytes:
        data = self._receive(self._source.read, size)
        return self._checked(data, at_end=len(data) != size)

    def readline(self, size: int, /) -> bytes:
        line = self._receive(self._source.readline, size)
        return self._checked(line, at_end=len(line) != size and not line.endswith(b"\n"))

    def _receive(self, read: Callable[[int], bytes], size: int) -> bytes:
        # Or a silent client would be waited for twice, and what it sent before would be missing in between.
        if self._has_failed:
            raise UnreadablePostError("The request broke off.")
        with seats.vacated(back_to_any=True):
            try:
                return read(size)
            except OSError as error:
                self._has_failed = True
                raise UnreadablePostError("Its sender fell silent or went away.") from error

    def _checked(self, data: bytes, at_end: bool) -> bytes:
        self._missing -= len(data)
        if at_end and self._missing > 0:
            raise UnreadablePostError("The request ended before its Content-Length.")
        return data


def begin_stream(request: HttpRequest, response: StreamingHttpResponse) -> HttpResponseBase:
    """Makes the first part, after which it is known whether the download works, and whether it will hold memory."""
    stream = _Stream(response)
    try:
        with seats.vacated():
            stream.begin()
    except Unavailable as refusal:
        return answer_later(request, refusal)
    except Exception as error:
        if answer := answer_outage(request, error):
            return answer
        raise
    return stream


class _Stream(StreamingHttpResponse):
    """Each part is made in the seat that the view had, whose connection may hold a lock or a cursor for it."""

    def __init__(self, response: StreamingHttpResponse) -> None:
        super().__init__(status=response.status_code)
        self.headers, self.cookies = response.headers, response.cookies
        self._pieces: Iterator[bytes] | None = iter(response)
        self._part = b""
        self._ending = ExitStack()
        self._seat = self._ending.enter_context(seats.promised())
        self._ending.callback(response.close)
        self._ending.callback(_under_way.discard, self)

    def begin(self) -> None:
        seats.in_bulk(self._seat, self._make_first_part)

    def __iter__(self) -> Iterator[bytes]:
        while True:
            yield self._part
            self._part = b""
            if not self._pieces:
                return
            seats.in_bulk(self._seat, self._make_part)

    def close(self) -> None:
        if self._pieces:
            with seats.taken(self._seat):
                self._end()

    def _make_first_part(self) -> None:
        self._make_part()
        if not self._pieces:
            return
        if len(_under_way) >= SURE_STREAMS and _is_short_of_memory():
            self._part = b""
            self._end()
            raise Unavailable("Too many large downloads are under way.", hint="Try again in a moment.")
        _under_way.add(self)

    def _make_part(self) -> None:
        gathered, size = [], 0
        try:
            for piece in self._pieces or ():
                gathered.append(piece)
                if (size := size + len(piece)) >= PART_BYTES:
                    break
            else:
                self._end()
        except BaseException as error:
            # Generators that these frames hold must give up their locks now, on this connection.
            traceback.clear_frames(error.__traceback__)
            self._end()
            raise
        self._part = b"".join(gathered)

    def _end(self) -> None:
        self._pieces = None
        self._ending.close()


def _is_short_of_memory() -> bool:
    return psutil.Process().memory_info().rss > settings.WORKER_MEMORY_MB * 2**20 * MEMORY_SHARE

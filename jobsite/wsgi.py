"""The WSGI application, for a server that decodes chunked request bodies, as gunicorn does. Django must be set up."""

import sys
from typing import Any

from django.core.handlers.wsgi import LimitedStream, WSGIHandler, WSGIRequest
from django.http import UnreadablePostError

# How much of an unread body gunicorn is sure to skip.
_SKIPPED_BYTES = 32 * 1024


class _WholeBody(LimitedStream):
    """Django would take an upload that broke off for a shorter one."""

    _pos: int

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        return self._checked(data, at_end=len(data) != size)

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        return self._checked(line, at_end=len(line) != size and not line.endswith(b"\n"))

    def _checked(self, data: bytes, at_end: bool) -> bytes:
        if at_end and self._pos < self.limit:
            raise UnreadablePostError("The request ended before its Content-Length.")
        return data


class _Request(WSGIRequest):
    def __init__(self, environ: dict[str, Any]) -> None:
        super().__init__(environ)
        body, length = environ["wsgi.input"], environ.get("CONTENT_LENGTH")
        # Django would take a chunked body, which states no length, for an empty one.
        stream = _WholeBody(body, int(length)) if length else LimitedStream(body, sys.maxsize)
        self._stream = stream  # type: ignore[assignment]


class _Handler(WSGIHandler):
    request_class = _Request

    def __call__(self, environ: Any, start_response: Any) -> Any:
        """gunicorn closes a connection on which much of a body is left, but would tell the client to keep it."""

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            is_large = "HTTP_TRANSFER_ENCODING" in environ or int(environ.get("CONTENT_LENGTH") or 0) > _SKIPPED_BYTES
            if is_large and status >= "400":
                start_response.__self__.force_close()
            return start_response(status, headers, exc_info)

        return super().__call__(environ, start)


application = _Handler()

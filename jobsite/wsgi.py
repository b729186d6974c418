"""The WSGI application, for gunicorn. Django must be set up.

Django works in one of the process's seats. Whatever waits for the client does so outside them.
"""

import sys
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import LimitedStream, WSGIHandler, WSGIRequest
from django.http import FileResponse, HttpRequest, HttpResponseBase, StreamingHttpResponse

from jobsite.core.web.seats import seats
from jobsite.core.web.transfers import ArrivingBody, begin_stream

# How much of an unread body gunicorn is sure to skip.
_SKIPPED_BYTES = 32 * 1024


class _Request(WSGIRequest):
    def __init__(self, environ: dict[str, Any]) -> None:
        super().__init__(environ)
        length = int(environ.get("CONTENT_LENGTH") or 0)
        # Django would take a chunked body, which states no length, for an empty one.
        limit = sys.maxsize if "HTTP_TRANSFER_ENCODING" in environ else length
        self._stream = LimitedStream(ArrivingBody(environ["wsgi.input"], length), limit)  # type: ignore[arg-type, assignment]


class _Handler(WSGIHandler):
    request_class = _Request

    def __call__(self, environ: Any, start_response: Any) -> Any:
        """gunicorn closes a connection on which much of a body is left, but would tell the client to keep it."""

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            is_large = "HTTP_TRANSFER_ENCODING" in environ or int(environ.get("CONTENT_LENGTH") or 0) > _SKIPPED_BYTES
            if is_large and status >= "400":
                start_response.__self__.force_close()
            return start_response(status, headers, exc_info)

        with seats.taken():
            return super().__call__(environ, start)

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        response = super().get_response(request)
        if isinstance(response, FileResponse):
            # It is sent as it is, with no seat. Python's `sendfile` heeds no timeout but Python's own.
            request.META["gunicorn.socket"].settimeout(settings.SILENCE_SECONDS or None)
        elif isinstance(response, StreamingHttpResponse):
            return begin_stream(request, response)
        return response


application = _Handler()

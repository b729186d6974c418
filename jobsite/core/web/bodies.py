"""Request bodies that are read whole, and so have limits: JSON documents and forms."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, UnreadablePostError
from ninja.parser import Parser
from pydantic_core import from_json

from jobsite.core.faults import Invalid, Refusal, TooLarge, Unavailable

# Each takes a hundred bytes of memory or more, though it can be written in two.
MOST_VALUES = 250_000
# The parser's own.
DEEPEST_JSON = 200
# A form is read before anyone has logged in, and its sender may stall. A process holds only so many large ones.
SMALL_FORM_BYTES, STRANGERS_LARGE_FORMS = 64 * 1024, 16
_strangers_places = threading.Semaphore(STRANGERS_LARGE_FORMS)


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_json(request.body)


def body_too_large() -> TooLarge:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
    return TooLarge(f"A document or form may have at most {limit} MB.", hint="Upload data as a file.")


def broke_off() -> Refusal:
    return Refusal("The request broke off before all of it had arrived.", hint="Send it again.")


def read_form(request: HttpRequest) -> None:
    """Left to itself, Django would store attached files of any size, before anyone has logged in."""
    try:
        with _place_for(request):
            _ = request.body, request.POST
    except UnreadablePostError:
        raise broke_off() from None
    except RequestDataTooBig:
        raise body_too_large() from None
    except (TooManyFieldsSent, TooManyFilesSent):
        raise TooLarge(f"A form may have at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.") from None


@contextmanager
def _place_for(request: HttpRequest) -> Iterator[None]:
    is_large = "Transfer-Encoding" in request.headers or int(request.META.get("CONTENT_LENGTH") or 0) > SMALL_FORM_BYTES
    if not is_large or request.user.is_authenticated:
        yield
        return
    if not _strangers_places.acquire(blocking=False):
        raise Unavailable("Too many large forms are arriving.", hint="Log in, and send yours again.")
    try:
        yield
    finally:
        _strangers_places.release()


def parse_json(content: bytes, most_values: int = MOST_VALUES) -> Any:
    check_values(content, most_values)
    try:
        body = from_json(content, allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise Invalid(f"JSON may be nested at most {DEEPEST_JSON} deep.") from None
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    # PostgreSQL cannot hold a NUL. Escaped backslashes go first, as `\\u0000` is ordinary text.
    if rb"\u0000" in content.replace(rb"\\", b""):
        raise Invalid("The body is not valid JSON: text cannot contain a NUL character.")
    return body


def check_values(content: bytes, most: int) -> None:
    """Before any is built. They are counted by the commas and opening brackets outside texts."""
    if len(content) <= most:
        return
    # A value and its key have four quotes at most, so there is no need to look past these.
    outside = content.replace(rb"\\", b"").replace(rb"\"", b"").split(b'"', 4 * most + 4)[::2]
    if sum(map(b"".join(outside).count, (b",", b"[", b"{"))) > most:
        raise TooLarge(f"This JSON may hold at most {most:,} values.", hint="Send it in parts, or as a file.")

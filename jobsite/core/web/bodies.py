"""Request bodies that are read whole, and so have limits: JSON documents and forms."""

from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest
from ninja.parser import Parser
from pydantic_core import from_json

from jobsite.core.faults import Invalid, TooLarge

# Each takes a hundred bytes of memory or more, though it can be written in two.
MOST_VALUES = 250_000
# The parser's own.
DEEPEST_JSON = 200


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_json(request.body)


def body_too_large() -> TooLarge:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
    return TooLarge(f"A document or form may have at most {limit} MB.", hint="Upload data as a file.")


def read_form(request: HttpRequest) -> None:
    """Left to itself, Django would store attached files of any size, before anyone has logged in."""
    try:
        _ = request.body, request.POST
    except RequestDataTooBig:
        raise body_too_large() from None
    except (TooManyFieldsSent, TooManyFilesSent):
        raise TooLarge(f"A form may have at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.") from None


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

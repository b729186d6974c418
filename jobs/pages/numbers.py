"""Numbers in a page's address."""

from jobsite.core.faults import Invalid
from jobsite.core.web.requests import Request


def whole_number(text: str, name: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise Invalid(f"`{name}` must be a whole number.", name)
    return int(text)


def number_in(request: Request, name: str) -> int | None:
    return whole_number(request.GET.get(name, ""), name) if name in request.GET else None

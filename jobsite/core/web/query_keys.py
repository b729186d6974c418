"""An API call with filters or options refuses others. Ignored, a mistyped filter or `dry_run` would do too much."""

from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any

from django.http import HttpRequest
from ninja.params.models import Query
from ninja.signature import ViewSignature
from pydantic import BaseModel

from jobsite.core.faults import Invalid, did_you_mean
from jobsite.core.web.api import Window

View = Callable[..., Any]


def refusing_unknown_keys(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> Any:
        if request.GET:
            assert request.resolver_match is not None
            _check(request.GET, [key for key in _keys_of(view) if key not in request.resolver_match.kwargs])
        return view(request, **arguments)

    return checked


def _check(given: Iterable[str], known: list[str]) -> None:
    """Any call may be paged, and clients add keys such as `_=1700000000` to get past caches."""
    own = [key for key in known if key not in Window.model_fields]
    unknown = [key for key in given if key not in (*known, *Window.model_fields) and not key.startswith("_")]
    if own and unknown:
        hint = did_you_mean(unknown[0], known) or f"It takes `{'`, `'.join(known)}`."
        raise Invalid(f"This call has no parameter `{unknown[0][:80]}`.", hint=hint)


@cache
def _keys_of(view: View) -> list[str]:
    """With those of its path."""
    keys: list[str] = []
    for parameter in ViewSignature("", view).params:
        if isinstance(parameter.source, Query):
            kind = parameter.annotation
            is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
            keys += [field.alias or key for key, field in kind.model_fields.items()] if is_model else [parameter.alias]
    return keys

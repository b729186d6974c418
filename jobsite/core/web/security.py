"""What a browser may do with Jobsite's responses. docs/operations/security.md gives the reasons."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Respond = Callable[[HttpRequest], HttpResponse]


def content_security_policy() -> str:
    directives = [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        # Bars, timelines and graph nodes get their sizes as attributes, which can neither select nor load anything.
        "style-src-attr 'unsafe-inline'",
        "img-src 'self' data:",
        "font-src 'self'",
        "connect-src 'self'",
        f"form-action {' '.join(_form_targets())}",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    ]
    return "; ".join(directives)


def _form_targets() -> list[str]:
    """Browsers apply this to every redirect after a form, and a sign-on provider may pass people on to any host."""
    return ["'self'", f"{urlsplit(settings.OIDC_ISSUER).scheme}:"] if settings.OIDC_ISSUER else ["'self'"]


def security_headers_middleware(respond: Respond) -> Respond:
    policy = content_security_policy()

    def with_headers(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        response["Content-Security-Policy"] = policy
        # A proxy might otherwise take a download for a static file, and hand it to the next person who asks.
        response.setdefault("Cache-Control", "private, no-cache")
        return response

    return with_headers

"""The REST API: every subject's router, and the one shape of its errors."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from jobs.pipelines.catalog import add_config_schemas
from jobsite.core.faults import Fault, Refusal, fault_at, first_faults
from jobsite.core.web.api import Renderer, TokenOrLogin
from jobsite.core.web.bodies import StrictParser, body_too_large
from jobsite.core.web.query_keys import refusing_unknown_keys
from jobsite.site.subjects import subject_modules


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        document = super().get_openapi_schema(**options)
        add_config_schemas(document["components"]["schemas"])
        return document


api = Api(
    title="Jobsite",
    version="1",
    urls_namespace="api",
    auth=TokenOrLogin(),
    parser=StrictParser(),
    renderer=Renderer(),
    docs=Swagger(settings={"validatorUrl": None}),
)
api.add_decorator(refusing_unknown_keys)
for module in subject_modules("api"):
    api.add_router("", module.router)


def _errors(request: HttpRequest, status: int, faults: Iterable[Fault]) -> HttpResponse:
    return api.create_response(request, {"errors": [fault.as_dict() for fault in first_faults(faults)]}, status=status)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, error: Refusal) -> HttpResponse:
    return _errors(request, error.status, error.faults)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # A location starts with where it was ("query") and, in a body, with the name of the view's argument.
    faults = (fault_at(item["loc"][2 if item["loc"][0] == "body" else 1 :], item) for item in error.errors)
    return _errors(request, 422, faults)


@api.exception_handler(AuthenticationError)
def _anonymous(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    fault = Fault("A valid API token is required.", hint="Send it as `Authorization: Bearer TOKEN`.")
    return _errors(request, 401, [fault])


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, Refusal):
        return _refused(request, error.__cause__)
    return _errors(request, error.status_code, [Fault(str(error))])


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return _refused(request, body_too_large())


@api.exception_handler(Http404)
def _absent(request: HttpRequest, error: Http404) -> HttpResponse:
    return _errors(request, 404, [Fault("Not found.")])


@csrf_exempt
def unknown_call(request: HttpRequest) -> HttpResponse:
    return _errors(request, 404, [Fault("There is no such call.", hint="See /api/v1/docs. Paths end without a slash.")])

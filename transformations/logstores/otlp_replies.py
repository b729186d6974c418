"""OTLP has its own way to refuse, and its clients throw a batch away on any status that it does not list."""

import json
import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# Short, as an exporter gives up at once if the wait is longer than its time limit, which is 10 s by default.
RETRY_SECONDS = 2
_ADDRESS = re.compile(r"/api/v1/projects/[^/]+/logstores/[^/]+/v1/logs")
_STATUSES = {422: 400, 507: 503}
# google.rpc.Code, by HTTP status.
_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 405: 12, 409: 10, 413: 8, 415: 3, 429: 8, 503: 14}
_INTERNAL = 13


def otlp_errors_middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """A middleware, since a wrong token, a wrong method or an outage is answered outside the view."""

    def reworded(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        if response.status_code >= 400 and _ADDRESS.fullmatch(request.path):
            _reword(request, response)
        return response

    return reworded


def _reword(request: HttpRequest, response: HttpResponse) -> None:
    from google.protobuf.json_format import MessageToJson
    from google.rpc.error_details_pb2 import BadRequest
    from google.rpc.status_pb2 import Status

    is_shaped = response["Content-Type"].startswith(JSON)
    faults = json.loads(response.content)["errors"] if is_shaped else [{"message": response.reason_phrase}]
    texts = [" ".join(filter(None, [fault["message"], fault.get("hint")])) for fault in faults]
    texts = [text.encode(errors="replace").decode() for text in texts]
    status = _STATUSES.get(response.status_code, response.status_code)
    if status == 400 and request.content_type not in (PROTOBUF, JSON):
        status = 415
    body = Status(code=_CODES.get(status, _INTERNAL), message=" ".join(texts))
    if status == 400:
        pairs = zip(faults, texts, strict=True)
        found = [BadRequest.FieldViolation(field=fault.get("field"), description=text) for fault, text in pairs]
        body.details.add().Pack(BadRequest(field_violations=found))
    if status == 503:
        response.setdefault("Retry-After", str(RETRY_SECONDS))
    response.status_code = status
    response["Content-Type"] = JSON if request.content_type == JSON else PROTOBUF
    response.content = MessageToJson(body, indent=None) if request.content_type == JSON else body.SerializeToString()

"""OpenTelemetry's log records, in either encoding of OTLP/HTTP, as events."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from pydantic_core import to_json

from jobsite.core.faults import Invalid, TooLarge
from jobsite.core.web.bodies import check_values
from transformations.logstores import intake
from transformations.logstores.otlp_replies import JSON, PROTOBUF
from transformations.logstores.segments import NANOSECONDS, TIME

LARGEST_MESSAGE = 32 * intake.MB
MOST_RECORDS, MOST_JSON_VALUES = 1_000_000, 4_000_000
# Protobuf's own.
DEEPEST_MESSAGE = 100


def parse(content_type: str, pieces: Iterable[bytes]) -> Iterator[pa.Table]:
    if content_type not in (PROTOBUF, JSON):
        raise Invalid(f"OTLP logs need the Content-Type `{PROTOBUF}` or `{JSON}`.")
    data = b"".join(pieces)
    with intake.taking_turns(data):
        message = _message(data, content_type)
        _check_count(message)
    events = _events(message, _hex_again if content_type == JSON else bytes.hex)
    lines = (to_json(event, inf_nan_mode="strings") + b"\n" for event in events)
    # Every event repeats its resource's attributes, so the events can be far larger than the message.
    return intake.json_lines(intake.at_most(intake.LARGEST_POST, lines))


def _message(data: bytes, content_type: str) -> ExportLogsServiceRequest:
    try:
        if content_type == PROTOBUF:
            return ExportLogsServiceRequest.FromString(data)
        check_values(data, MOST_JSON_VALUES)
        return json_format.Parse(
            data or b"{}", ExportLogsServiceRequest(), ignore_unknown_fields=True, max_recursion_depth=DEEPEST_MESSAGE
        )
    except (DecodeError, json_format.ParseError, UnicodeDecodeError) as error:
        hint = f"It may be nested at most {DEEPEST_MESSAGE} messages deep."
        raise Invalid(f"The body is not an OTLP logs request: {str(error)[:300].rstrip('.')}.", hint=hint) from None


def _check_count(message: ExportLogsServiceRequest) -> None:
    """An empty record takes two bytes to send, and as long as any other to store. So does an empty group."""
    count = len(message.resource_logs)
    for source in message.resource_logs:
        count += len(source.scope_logs)
        if count <= MOST_RECORDS:
            count += sum(len(group.log_records) for group in source.scope_logs)
        if count > MOST_RECORDS:
            raise TooLarge(
                f"An OTLP request may have at most {MOST_RECORDS:,} records, resources and scopes.",
                hint="Send smaller batches.",
            )


def _events(message: ExportLogsServiceRequest, spell_id: Callable[[bytes], str]) -> Iterator[dict[str, Any]]:
    for source in message.resource_logs:
        resource = {f"resource.{key}": value for key, value in _pairs(source.resource.attributes).items()}
        for group in source.scope_logs:
            scope = {"scope.name": group.scope.name or None, "scope.version": group.scope.version or None}
            scope |= {f"scope.attributes.{key}": value for key, value in _pairs(group.scope.attributes).items()}
            for record in group.log_records:
                event = _own_fields(record, spell_id) | resource | scope
                for key, value in _pairs(record.attributes).items():
                    while key in event:
                        key = f"attributes.{key}"
                    event[key] = value
                yield event


def _own_fields(record: LogRecord, spell_id: Callable[[bytes], str]) -> dict[str, Any]:
    """Null members are left out of the event."""
    time = record.time_unix_nano or record.observed_time_unix_nano
    seconds, nanoseconds = divmod(time, 10**9) if time else (None, None)
    return {
        TIME: seconds,
        NANOSECONDS: nanoseconds,
        "content": _plain(record.body),
        "severity": record.severity_text or None,
        "severity_number": record.severity_number or None,
        "event_name": record.event_name or None,
        "trace_id": spell_id(record.trace_id) or None,
        "span_id": spell_id(record.span_id) or None,
    }


def _pairs(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _plain(pair.value) for pair in pairs}


def _plain(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_plain(item) for item in value.array_value.values]
        case "kvlist_value":
            return _pairs(value.kvlist_value.values)
        case "bytes_value":
            return _base64(value.bytes_value)
    return getattr(value, kind)


def _hex_again(data: bytes) -> str:
    """OTLP's JSON has ids in hex, in either case, which protobuf has read as base64."""
    return _base64(data).lower()


def _base64(data: bytes) -> str:
    return b64encode(data).decode()

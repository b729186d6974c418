"""The settings with which each kind of sender reaches a Logstore."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from django.template.loader import render_to_string


@dataclass(frozen=True)
class Shipper:
    label: str
    note: str


SHIPPERS = {
    "curl": Shipper("curl", "One event, or an array of them. The reply comes once they are on disk."),
    "curl-file": Shipper(
        "curl, with a file",
        "One event a line, stored whole or not at all. Change the path. For JSON lines, use application/x-ndjson.",
    ),
    "opentelemetry": Shipper("OpenTelemetry", "For any SDK's OTLP/HTTP exporter. A record's body is its content."),
    "vector": Shipper(
        "Vector", "Follows a file, and sends each line as content. Change the path, and save it as vector.yaml."
    ),
    "fluent-bit": Shipper("Fluent Bit", "The same. Save it under a name that ends in .yaml."),
    "syslog-ng": Shipper("syslog-ng", "The same, as jobsite.conf in conf.d. It needs the HTTP module."),
}


def settings_for(shipper: str, logstore_url: str) -> str:
    """`logstore_url` is the Logstore's address in the API."""
    parts = urlsplit(logstore_url)
    is_secure = parts.scheme == "https"
    context = {"url": logstore_url, "parts": parts, "port": parts.port or (443 if is_secure else 80), "tls": is_secure}
    return render_to_string(f"transformations/logstores/shippers/{shipper}.txt", context).rstrip()

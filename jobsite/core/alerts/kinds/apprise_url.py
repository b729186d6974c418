"""Other services, by Apprise URL. Apprise is large, so it is imported only when needed."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from jobsite.core.alerts.kinds.base import UNTRUSTED, Key, Kind, SendError
from jobsite.core.alerts.kinds.http import post_json, status_error
from jobsite.core.alerts.messages import Event, Message, cut_end
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.faults import Invalid, did_you_mean
from jobsite.core.network import joined_bundles

if TYPE_CHECKING:
    from apprise import NotifyBase

# Listed one by one, because others act on the worker's own machine or use its cloud credentials.
SCHEMES = frozenset(
    """
    apprise apprises betterstack cliq dingtalk discord feishu firehydrant gchat goalert goalerts gotify gotifys ilert
    incidentio jira json jsons lark line mailgun matrix matrixs mmost mmosts nctalk nctalks ntfy ntfys opsgenie
    pagerduty pagertree pbul postmark pover rocket rockets sendgrid signal signals signl4 splunk squadcast tgram twilio
    victorops vonage webex wecombot xmatters zoom zulip
    """.split()  # noqa: SIM905
)
# They read files, follow redirects, stretch a try, hide its failure, or make text into markup.
_REFUSED_OPTIONS = {"template", "attach", "redirect", "cto", "rto", "retry", "wait", "optional", "format", "emojis"}
_TYPES: dict[str, str] = {Event.FAILED: "failure", Event.LATE: "warning", Event.TEST: "info"}
_TYPES |= dict.fromkeys([Event.APPROVAL, Event.CHECK], "warning")
# For each service that keeps incidents: the option that holds the key by which a recovery closes one.
_INCIDENT_KEYS = {
    **dict.fromkeys(["firehydrant", "goalert", "goalerts", "ilert", "incidentio", "pagerduty", "squadcast"], "dedup"),
    **dict.fromkeys(["jira", "opsgenie"], "alias"),
    **dict.fromkeys(["splunk", "victorops"], "entity_id"),
    "pagertree": "tid",
    "signl4": "external_id",
}
_CLOSED_BY_ALIAS = ("jira", "opsgenie")
# For what Apprise puts around a title, and for the line ends that it doubles.
_SPARE_CHARACTERS = 32
# Many services find mentions, tags and links even in plain text. An invisible space after these stops them.
_MARKUP = re.compile(r"[@<\]]|:(?=//)")


def check(channel: Channel) -> None:
    # Apprise logs URLs.
    logging.getLogger("apprise").disabled = True
    _service(channel.url)


def send(delivery: Delivery) -> None:
    url, kind = delivery.channel.url, _TYPES.get(delivery.event, "success")
    scheme, options = _scheme(url), {}
    if scheme in _INCIDENT_KEYS:
        options[_INCIDENT_KEYS[scheme]] = delivery.incident_key
        if kind == "success":
            options["action"] = "map"
        elif scheme in _CLOSED_BY_ALIAS:
            # Left to itself, Apprise makes a test a note on an alert that is not there, and sends nothing.
            options["action"] = "new"
    # Of two options with one name, the last counts.
    service = _service(f"{url}{'&' if '?' in url else '?'}{urlencode(options)}" if options else url)
    title, body = _fitted(delivery.message, service)
    if kind == "success" and scheme in _CLOSED_BY_ALIAS:
        _close_by_alias(service, delivery.incident_key, f"{title}\n{body}")
    else:
        _notify(service, title, body, kind)


def _fitted(message: Message, service: "NotifyBase") -> tuple[str, str]:
    """A title and a body within the service's limit. The link comes first, so that it survives any further cut."""
    title, room = message.title, service.body_maxlen - len(message.url) - _SPARE_CHARACTERS
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        title = cut_end(title, room)
        room -= len(title)
    cause, log = (_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text) for text in (message.cause, message.log_tail))
    message = replace(message, cause=cause, log_tail=log)
    if service.overflow_mode == "truncate":
        message = message.shortened(room)
    return title, f"{message.url}\n\n{message.details}".rstrip()


def _notify(service: "NotifyBase", title: str, body: str, kind: str) -> None:
    from apprise import Apprise

    # The cause of an error is only in its log, which goes nowhere from this process.
    log = logging.getLogger("apprise")
    log.disabled = False
    log.setLevel(logging.DEBUG)
    with _trusting_ssl_cert_file():
        result = Apprise(service).notify(body, title, kind, body_format="text", log_level=logging.DEBUG)
    if result:
        return
    entries = list(result.logs())
    warnings = " ".join(entry.message for entry in entries if entry.level != "DEBUG")
    if status := re.search(r"error=([345]\d\d)\b", warnings):
        raise status_error(int(status[1]))
    if any("CERTIFICATE_VERIFY_FAILED" in entry.message for entry in entries):
        raise SendError(UNTRUSTED)
    raise SendError("The service could not be reached, or did not accept the message.")


@contextmanager
def _trusting_ssl_cert_file() -> Iterator[None]:
    """Apprise sends with requests, which reads one bundle, under another name. This process ends after the try."""
    import requests.certs

    if not (private := os.environ.get("SSL_CERT_FILE")):
        yield
        return
    with NamedTemporaryFile() as joined:
        Path(joined.name).write_bytes(
            joined_bundles(private, os.environ.get("REQUESTS_CA_BUNDLE"), requests.certs.where())
        )
        os.environ["REQUESTS_CA_BUNDLE"] = joined.name
        yield


def _close_by_alias(service: Any, alias: str, note: str) -> None:
    """Apprise closes only the alerts that it remembers having opened, and each try here starts with no memory."""
    from apprise.plugins import jira, opsgenie

    places = jira.JIRA_API_LOOKUP if isinstance(service, jira.NotifyJira) else opsgenie.OPSGENIE_API_LOOKUP
    post_json(
        f"{places[service.region_name]}/{alias}/close?identifierType=alias",
        json.dumps({"source": "Jobsite", "note": note}).encode(),
        {"Authorization": f"GenieKey {service.apikey}"},
    )


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower()


def _service(url: str) -> "NotifyBase":
    scheme = _scheme(url)
    if scheme not in SCHEMES:
        hint = did_you_mean(scheme[:20], SCHEMES) or f"Start it with one of: {', '.join(sorted(SCHEMES))}."
        raise Invalid("This is not the Apprise URL of a supported service.", "url", hint=hint)

    from apprise import Apprise, AppriseAsset
    from apprise.plugins import url_to_dict

    parts = url_to_dict(url) or {}
    if refused := _REFUSED_OPTIONS.intersection(parts.get("qsd", {})):
        raise Invalid(f"The option `{min(refused)}` is not allowed.", "url", hint="Remove it from the URL.")
    asset = AppriseAsset(
        app_id="Jobsite", app_desc="Jobsite", allow_path=[], allow_url=[], http_redirects=False, async_mode=False
    )
    # By default, Apprise leaves a message that is too long for the service to refuse.
    if parts.get("overflow") not in ("split", "attach"):
        parts["overflow"] = "truncate"
    if (service := Apprise.instantiate(parts, asset=asset)) is None:
        raise Invalid(f"Apprise cannot use this `{scheme}://` URL.", "url", hint="Check it against Apprise's manual.")
    return service


KIND = Kind(
    "Discord, Telegram, PagerDuty, Google Chat, ntfy and more.",
    {"url": Key("Apprise URL", "Like `discord://webhook_id/token` or `ntfys://host/topic`.", required=True)},
    check,
    send,
)

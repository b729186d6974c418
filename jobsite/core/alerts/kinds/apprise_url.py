"""Other services, by Apprise URL. Apprise is large, so it is imported only when needed."""

import logging
import re
from typing import TYPE_CHECKING

from jobsite.core.alerts.kinds.base import Key, Kind, SendError
from jobsite.core.alerts.kinds.http import status_error
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.faults import Invalid, did_you_mean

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
# Many services find mentions, tags and links even in plain text. An invisible space after these stops them.
_MARKUP = re.compile(r"[@<\]]|:(?=//)")


def check(channel: Channel) -> None:
    # Apprise logs URLs.
    logging.getLogger("apprise").disabled = True
    _service(channel.url)


def send(delivery: Delivery) -> None:
    from apprise import Apprise

    # The status of an error is only in its log, which goes nowhere from this process.
    logging.getLogger("apprise").disabled = False
    message = delivery.message
    details = _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", message.details)
    # The link comes first, as services with short messages cut off the end.
    result = Apprise(_service(delivery.channel.url)).notify(
        f"{message.url}\n\n{details}".rstrip(), message.title, _TYPES.get(delivery.event, "success"), body_format="text"
    )
    if result:
        return
    if status := re.search(r"error=([345]\d\d)\b", " ".join(entry.message for entry in result.logs())):
        raise status_error(int(status[1]))
    raise SendError("The service could not be reached, or did not accept the message.")


def _service(url: str) -> "NotifyBase":
    scheme = url.partition("://")[0].lower()
    if scheme not in SCHEMES:
        hint = did_you_mean(scheme[:20], SCHEMES) or f"Start it with one of: {', '.join(sorted(SCHEMES))}."
        raise Invalid("This is not the Apprise URL of a supported service.", "url", hint=hint)

    from apprise import Apprise, AppriseAsset
    from apprise.plugins import url_to_dict

    options = (url_to_dict(url) or {}).get("qsd", {})
    if refused := _REFUSED_OPTIONS.intersection(options):
        raise Invalid(f"The option `{min(refused)}` is not allowed.", "url", hint="Remove it from the URL.")
    asset = AppriseAsset(
        app_id="Jobsite", app_desc="Jobsite", allow_path=[], allow_url=[], http_redirects=False, async_mode=False
    )
    if (service := Apprise.instantiate(url, asset=asset)) is None:
        raise Invalid(f"Apprise cannot use this `{scheme}://` URL.", "url", hint="Check it against Apprise's manual.")
    return service


KIND = Kind(
    "Discord, Telegram, PagerDuty, Google Chat, ntfy and more.",
    {"url": Key("Apprise URL", "Like `discord://webhook_id/token` or `ntfys://host/topic`.", required=True)},
    check,
    send,
)

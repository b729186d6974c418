"""An Adaptive Card, posted to a Microsoft Teams workflow."""

import json
from typing import Any

from jobsite.core.alerts.kinds.base import Key, Kind
from jobsite.core.alerts.kinds.http import check_url, post_json
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Delivery

_COLOURS: dict[str, str] = {
    Event.FAILED: "Attention",
    Event.LATE: "Warning",
    Event.CHECK: "Warning",
    Event.APPROVAL: "Accent",
}


def send(delivery: Delivery) -> None:
    message = delivery.message
    body = [_text(message.title, weight="Bolder", size="Medium", color=_COLOURS.get(delivery.event, "Good"))]
    if message.cause:
        body.append(_text(message.cause))
    if message.log_tail:
        body.append(_text(message.log_tail, fontType="Monospace", size="Small"))
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": body,
        "actions": [{"type": "Action.OpenUrl", "title": message.link_label, "url": message.url}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    post_json(delivery.channel.url, json.dumps({"type": "message", "attachments": [attachment]}).encode())


def _text(text: str, **style: str) -> dict[str, Any]:
    # A TextBlock would read Markdown; a TextRun does not.
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


KIND = Kind(
    "Post a card to a Teams channel or chat.",
    {"url": Key("Workflow URL", "From a workflow that starts on a Teams webhook request.", required=True)},
    check_url,
    send,
)

"""A Slack incoming webhook."""

import json
from typing import Any

from jobsite.core.alerts.kinds.base import Key, Kind
from jobsite.core.alerts.kinds.http import check_url, post_json
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Delivery

_EMOJI: dict[str, str] = {
    Event.FAILED: "red_circle",
    Event.LATE: "warning",
    Event.CHECK: "warning",
    Event.APPROVAL: "hourglass",
}


def send(delivery: Delivery) -> None:
    message = delivery.message
    emoji = {"type": "emoji", "name": _EMOJI.get(delivery.event, "white_check_mark")}
    # Slack parses nothing in the text elements of rich text: no mentions, links or formatting.
    parts = [_part("section", emoji, {"type": "text", "text": f" {message.title}", "style": {"bold": True}})]
    if message.cause:
        parts.append(_part("quote", {"type": "text", "text": message.cause}))
    if message.log_tail:
        parts.append(_part("preformatted", {"type": "text", "text": message.log_tail}))
    parts.append(_part("section", {"type": "link", "url": message.url, "text": message.link_label}))
    content = {
        "text": message.title,
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [{"type": "rich_text", "elements": parts}],
    }
    post_json(delivery.channel.url, json.dumps(content).encode())


def _part(kind: str, *elements: dict[str, Any]) -> dict[str, Any]:
    return {"type": f"rich_text_{kind}", "elements": elements}


KIND = Kind(
    "Post to a Slack channel.",
    {"url": Key("Webhook URL", "From your Slack app's Incoming Webhooks page.", required=True)},
    check_url,
    send,
)

"""A signed JSON webhook."""

import hmac
import json
import time

from jobsite.core.alerts.kinds.base import Key, Kind
from jobsite.core.alerts.kinds.http import check_url, post_json
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.models import Delivery


def send(delivery: Delivery) -> None:
    message = delivery.message
    content = {
        "id": str(delivery.uuid),
        "event": delivery.event,
        "time": delivery.created_at.isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "project": message.project,
        "kind": message.kind,
        "job": None if delivery.event == Event.TEST else message.name,
        "run_id": message.run_id,
        "attempt": message.attempt,
        "attempts": message.attempts,
        "failures": message.failures,
        "title": message.title,
        "cause": message.cause,
        "log_tail": message.log_tail,
        "message": message.text,
        "url": message.url,
    }
    body, timestamp = json.dumps(content).encode(), str(int(time.time()))
    headers = {"Jobsite-Delivery": str(delivery.uuid), "Jobsite-Timestamp": timestamp}
    if secret := delivery.channel.signing_secret:
        signature = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256")
        headers["Jobsite-Signature"] = f"sha256={signature.hex()}"
    post_json(delivery.channel.url, body, headers)


KIND = Kind(
    "Post signed JSON to a service of your own.",
    {
        "url": Key("URL", "It may be on a private network. Redirects are not followed.", required=True),
        "signing_secret": Key("Signing secret", "With one, each call carries a `Jobsite-Signature` header."),
    },
    check_url,
    send,
)

"""What every kind of channel provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jobsite.core.alerts.models import Channel, Delivery

UNTRUSTED = (
    "The server's TLS certificate is not trusted, has expired, or is for another name. "
    "To trust a private authority, set `SSL_CERT_FILE` for Jobsite."
)


@dataclass
class SendError(Exception):
    """`reason` is shown to users, so it is in our own words: a server's or a library's may repeat the URL."""

    reason: str
    permanent: bool = False
    retry_after_seconds: int = 0


@dataclass(frozen=True)
class Key:
    """How a key of the channel's document appears on its form."""

    label: str
    help: str
    required: bool = False
    choices: Sequence[tuple[str, Any]] = ()


@dataclass(frozen=True)
class Kind:
    summary: str
    keys: Mapping[str, Key]
    # Raises `Invalid`, before the channel is saved.
    check: Callable[[Channel], None]
    # Raises `SendError`, `Invalid` or `OSError`. It runs in a process of its own, and must not use the database.
    send: Callable[[Delivery], None]

    def lacks_url(self, channel: Channel) -> bool:
        """As one does that was made from an export. Only a mail server of its own takes a sender."""
        return not channel.url and (self.keys["url"].required or bool(channel.sender))

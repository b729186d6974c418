"""Plain-text email, through the site's mail server or the channel's own."""

import smtplib
import ssl
import uuid
from contextlib import closing, suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from urllib.parse import SplitResult, unquote, urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone

from jobsite.core.alerts.kinds.base import Key, Kind, SendError
from jobsite.core.alerts.kinds.http import split_url
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.faults import Invalid

_PORTS = {"smtp": 25, "smtps": 465, "smtp+plain": 25}
_REFUSED: dict[type, str] = {
    smtplib.SMTPAuthenticationError: "the user name or password",
    smtplib.SMTPSenderRefused: "the sender",
    smtplib.SMTPDataError: "the message",
}


def check(channel: Channel) -> None:
    for address in channel.to:
        check_address(address, "to")
    if channel.sender:
        check_address(channel.sender, "sender")
    if channel.sender and not channel.url:
        raise Invalid("The site's mail server sends only as the site.", "sender", hint="Leave the sender empty.")
    _server_of(channel)


def check_address(address: str, field: str) -> None:
    with suppress(ValidationError):
        validate_email(address)
        if address.isascii() and address.isprintable():
            return
    raise Invalid(f"`{address}` is not an email address.", field)


def _server_of(channel: Channel) -> SplitResult:
    return split_url(channel.url, _PORTS) if channel.url else _site_server()


def _site_server() -> SplitResult:
    hint = "Give the channel its own, or ask a site admin to set `JOBSITE_SMTP_URL`."
    try:
        return split_url(settings.SMTP_URL, _PORTS)
    except Invalid:
        raise Invalid("The site has no usable mail server.", "url", hint=hint) from None


def send(delivery: Delivery) -> None:
    channel, message = delivery.channel, delivery.message
    sender = channel.sender or settings.MAIL_FROM
    # The same id on every try, so that mail programs drop a duplicate.
    mail = _compose(sender, channel.to, message.title, message.text, delivery.created_at, delivery.uuid)
    _transmit(_server_of(channel), mail, channel.to)


def send_as_site(to: str, subject: str, text: str, timeout: float) -> None:
    """Mail that is no alert. It raises what `send` raises."""
    mail = _compose(settings.MAIL_FROM, [to], subject, text, timezone.now(), uuid.uuid4())
    _transmit(_site_server(), mail, [to], timeout)


def _transmit(server: SplitResult, mail: EmailMessage, to: list[str], timeout: float = 60) -> None:
    try:
        refused = _hand_over(server, mail, to, timeout)
    except smtplib.SMTPRecipientsRefused as error:
        permanent = all(code >= 500 for code, _ in error.recipients.values())
        raise SendError(_refusals(error.recipients), permanent) from None
    except smtplib.SMTPResponseException as error:
        reason = f"The mail server refused {_REFUSED.get(type(error), 'the connection')} ({error.smtp_code})."
        raise SendError(reason, permanent=error.smtp_code >= 500) from None
    if refused:
        # Another try would send it to the others twice.
        raise SendError(f"{_refusals(refused)} It accepted the other recipients.", permanent=True)


def _refusals(refused: dict[str, tuple[int, bytes]]) -> str:
    return "The mail server refused " + ", ".join(f"`{to}` ({code})" for to, (code, _) in refused.items()) + "."


def _compose(sender: str, to: list[str], subject: str, text: str, date: datetime, key: uuid.UUID) -> EmailMessage:
    mail = EmailMessage()
    mail["Subject"] = f"[Jobsite] {subject}"
    mail["From"] = sender
    mail["To"] = ", ".join(to)
    mail["Date"] = format_datetime(date)
    mail["Message-ID"] = f"<{key}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(text, cte="quoted-printable")
    return mail


def _hand_over(server: SplitResult, mail: EmailMessage, to: list[str], timeout: float) -> dict[str, tuple[int, bytes]]:
    """Returns the recipients that were refused."""
    address = (server.hostname or "", server.port or _PORTS[server.scheme], urlsplit(settings.SITE_URL).hostname)
    if server.scheme == "smtps":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=timeout, context=ssl.create_default_context())
    else:
        smtp = smtplib.SMTP(*address, timeout=timeout)
    with closing(smtp):
        smtp.ehlo_or_helo_if_needed()
        if server.scheme == "smtp" and smtp.has_extn("starttls"):
            smtp.starttls(context=ssl.create_default_context())
        elif server.scheme == "smtp" and server.username:
            raise SendError("The mail server offers no encryption, so the password was not sent.", permanent=True)
        if server.username:
            smtp.login(unquote(server.username), unquote(server.password or ""))
        refused = smtp.send_message(mail, to_addrs=to)
        # The mail is accepted, so the answer to this is not waited for.
        with suppress(OSError):
            smtp.putcmd("quit")
        return refused


KIND = Kind(
    "Send mail to people or a list.",
    {
        "to": Key("Recipients", "Email addresses, separated by commas.", required=True),
        "url": Key("Mail server", "Like `smtp://user:password@host:587`. Without one, the site's is used."),
        "sender": Key("Sender", "The From address, if the channel has its own mail server."),
    },
    check,
    send,
)

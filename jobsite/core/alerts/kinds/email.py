"""Plain-text email, through the site's mail server or the channel's own."""

import smtplib
import ssl
import string
import uuid
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone

from jobsite.core.alerts.kinds.base import UNTRUSTED, Key, Kind, SendError
from jobsite.core.alerts.kinds.http import split_url
from jobsite.core.alerts.models import Channel, Delivery, Tls
from jobsite.core.faults import Invalid
from jobsite.core.network import is_loopback

_PORTS = {"smtp": 25, "smtps": 465, "smtp+plain": 25}
_REFUSED: dict[type, str] = {
    smtplib.SMTPAuthenticationError: "the user name or password",
    smtplib.SMTPSenderRefused: "the sender",
    smtplib.SMTPDataError: "the message",
}


@dataclass(frozen=True)
class _Server:
    url: SplitResult
    tls: str
    way_to_skip_check: str

    @property
    def needs_tls(self) -> bool:
        return self.url.scheme == "smtps" or not (self.tls == Tls.IF_OFFERED or is_loopback(self.url.hostname or ""))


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


def encryption_of(channel: Channel) -> str:
    """In words. Empty if it has no server."""
    try:
        server = _server_of(channel)
    except Invalid:
        return ""
    if server.url.scheme == "smtp+plain":
        return "None"
    if not server.needs_tls:
        return str(Tls.IF_OFFERED.label)
    return str((Tls.UNVERIFIED if server.tls == Tls.UNVERIFIED else Tls.VERIFY).label)


def _server_of(channel: Channel) -> _Server:
    if not channel.url:
        return _site_server()
    return _Server(_split(channel.url), channel.tls, f"set the channel's Encryption to “{Tls.UNVERIFIED.label}”")


def _site_server() -> _Server:
    hint = "Give the channel its own, or ask a site admin to set `JOBSITE_SMTP_URL`."
    try:
        return _Server(_split(settings.SMTP_URL), settings.SMTP_TLS, "set `JOBSITE_SMTP_TLS` to `unverified`")
    except Invalid:
        raise Invalid("The site has no usable mail server.", "url", hint=hint) from None


def _split(url: str) -> SplitResult:
    """The user and password may be in any script."""
    login, at, place = url.rpartition("@")
    return split_url(quote(login, string.punctuation, errors="surrogateescape") + at + place, _PORTS)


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


def _transmit(server: _Server, mail: EmailMessage, to: list[str], timeout: float = 60) -> None:
    try:
        refused = _hand_over(server, mail, to, timeout)
    except ssl.SSLCertVerificationError:
        raise SendError(f"{UNTRUSTED} To encrypt without that check, {server.way_to_skip_check}.") from None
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


def _hand_over(server: _Server, mail: EmailMessage, to: list[str], timeout: float) -> dict[str, tuple[int, bytes]]:
    """Returns the recipients that were refused."""
    url, context = server.url, ssl.create_default_context()
    if server.tls == Tls.UNVERIFIED:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    own_name = (urlsplit(settings.SITE_URL).hostname or "").encode("idna").decode()
    address = (url.hostname or "", url.port or _PORTS[url.scheme], own_name)
    if url.scheme == "smtps":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=timeout, context=context)
    else:
        smtp = smtplib.SMTP(*address, timeout=timeout)
    with closing(smtp):
        smtp.ehlo_or_helo_if_needed()
        if url.scheme == "smtp":
            _start_tls(smtp, server, context)
        if url.username:
            _log_in(smtp, unquote_to_bytes(url.username), unquote_to_bytes(url.password or ""))
        refused = smtp.send_message(mail, to_addrs=to)
        # The mail is accepted, so the answer to this is not waited for.
        with suppress(OSError):
            smtp.putcmd("quit")
        return refused


def _start_tls(smtp: smtplib.SMTP, server: _Server, context: ssl.SSLContext) -> None:
    if smtp.has_extn("starttls"):
        smtp.starttls(context=context)
        smtp.ehlo_or_helo_if_needed()
    elif server.needs_tls or server.url.username:
        # It is tried again, so that the alert arrives once the settings are mended.
        withheld = "the password" if server.url.username else "the mail"
        raise SendError(
            f"The mail server offers no encryption, so {withheld} was not sent. Use a port that does (587, or 465 "
            "with `smtps://`). For a relay on a network that you trust, start the URL with `smtp+plain://`."
        )


def _log_in(smtp: smtplib.SMTP, user: bytes, password: bytes) -> None:
    """smtplib's own login takes only ASCII."""
    offered = smtp.esmtp_features.get("auth", "").upper().split()
    if "PLAIN" in offered:
        mechanism, answers = "PLAIN", [b"\0%b\0%b" % (user, password)]
    elif "LOGIN" in offered:
        mechanism, answers = "LOGIN", [user, password]
    elif "CRAM-MD5" in offered and (user + password).isascii():
        smtp.login(user.decode(), password.decode())
        return
    else:
        reason = "The mail server offers no way to log in with this password. If it needs none, take it out of the URL."
        raise SendError(reason, permanent=True)
    code, reply = smtp.docmd("AUTH", mechanism)
    while code == 334 and answers:
        code, reply = smtp.docmd(b64encode(answers.pop(0)).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


KIND = Kind(
    "Send mail to people or a list.",
    {
        "to": Key("Recipients", "Email addresses, separated by commas.", required=True),
        "url": Key("Mail server", "Like `smtp://user:password@host:587`. Without one, the site's is used."),
        "sender": Key("Sender", "The From address, if the channel has its own mail server."),
        "tls": Key(
            "Encryption", "Of its own mail server. One on this machine need not offer any.", choices=Tls.choices
        ),
    },
    check,
    send,
)

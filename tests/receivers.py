"""A webhook receiver and a mail server on loopback, each a context manager.

with WebhookReceiver(502, HANG) as hook:    # its first answers; 200 after those
    ...hook.url...
    hook.wait_for(3)[-1].json["event"]
"""

import asyncio
import email
import email.policy
import json
import select
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP

# Take the request and say nothing; or start an answer and never finish it.
HANG, DRIP = "hang", "drip"


class Receiver:
    def __init__(self, answers):
        self.answers = deque(answers)
        self.received = []
        self._arrived = threading.Condition()

    def wait_for(self, count, timeout=60):
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.received) >= count, timeout)
        assert arrived, f"{len(self.received)} of {count} messages arrived"
        return self.received

    def _note(self, item):
        with self._arrived:
            self.received.append(item)
            self._arrived.notify_all()

    def _next_answer(self, usual):
        return self.answers.popleft() if self.answers else usual


@dataclass
class Call:
    path: str
    headers: Message
    body: bytes
    answer: object

    @property
    def json(self):
        return json.loads(self.body)


class WebhookReceiver(Receiver):
    """An answer is a status, a status with headers, HANG or DRIP. `received` holds every call, however answered."""

    reply = b""

    def __init__(self, *answers, tls=None):
        super().__init__(answers)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.receiver = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http{'s' * bool(tls)}://{self.address}/hook"

    @property
    def accepted(self):
        """The bodies that were answered with 200."""
        return [call.json for call in self.received if call.answer == 200]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = receiver._next_answer(200)
        receiver._note(Call(self.path, self.headers, body, answer))
        with suppress(ConnectionError):
            self._answer(answer)

    do_GET = do_POST

    def _answer(self, answer):
        if answer == HANG:
            self.rfile.read()
        elif answer == DRIP:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nSlow: ")
            while not select.select([self.connection], [], [], 0.05)[0]:
                self.wfile.write(b".")
        else:
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            reply = self.server.receiver.reply
            for name, value in {"Content-Length": len(reply), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


@dataclass
class Mail:
    sender: str
    recipients: list[str]
    message: Message


class MailReceiver(Receiver):
    """An answer, to a whole mail, is an SMTP reply or HANG. `received` holds the mails that were accepted.

    `unknown` are recipients to refuse, `tls` is a context for smtps, and other keywords go to aiosmtpd.
    """

    def __init__(self, *answers, unknown=(), tls=None, **options):
        super().__init__(answers)
        self._unknown, self._tls, self._options = unknown, tls, options
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"smtp://{self.address}"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    async def _serve(self):
        server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(self, hostname="localhost", **self._options), sock=self._socket, ssl=self._tls
        )
        await asyncio.to_thread(self._stop.wait)
        server.close()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self._unknown:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        answer = self._next_answer("250 OK")
        if answer == HANG:
            await asyncio.Event().wait()
        if answer.startswith("250"):
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self._note(Mail(envelope.mail_from, envelope.rcpt_tos, message))
        return answer

"""One try at one delivery, bounded in total time.

Socket timeouts bound neither a server that drips nor a name lookup, and a thread cannot be stopped. So each try is a
child process that the kernel ends at the deadline, even if its parent has been killed.
"""

import json
import logging
import os
import signal
import socket
import ssl
from dataclasses import asdict
from typing import NoReturn

from jobsite.core.alerts.kinds import KINDS
from jobsite.core.alerts.kinds.base import UNTRUSTED, SendError
from jobsite.core.alerts.models import Delivery
from jobsite.core.faults import Invalid

# Below the 10 s after which the queue hands a task out again.
SEND_SECONDS: float = 8


def send(delivery: Delivery) -> SendError | None:
    try:
        report, status = _run_child(delivery)
    except OSError as error:
        return SendError(f"The worker could not start sending: {error.strerror}.")
    if report:
        outcome = json.loads(report)
        return outcome and SendError(**outcome)
    if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
        return SendError(f"The server did not finish answering within {SEND_SECONDS:g} seconds.")
    return SendError("Sending was interrupted.")


def _run_child(delivery: Delivery) -> tuple[bytes, int]:
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as report:
        try:
            if (pid := os.fork()) == 0:
                _be_child(delivery, writing)
        finally:
            os.close(writing)
        return report.read(), os.waitpid(pid, 0)[1]


def _be_child(delivery: Delivery, report: int) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, SEND_SECONDS)
        # Libraries log URLs.
        logging.root.handlers = [logging.NullHandler()]
        error = _try(delivery)
        os.write(report, json.dumps(error and asdict(error)).encode())
    finally:
        os._exit(0)


def _try(delivery: Delivery) -> SendError | None:
    kind = KINDS[delivery.channel.service]
    if kind.lacks_url(delivery.channel):
        return SendError("The channel has no URL yet. An owner of the project can set it.", permanent=True)
    try:
        kind.send(delivery)
    except SendError as error:
        return error
    except Exception as error:
        return SendError(_explain(error))
    return None


def _explain(error: Exception) -> str:
    if isinstance(error, Invalid):
        return str(error)
    if isinstance(error, socket.gaierror):
        return "The server's name could not be resolved."
    if isinstance(error, ssl.SSLCertVerificationError):
        return UNTRUSTED
    if isinstance(error, ssl.SSLError):
        return "No TLS connection could be made. Check the URL's scheme and port."
    if isinstance(error, OSError) and error.errno:
        return f"The server could not be reached: {os.strerror(error.errno).lower()}."
    return f"The exchange with the server broke off ({type(error).__name__})."

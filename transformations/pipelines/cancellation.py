"""SIGTERM cancels a run."""

import logging
import signal
import threading

requested = threading.Event()


class Cancelled(KeyboardInterrupt):
    """No stage swallows an interrupt by accident, and it makes Py4J drop a connection that is waiting for Java."""


def listen() -> None:
    signal.signal(signal.SIGTERM, cancel)


def stop_listening() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def cancel(number: int, frame: object) -> None:
    stop_listening()  # a second signal must not cut the clearing up short
    logging.disable()  # Py4J would log the interrupt with its stack
    requested.set()
    raise Cancelled


def check() -> None:
    """Raise the cancel again, in case a library turned it into another error or swallowed it."""
    if requested.is_set():
        raise Cancelled

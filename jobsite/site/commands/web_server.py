"""gunicorn, on a socket that is already listening."""

import logging
import os
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import TConn, ThreadWorker

from jobsite.core.launcher.linux import die_with_parent
from jobsite.core.workers.processes import hold_stop_signals, release_stop_signals
from jobsite.wsgi import application

logger = logging.getLogger(__name__)

# Of each process. A thread is started only when all others are busy, and works only in a seat (core.web.seats).
MOST_THREADS = 1000
# Its socket, a file or two, and the socket of an idle connection beside it.
_FILES_PER_THREAD = 4
# Left alone the kernel queues megabytes for each client, and one that reads slowly would long seem silent.
_UNSENT_BYTES = 128 * 1024


class _SiteLogger(Logger):
    """gunicorn's lines go the way of all others, in the same format."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.setLevel(logging.NOTSET)
        self.error_log.propagate = True

    def exception(self, message: str, *arguments: object, **options: object) -> None:
        # What a read and a write end in once a client has been silent for too long.
        if message.startswith("Socket error") and isinstance(sys.exception(), BlockingIOError | TimeoutError):
            logger.info("A client was dropped for its silence.")
        else:
            super().exception(message, *arguments, **options)


class _Worker(ThreadWorker):
    def handle(self, conn: TConn) -> Any:
        """gunicorn gives a client two seconds to hang up, but in its main loop, where all others would wait too."""
        if not (is_kept := super().handle(conn)):
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)
        return is_kept


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        super().__init__()

    def load_config(self) -> None:
        _drop_silent_clients(self._listener)
        threads = min(MOST_THREADS, _allow_files(MOST_THREADS * _FILES_PER_THREAD) // _FILES_PER_THREAD)
        options = {
            "bind": f"fd://{os.dup(self._listener.fileno())}",
            "worker_class": _Worker,
            "workers": 2,
            "threads": threads,
            "worker_connections": 2 * threads,
            # This watches a process's main loop, not its requests, which may take as long as they need.
            "timeout": 120,
            "graceful_timeout": settings.DRAIN_SECONDS,
            # Longer than clients and proxies keep a connection, so that it is never closed under a request.
            "keepalive": 95,
            "limit_request_line": 8190,
            # gunicorn would believe any local caller's proxy headers; JOBSITE_PROXIES decides that.
            "forwarded_allow_ips": "",
            "logger_class": _SiteLogger,
            "control_socket_disable": True,
            "when_ready": _prepare_arbiter,
            "pre_fork": lambda arbiter, worker: hold_stop_signals(),
            "post_worker_init": _prepare_worker,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        return application


def _drop_silent_clients(listener: socket.socket) -> None:
    """Each connection inherits these. TCP_USER_TIMEOUT would also drop one that reads on through a small window."""
    patience = struct.pack("ll", settings.SILENCE_SECONDS, 0)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, patience)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)


def _allow_files(wanted: int) -> int:
    """Gives how many of them this process may then have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed


def _prepare_arbiter(arbiter: object) -> None:
    # gunicorn would reload, whereas the supervisor is about to stop it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.register_at_fork(after_in_parent=release_stop_signals)


def _prepare_worker(worker: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    release_stop_signals()
    die_with_parent()

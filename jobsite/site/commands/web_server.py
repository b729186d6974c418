"""gunicorn, on a socket that is already listening."""

import logging
import os
import signal
import socket

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from jobsite.core.launcher.linux import die_with_parent
from jobsite.core.workers.processes import hold_stop_signals, release_stop_signals
from jobsite.wsgi import application


class _SiteLogger(Logger):
    """gunicorn's lines go the way of all others, in the same format."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.setLevel(logging.NOTSET)
        self.error_log.propagate = True


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{os.dup(self._listener.fileno())}",
            "worker_class": "gthread",
            # Each thread that has been used keeps a database connection.
            "workers": 2,
            "threads": 16,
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


def _prepare_arbiter(arbiter: object) -> None:
    # gunicorn would reload, whereas the supervisor is about to stop it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.register_at_fork(after_in_parent=release_stop_signals)


def _prepare_worker(worker: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    release_stop_signals()
    die_with_parent()

"""Signals as something to poll for."""

import os
import signal


class Signals:
    """Readable once a child has ended or this process was asked to."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def fileno(self) -> int:
        return self._reader

    def take(self) -> bytes:
        """The numbers of the signals that arrived."""
        return os.read(self._reader, 4096)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._reader)
        os.close(self._writer)

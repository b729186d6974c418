"""A folder on an SFTP server. Nothing is sent to a server before it has shown a known host key."""

import io
import logging
import posixpath
import socket
import stat
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import paramiko

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.settings import SftpSettings, fingerprint_of
from transformations.connections.drivers.stores import Entry, RemoteStore, fixed_start

READ_SECONDS = 120
KEEPALIVE_SECONDS = 30
_LOST = (paramiko.SSHException, paramiko.SFTPError, EOFError, ConnectionError, TimeoutError)
# It would print tracebacks of the errors that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class SftpServer(RemoteStore):
    def __init__(self, settings: SftpSettings) -> None:
        self.settings, self.root = settings, settings.path or "."
        self._client: Any = None
        # A client serves one thread at a time, and many servers allow only one.
        self._lock = threading.RLock()

    @contextmanager
    def session(self, path: str = "") -> Iterator[Any]:
        """Its errors become faults, about that path."""
        with self._lock:
            try:
                if not self._is_connected:
                    self._client = self._log_in()
                yield self._client
            except UnicodeDecodeError:
                raise Invalid(f"A name in `{self._whole(path)}` is not UTF-8.", "path", hint="Rename it.") from None
            except (*_LOST, OSError) as error:
                cause = str(getattr(error, "strerror", None) or error).rstrip(".") or "it gave no answer"
                if isinstance(error, _LOST) or not self._is_connected:
                    self._client = None
                    raise Unreachable(f"Could not use `{self.settings.address}`: {cause}.", "connection") from None
                raise Invalid(f"`{self._whole(path)}` cannot be used: {cause}.", "path") from None

    @property
    def _is_connected(self) -> bool:
        return bool(self._client and not self._client.get_channel().closed)

    def _whole(self, path: str) -> str:
        return posixpath.join(self.root, path) if path else self.root

    def _log_in(self) -> Any:
        settings, key = self.settings, self._private_key()
        transport = self._checked_transport()
        weakref.finalize(self, transport.close)
        try:
            if key:
                transport.auth_publickey(settings.user, key)
            # A server may want both.
            if not transport.is_authenticated():
                transport.auth_password(settings.user, settings.password)
            if not transport.is_authenticated():
                raise paramiko.AuthenticationException
        except paramiko.AuthenticationException:
            transport.close()
            message = f"`{settings.address}` refused the user or the {'key' if key else 'password'}."
            raise Unreachable(message, "connection") from None
        transport.set_keepalive(KEEPALIVE_SECONDS)
        client = paramiko.SFTPClient.from_transport(transport)
        client.get_channel().settimeout(READ_SECONDS)
        return client

    def _private_key(self) -> Any:
        if not (text := self.settings.private_key.strip()):
            return None
        for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            for passphrase in dict.fromkeys([None, self.settings.password or None]):
                with suppress(paramiko.SSHException, ValueError, TypeError, IndexError):
                    return kind.from_private_key(io.StringIO(text), passphrase)
        hint = "Paste all of it. If it has a passphrase, give that as the password."
        raise Unreachable("The connection's private key cannot be read.", "connection", hint=hint)

    def _checked_transport(self) -> Any:
        """A server has a key of each kind, and shows one at a time."""
        settings, shown = self.settings, dict[str, str]()
        while True:
            tried = [name for kind in shown for name in (paramiko.RSAKey.HASHES if kind == "ssh-rsa" else [kind])]
            link = socket.create_connection((settings.host, settings.port), CONNECT_SECONDS)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(link, disabled_algorithms={"keys": tried})
            # GCM needs no second pass over the bytes to sign them.
            offered = transport.get_security_options()
            offered.ciphers = sorted(offered.ciphers, key=lambda name: "gcm" not in name)
            transport.banner_timeout = transport.auth_timeout = transport.channel_timeout = CONNECT_SECONDS
            try:
                transport.start_client(timeout=CONNECT_SECONDS)
                key = transport.get_remote_server_key()
            except (*_LOST, OSError):
                transport.close()
                if shown:
                    break
                raise
            if (fingerprint := fingerprint_of(key.asbytes())) in settings.host_key.split():
                return transport
            transport.close()
            is_last = not settings.host_key or key.get_name() in shown
            shown[key.get_name()] = fingerprint
            if is_last:
                break
        kind, fingerprint = next(iter(shown.items()))
        problem = (
            "The server's host key is not the known one" if settings.host_key else "The connection has no host key"
        )
        message = f"{problem}, so Jobsite did not log in. `{settings.host}` shows `{fingerprint}` ({kind})."
        hint = "If whoever runs the server confirms that fingerprint, enter it as the connection's host key."
        raise Unreachable(message, "connection", hint=hint)

    def probe(self) -> str:
        with self.session() as client:
            client.listdir(self.root)
        return f"The host key matches, and `{self.settings.address}` can be listed."

    def candidates(self, pattern: str) -> list[Entry]:
        start = fixed_start(pattern).rpartition("/")[0]
        with self.session() as client:
            # A folder that is not there has no files yet. The connection's own has to be there.
            client.stat(self.root)
            if not (found := self._status(start)) or not stat.S_ISDIR(found.st_mode or 0):
                return []
            return list(self._walk(start, None if "**" in pattern else pattern.count("/") + 1))

    def _status(self, path: str) -> Any:
        with self.session(path) as client, suppress(FileNotFoundError):
            return client.stat(self._whole(path))
        return None

    def _walk(self, folder: str, depth: int | None) -> Iterator[Entry]:
        with self.session(folder) as client:
            listed = client.listdir_attr(self._whole(folder))
        for found in listed:
            name = posixpath.join(folder, found.filename)
            if stat.S_ISDIR(found.st_mode or 0):
                if depth is None or name.count("/") + 1 < depth:
                    yield from self._walk(name, depth)
                continue
            status = found if stat.S_ISREG(found.st_mode or 0) else self._status(name)
            if status and stat.S_ISREG(status.st_mode or stat.S_IFREG):
                yield Entry(name, _version(status), status.st_mtime or 0)

    @contextmanager
    def opened(self, entry: Entry) -> Iterator[Any]:
        with self.session(entry.name) as client, client.open(self._whole(entry.name), "rb") as content:
            yield content

    def download(self, entry: Entry, copy: BinaryIO) -> None:
        with self.session(entry.name) as client:
            size = client.getfo(self._whole(entry.name), copy)
            after = client.stat(self._whole(entry.name))
        if _version(after) != entry.version or size != after.st_size:
            raise Invalid(f"`{entry.name}` changed while it was being read.", "path", hint="Run the job again.")

    def tail(self, entry: Entry, count: int) -> bytes:
        with self.opened(entry) as content:
            content.seek(max(0, content.stat().st_size - count))
            return content.read()

    def check_target(self, path: str) -> None:
        with self.session() as client:
            client.stat(self.root)
        if (found := self._status(path)) and stat.S_ISDIR(found.st_mode or 0):
            raise Invalid(f"`{path}` is a folder.", "path")

    def put(self, file: Path, path: str) -> None:
        folder, target = posixpath.dirname(path), self._whole(path)
        draft = self._whole(posixpath.join(folder, f".jobsite-{uuid.uuid4().hex}"))
        with self.session(path) as client:
            self._make_folder(folder)
            try:
                with file.open("rb") as content:
                    client.putfo(content, draft)
                if before := self._status(path):
                    with suppress(OSError):  # many servers have no modes
                        client.chmod(draft, stat.S_IMODE(before.st_mode or 0o644))
                try:
                    client.posix_rename(draft, target)
                except OSError:
                    self._rename_plainly(draft, path)
            except BaseException:
                with suppress(*_LOST, OSError):
                    client.remove(draft)
                raise

    def _rename_plainly(self, draft: str, path: str) -> None:
        try:
            self._client.rename(draft, self._whole(path))
        except OSError:
            if not self._status(path):
                raise
            message = f"The server does not let `{path}` be replaced in one step, so it was left as it was."
            raise Invalid(
                message, "path", hint="Put the logical time in the file's name, or delete the old file."
            ) from None

    def _make_folder(self, folder: str) -> None:
        if folder and not self._status(folder):
            self._make_folder(posixpath.dirname(folder))
            try:
                self._client.mkdir(self._whole(folder))
            except OSError:
                if not self._status(folder):  # another run may just have made it
                    raise


def _version(status: Any) -> str:
    return f"{status.st_size}-{status.st_mtime}"

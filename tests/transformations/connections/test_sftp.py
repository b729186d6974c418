import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from jobsite.core.faults import Invalid
from tests.servers import HOST, PASSWORD, USER, free_port, running_sftp
from transformations.connections.drivers.probe import driver_for, probe

pytestmark = pytest.mark.long


def tried(sftp, **changes):
    return probe({"settings": sftp.supply | changes})


def fingerprint(key):
    return subprocess.run(["ssh-keygen", "-lf", key], check=True, capture_output=True, text=True).stdout


def test_any_of_the_servers_keys_is_recognised_however_it_is_written(sftp, sftp_server):
    keys = sftp_server[1]
    scanned = f"# a comment\n[{HOST}]:22 {(keys / 'ecdsa.pub').read_text()}"
    for known in (fingerprint(keys / "ed25519"), fingerprint(keys / "user") + fingerprint(keys / "ecdsa"), scanned):
        assert tried(sftp, host_key=known)["ok"]


def test_without_the_right_host_key_it_shows_the_servers_and_does_not_log_in(sftp, sftp_server):
    for known, problem in {"": "has no host key", fingerprint(sftp_server[1] / "user"): "not the known one"}.items():
        verdict = tried(sftp, host_key=known)
        assert not verdict["ok"] and problem in verdict["message"]
        assert fingerprint(sftp_server[1] / "ed25519").split()[1] in verdict["message"]


def test_a_key_with_a_passphrase(sftp, tmp_path):
    (key := tmp_path / "key").touch(0o600)
    key.write_text(sftp.settings["private_key"])
    subprocess.run(["ssh-keygen", "-q", "-p", "-a1", "-N", PASSWORD, "-f", key], check=True, capture_output=True)
    assert tried(sftp, private_key=key.read_text(), password=PASSWORD)["ok"]
    assert "cannot be read" in tried(sftp, private_key=key.read_text(), password="another")["message"]


def test_what_keeps_it_out_is_named(sftp, sftp_server):
    assert "refused the user or the key" in tried(sftp, private_key=(sftp_server[1] / "ecdsa").read_text())["message"]
    assert "refused the user or the password" in tried(sftp, private_key="", password=PASSWORD)["message"]
    assert "Connection refused" in tried(sftp, port=free_port())["message"]
    assert "No such file" in tried(sftp, path=f"{sftp.client}/none")["message"]


def test_a_password_is_sent_only_after_the_host_key_has_matched(sftp_server):
    """OpenSSH checks passwords only against the machine's own users, so this server is the library's."""
    import paramiko

    sent, keys = [], sftp_server[1]

    class Login(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            sent.append((username, password))
            return paramiko.AUTH_SUCCESSFUL

        def check_channel_request(self, kind, channel):
            return paramiko.OPEN_SUCCEEDED

    class Empty(paramiko.SFTPServerInterface):
        def list_folder(self, path):
            return []

    def serve():
        with suppress(OSError):
            while True:
                transport = paramiko.Transport(listener.accept()[0])
                transport.add_server_key(paramiko.PKey.from_path(keys / "ed25519"))
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Empty)
                transport.start_server(threading.Event(), Login())

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        login = {"kind": "sftp", "host": HOST, "port": listener.getsockname()[1], "user": USER, "password": PASSWORD}
        assert not probe({"settings": login | {"host_key": fingerprint(keys / "user")}})["ok"]
        assert sent == []
        assert probe({"settings": login | {"host_key": fingerprint(keys / "ed25519")}})["ok"]
        assert sent == [(USER, PASSWORD)]
        listener.shutdown(socket.SHUT_RDWR)


def test_a_file_that_changes_after_the_listing_is_not_taken(sftp, tmp_path):
    (sftp.client / "a.csv").write_text("n\n1\n")
    server = driver_for(sftp.supply)
    [entry] = server.candidates("*.csv")
    (sftp.client / "a.csv").write_text("n\n1\n2")
    with pytest.raises(Invalid, match="changed while"):
        server.fetch(entry, tmp_path)


@pytest.mark.parametrize(("refused", "may_add"), [("posix-rename", True), ("write", False)])
def test_a_server_that_cannot_replace_or_write_keeps_the_old_file_and_no_draft(sftp, tmp_path, refused, may_add):
    (new := tmp_path / "new").write_text("new")
    (sftp.client / "a.csv").write_text("old")
    with running_sftp("-P", refused) as (settings, _):
        server = driver_for(sftp.supply | settings)
        with pytest.raises(Invalid):
            server.put(new, "a.csv")
        if may_add:
            server.put(new, "b.csv")
    assert sorted(file.read_text() for file in sftp.client.iterdir()) == ["new"] * may_add + ["old"]

import gzip
import zlib
from types import SimpleNamespace

import pyarrow as pa
import pytest

from jobsite.core.faults import Invalid
from tests.servers import HOST, free_port
from transformations.connections.drivers import Unreachable, http

ROWS = b"n\n" + b"".join(b"%d\n" % number for number in range(30))
OK = (200, {}, ROWS)
# Of `ann:sésame/`.
BASIC = "Basic YW5uOnPDqXNhbWUv"


@pytest.fixture
def fetch(tmp_path):
    def fetch(url):
        web = http.WebServer()
        return web.fetch(web.candidates(url)[0], tmp_path).read_bytes()

    return fetch


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=(waits := []).append))
    return waits


def with_login(url):
    return url.replace("//", "//ann:s%C3%A9same%2F@")


@pytest.mark.parametrize(
    ("coding", "packed"),
    [
        ("gzip", gzip.compress(ROWS)),
        ("deflate", zlib.compress(ROWS)),
        ("br", pa.compress(ROWS, "brotli", asbytes=True)),
        ("zstd", pa.compress(ROWS, "zstd", asbytes=True)),
        ("deflate, GZIP", gzip.compress(zlib.compress(ROWS))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_compressed_answer_counts_only_when_it_is_whole(scripted, fetch, coding, packed):
    web = scripted((200, {"Content-Encoding": coding}, packed))
    assert fetch(web.url) == ROWS
    for length in range(len(packed)):
        web.answers = [(200, {"Content-Encoding": coding}, packed[:length])]
        with pytest.raises(Unreachable, match="cut off"):
            fetch(web.url)


def test_every_member_of_a_long_gzip_answer_is_read_and_checked(scripted, fetch):
    packed = gzip.compress(ROWS * 50_000) + gzip.compress(b"last\n")
    web = scripted(*((200, {"Content-Encoding": "gzip"}, body) for body in (packed, packed[:-8] + bytes(8))))
    assert fetch(web.url) == ROWS * 50_000 + b"last\n"
    with pytest.raises(Unreachable, match="damaged"):
        fetch(web.url)


def test_a_login_goes_only_to_its_own_server(scripted, fetch):
    other = scripted(OK)
    own = scripted((302, {"Location": "/moved"}, b""), (307, {"Location": other.url}, b""))
    assert fetch(with_login(own.url)) == ROWS
    assert [each.headers["Authorization"] for each in own.requests + other.requests] == [BASIC, BASIC, None]


def test_no_error_repeats_a_password(scripted, fetch, waits, capsys):
    answers = [(401, {}, b""), (503, {}, b""), (429, {"Retry-After": "9999"}, b""), (302, {"Location": "/"}, b"")]
    urls = [with_login(scripted(answer).url) for answer in answers] + [with_login(f"http://{HOST}:{free_port()}")]
    urls += [f"http://ann:{password}@{HOST}:{free_port()}/a" for password in ("same/x", "same?x", "same#x", "x@same")]
    for url in urls:
        with pytest.raises(Invalid) as refusal:
            fetch(url)
        assert "same" not in f"{refusal.value}{capsys.readouterr()}"


def test_a_proxy_gets_its_login_and_nobody_else_does(scripted, fetch, monkeypatch):
    direct = scripted(OK)
    proxy = scripted((302, {"Location": direct.url}, b""), (407, {}, b""))
    monkeypatch.setenv("http_proxy", with_login(proxy.url))
    monkeypatch.setenv("https_proxy", with_login(proxy.url).removeprefix("http://"))
    monkeypatch.setenv("no_proxy", HOST)
    assert fetch("http://files.invalid/a.csv") == ROWS
    with pytest.raises(Unreachable, match="407") as refusal:
        fetch("https://files.invalid/a.csv")
    assert "same" not in str(refusal.value)
    logins = [(each.command, each.headers["Proxy-Authorization"]) for each in proxy.requests + direct.requests]
    assert (logins[:2], logins[-1]) == ([("GET", BASIC), ("CONNECT", BASIC)], ("GET", None))


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(scripted, fetch, waits):
    asked = ["120", "Fri, 01 Jan 2021 00:00:00 GMT", "7"]
    web = scripted((503, {"Retry-After": "soon"}, b""), *((429, {"Retry-After": each}, b"") for each in asked), OK)
    assert (fetch(web.url), waits) == (ROWS, [0, 120, 0, 7])


@pytest.mark.parametrize(
    ("asked", "waited", "cause"),
    [("400", [400], "asks for 400 s"), ("Fri, 01 Jan 2100 00:00:00 GMT", [], "asks for"), ("1", [1] * 5, "429")],
)
def test_waiting_has_an_end(scripted, fetch, waits, asked, waited, cause):
    with pytest.raises(Unreachable, match=cause):
        fetch(scripted((429, {"Retry-After": asked}, b"")).url)
    assert waits == waited


def test_a_check_while_editing_does_not_wait_long(scripted, waits, tmp_path):
    web, store = scripted((429, {"Retry-After": "30"}, b"")), http.WebServer()
    with pytest.raises(Unreachable, match="asks for 30 s"):
        store.sample(store.candidates(web.url)[0], tmp_path)
    assert (waits, len(web.requests)) == ([], 1)

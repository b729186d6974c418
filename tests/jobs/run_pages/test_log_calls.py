import tracemalloc

import pytest

from jobs.runs import logs

MB = 1024 * 1024


def log_url(attempt):
    return f"/runs/{attempt.run_id}/attempts/{attempt.number}/log"


def text_of(piece):
    return "".join(text for text, _ in piece["lines"] + piece["open_line"])


@pytest.mark.long
def test_a_huge_log_is_shown_searched_and_downloaded_in_flat_memory(printing, viewer, logged_in):
    attempt, client = printing(b"first\n"), logged_in(viewer)
    with attempt.log_path.open("r+b") as log:
        # A hole takes no disk, and reads as one long line.
        log.seek(500 * MB)
        log.write(b"a needle\nthe end\n")
    api_url = f"/api/v1/runs/{attempt.run_id}/log"
    client.get(f"/runs/{attempt.run_id}")
    tracemalloc.start()
    try:
        tail = client.get(log_url(attempt)).json()
        found = client.get(f"{api_url}/search?q=NEEDLE").json()
        download = client.get(f"{api_url}?offset={480 * MB}")
        downloaded = sum(map(len, download.streaming_content))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text_of(tail).endswith("a needle\nthe end\n")
    assert tail["end"] - tail["start"] <= logs.PIECE
    assert [(match["line"], match["text"][-8:]) for match in found["items"]] == [(2, "a needle")]
    assert downloaded > 20 * MB
    assert peak < 10 * MB


def test_nul_and_invalid_bytes_show_as_replacement_characters(printing, viewer, logged_in):
    piece = logged_in(viewer).get(log_url(printing(b"a\0b\xff\xfe\ndone\n"))).json()
    assert text_of(piece) == "a\ufffdb\ufffd\ufffd\ndone\n"


def test_following_the_log_through_the_api_cuts_no_character_in_two(printing, viewer, api):
    attempt, client = printing("5 €".encode()[:-1]), api(viewer)
    first = client.get(f"/runs/{attempt.run_id}/log")
    assert first.getvalue() == b"5 "
    attempt.log_path.write_bytes("5 €".encode())
    assert client.get(f"/runs/{attempt.run_id}/log?offset={first['X-Log-Size']}").getvalue().decode() == "€"


def test_a_search_says_when_there_are_more_matches(printing, viewer, api):
    attempt = printing(b"x (a.b)\nx axb\nx (A.B)\nx (a.b)\n")
    found = api(viewer).get(f"/runs/{attempt.run_id}/log/search?q=(a.b&limit=2").json()
    assert found == {
        "items": [{"line": 1, "offset": 0, "text": "x (a.b)"}, {"line": 3, "offset": 14, "text": "x (A.B)"}],
        "more": True,
    }


@pytest.mark.parametrize("query", ["start=-1", "end=x", f"start={'9' * 30}"])
def test_a_bad_offset_is_refused(printing, viewer, logged_in, query):
    assert logged_in(viewer).get(f"{log_url(printing())}?{query}").status_code == 422


def test_everything_about_a_run_is_gone_once_access_is_removed(printing, viewer, logged_in):
    attempt, client = printing(b"private\n"), logged_in(viewer)
    page = f"/runs/{attempt.run_id}"
    urls = [page, log_url(attempt), f"/api/v1{page}/log", f"/api/v1{page}/log/search?q=p", "/projects/sales/runs"]
    urls += [f"/projects/sales/jobs/load/{tab}" for tab in ("runs", "durations", "backfills")]
    assert {client.get(url).status_code for url in urls} == {200}
    viewer.grants.all().delete()
    assert {client.get(url).status_code for url in urls} == {404}

import pytest

from jobsite.core.faults import Invalid
from tests.transformations.pipelines.documents import stage
from transformations.files import store
from transformations.pipelines.wiring import wire_stages

URL = "/projects/sales/files"


def test_editors_write_and_viewers_download(api, editor, viewer, outsider):
    assert api(editor).put(f"{URL}/raw/é.html", b"<p>").json()["size"] == 3
    reply = api(viewer).get(f"{URL}/raw/é.html")
    assert (reply.getvalue(), reply["Content-Disposition"][:10]) == (b"<p>", "attachment")
    assert api(viewer).put(f"{URL}/a", b"").status_code == api(viewer).delete(f"{URL}/raw/é.html").status_code == 403
    assert api(outsider).get(f"{URL}/raw/é.html").status_code == 404
    assert api(editor).put(f"{URL}/raw", b"x").status_code == 409
    assert api(editor).delete(f"{URL}/raw/é.html").status_code == 204


@pytest.mark.parametrize("path", ["../a", "/a", "a//b", "a\nb", "a" * 256])
def test_bad_paths_are_refused(project, path):
    with pytest.raises(Invalid):
        store.save_file(project, path, [b""], None)


def test_an_oversized_upload_leaves_the_old_version(api, editor, settings):
    settings.MAX_UPLOAD_BYTES = 4
    api(editor).put(f"{URL}/a", b"old")
    assert api(editor).put(f"{URL}/a", b"too long").status_code == 413
    assert api(editor).get(f"{URL}/a").getvalue() == b"old"


def test_a_runs_files_can_be_matched_and_laid_out(project, tmp_path):
    (tmp_path / "out/raw").mkdir(parents=True)
    (tmp_path / "out/raw/a.csv").write_text("a")
    store.commit_files(project, staged := store.stage_folder(tmp_path / "out"))
    store.discard_files(staged)
    store.lay_out(store.matching(project, "**/*.csv"), tmp_path / "in")
    assert (tmp_path / "in/raw/a.csv").read_text() == "a"


def test_the_page_folds_folders_and_searches_inside_them(project, logged_in, editor):
    for path in ("raw/a.csv", "raw/b.csv", "top.csv"):
        store.save_file(project, path, [b"x"], None)
    get = logged_in(editor).get
    assert get(f"{URL}?sort=-total").text.count("?folder=raw/") == 1
    assert "/files/raw/a.csv" in get(f"{URL}?folder=raw").text
    found = get(f"{URL}?q=b.csv").text
    assert "/files/raw/b.csv" in found
    assert "top.csv" not in found


@pytest.mark.parametrize("path", ["10\xa0am.csv", "a\u200db.csv"])
def test_a_stage_can_name_what_can_be_uploaded(project, path):
    store.save_file(project, path, [b""], None)
    found = wire_stages([stage("raw", "read_file", path=path)])
    assert [file.path for file in store.matching(project, found.files_read[0].name)] == [path]


def test_an_upload_can_insist_on_replacing_nothing(api, editor):
    def put(content, **headers):
        return api(editor).put(f"{URL}/a", content, headers=headers).status_code

    assert [put(content, if_none_match="*") for content in (b"old", b"old", b"new")] == [200, 200, 409]
    assert api(editor).get(f"{URL}/a").getvalue() == b"old"
    assert put(b"new") == 200

import pytest

from jobsite.core.access.models import Grant, Role
from transformations.files.store import save_file


@pytest.fixture
def reader(desk):
    def save(name, path, branch="main", params=None, **config):
        stages = [{"name": "raw", "type": "read_file", "config": {"path": path, **config}}]
        return desk.save(name, branch, type="spark", code=None, stages=stages, params=params or {}, draft=True)

    return save


def readers(client, *paths):
    found = client.post("/projects/sales/file-readers", {"paths": paths}).json()["items"]
    return {file["path"]: [f"{each['job']}@{each['branch']}" for each in file["readers"]] for file in found}


def test_a_files_readers_are_found_by_path_pattern_folder_and_macro(project, api, editor, reader):
    expected = {
        "in/é.csv": ["exact@main", "folder@main", "glob@main"],
        "in/old/a.csv": ["folder@main", "moved@fix"],
        "north/2020/03/4 03.csv": ["dated@main"],
        "south/2020/03/4 03.csv": [],
        "days/2020-01-02/a.csv": ["daily@main"],
        "days/notes/a.csv": [],
    }
    for path in expected:
        save_file(project, path, [b""], None)
    reader("exact", "in/e\u0301.csv")
    reader("folder", "in/")
    reader("glob", "in/*.csv")
    reader("dated", "${region}/${logical_time(yyyy/MM/d MM)}.csv", params={"region": "north"})
    reader("daily", "days/${logical_date}")
    reader("broken", "${unknown}/*")
    reader("remote", "in/*.csv", connection="share")
    reader("moved", "in/*.csv")
    reader("moved", "elsewhere.csv")
    reader("moved", "in/old/a.csv", "fix")
    assert readers(api(editor), *expected, "in/new.csv") == expected
    assert list(readers(api(editor), "in/e\u0301.csv")) == ["in/e\u0301.csv"]


def test_a_guest_learns_of_no_file_and_no_job(project, api, outsider, reader):
    save_file(project, "a.csv", [b""], None)
    Grant.objects.create(resource=reader("load", "a.csv"), user=outsider, role=Role.EDITOR)
    assert readers(api(outsider), "a.csv") == {}
    assert api(outsider).post("/projects/sales/file-readers", {"paths": ["a\0"]}).status_code == 422

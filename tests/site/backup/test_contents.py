from jobs.execution.workspace import Workspace
from jobsite.site.backup.contents import Contents


def test_of_a_workspace_only_the_mark_of_an_append_outside_is_kept(db, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    Workspace.named("appended").create().append_marker.touch()
    (Workspace.named("other").create().scratch / "spilled").touch()
    (tmp_path / "site_id").touch()
    contents = Contents()
    assert [tmp_path / marker for marker in contents.append_markers] == [Workspace.named("appended").append_marker]
    assert [path for path, _ in contents.walk()] == ["site_id"]

from jobs.workspaces.folders import Workspace
from jobsite.site.backup.contents import Contents, named_files
from jobsite.site.system.data_folder import check_data_folder


def test_of_a_workspace_only_the_mark_of_an_append_outside_is_kept(db, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    Workspace.named("appended").create().append_marker.touch()
    (Workspace.named("other").create().scratch / "spilled").touch()
    (tmp_path / "site_id").touch()
    contents = Contents()
    assert [tmp_path / marker for marker in contents.append_markers] == [Workspace.named("appended").append_marker]
    assert [path for path, _ in contents.walk()] == ["site_id"]


def test_a_site_with_no_data_still_needs_the_mark_of_its_folder(db, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    assert list(named_files()) == []
    check_data_folder()
    assert list(named_files()) == [str(tmp_path / "site_id")]

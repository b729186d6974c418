from jobs.execution.room import Room
from jobs.runs.outcome import Outcome
from jobs.workspaces.folders import Workspace
from jobsite.core import disk


def test_giving_space_back_keeps_the_mark_of_an_append_outside(monkeypatch, tmp_path):
    monkeypatch.setattr(disk, "tightest", lambda: disk.Space(tmp_path, free=0, total=2**40))
    workspace = Workspace(tmp_path / "work").create()
    workspace.append_marker.touch()
    (workspace.scratch / "spilled").touch()
    Room(workspace, tmp_path / "log").settle(Outcome(appended_outside=True))
    assert list(workspace.scratch.iterdir()) == [workspace.append_marker]

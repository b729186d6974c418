from queue import Queue

from jobs.execution import progress
from jobs.execution.progress import Progress


def test_only_a_long_step_is_told_of_and_then_every_ten_seconds():
    lines, now = [], 0
    told = Progress(lines.append, lambda: now)
    with told.step("Quick"):
        now = 1
        told.report()
    with told.step("Storing"):
        for now in range(2, 15):
            told.report()
            told.reach(f"{now} files")
    with told.step("Saving", is_last=True):
        now = 20
        told.report()
    now = 99
    told.report()
    assert lines == [
        "Storing: 2 files after 2 s.",
        "Storing: 12 files after 12 s.",
        "Storing: done in 13 s.",
        "Saving: under way after 6 s.",
    ]


def test_a_step_that_is_stuck_is_told_of_too(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    with Progress((lines := Queue()).put) as told, told.step("Syncing"):
        assert lines.get(timeout=60).startswith("Syncing: under way after")

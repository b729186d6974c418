import pytest

from tests.jobs.real.test_connections import stage, upload

STAGES = [
    stage("raw", "read_file", path="a.csv"),
    stage("recent", "filter", "raw", condition="day >= '2027-02-01'"),
    stage("out", "write_dataset", "recent", dataset="out"),
]


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_version_keeps_the_types_that_its_check_found_through_a_change_of_settings(live, is_applied):
    upload(live, "a.csv", "day\n31.01.2027\n")
    if is_applied:
        live.call("POST", "/apply", {"jobs": {"sift": {"type": "spark", "stages": STAGES}}})
    else:
        live.save("sift", type="spark", stages=STAGES)
    upload(live, "a.csv", "day\nunknown\n")
    live.save("sift", type="spark", stages=STAGES, description="Only this has changed.")
    assert "`day` was `date` when the job was saved" in live.run("sift")["error"]

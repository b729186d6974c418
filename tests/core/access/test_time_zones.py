from datetime import UTC, datetime

import pytest

from jobs.runs.models import Run
from jobsite.core.access.models import Project


@pytest.fixture
def in_tokyo(api, logged_in, site_admin, project):
    Project.objects.update(created_at=datetime(2027, 1, 1, 20, 30, tzinfo=UTC))
    api(site_admin).put("/me", api(site_admin).get("/me").json() | {"time_zone": "Asia/Tokyo"})
    return logged_in(site_admin)


@pytest.mark.parametrize("path", ["/", "/admin/access/project/"])
def test_pages_show_times_in_the_users_zone_and_name_it(in_tokyo, path):
    assert "2027-01-02 05:30:00 JST" in in_tokyo.get(path).text


def test_other_users_and_the_api_stay_in_utc(in_tokyo, logged_in, owner):
    in_tokyo.get("/")
    assert "2027-01-01 20:30:00 UTC" in logged_in(owner).get("/").text
    assert in_tokyo.get("/api/v1/projects/sales").json()["created_at"] == "2027-01-01T20:30:00.000000Z"


def test_a_field_that_says_utc_is_read_as_utc(in_tokyo, desk):
    desk.save("load")
    typed = {"mode": "production", "branch": "main", "logical_time": "2027-01-01T00:00"}
    in_tokyo.post("/projects/sales/jobs/load/run", typed)
    assert Run.objects.get().logical_time == datetime(2027, 1, 1, tzinfo=UTC)


def test_an_unknown_zone_is_refused_with_the_nearest(api, owner):
    assert "Asia/Tokyo" in api(owner).put("/me", {"time_zone": "Asia/Tokio"}).json()["errors"][0]["message"]

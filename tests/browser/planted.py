"""The project of tests/site/furnished.py on a real site, after a build."""

from contextlib import contextmanager

from tests.site.furnished import MARKUP, closed_address, documents


@contextmanager
def planted_project(site, name):
    """Gives the ids of a code job's run and of the build."""

    def call(method, path, **body):
        return site.api.request(method, f"/projects/{name}{path}", **body).raise_for_status().json()

    with closed_address() as address:
        for path, document in documents(address).items():
            # An alert would be tried again after the port has gone.
            call("PUT", path, json={key: value for key, value in document.items() if key != "alerts"})
        stages = [{"name": "pick", "type": "filter", "config": {"condition": MARKUP}}]
        call("PUT", "/jobs/drawn", json={"type": "spark", "draft": True, "stages": stages, "description": MARKUP})
        call("PUT", "/files/<img data-planted src=planted>.html", content=MARKUP)
        call("POST", "/logstores/raw-events/events", json=[{MARKUP: MARKUP}])
        build = call("POST", "/schedules/nightly/runs")["build_id"]
        site.wait_for(lambda: site.api.get(f"/builds/{build}").json()["status"] == "succeeded")
        yield call("GET", "/jobs/make-orders/runs")["items"][0]["id"], build
        call("POST", "/transformations/tidy-events/stop")

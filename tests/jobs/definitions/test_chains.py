from jobs.definitions.models import Job
from jobs.runs.new_runs import run_again
from jobsite.core.access.models import Grant, Role
from jobsite.core.access.resources import load


def test_a_triggered_run_and_its_repeat_are_for_the_day_of_their_cause(desk):
    first = desk.save("first", schedule={"cron": "@daily", "timezone": "Europe/Berlin"})
    second = desk.save("second", trigger_by={"success": ["first"]}, active=True)
    desk.work(desk.start(first, logical_time="2026-03-29T22:00Z"))
    triggered = desk.work(second.runs.get())
    repeated = run_again(desk.user, load(Job, desk.user, "sales", "second"), triggered)
    assert {str(run.logical_date) for run in (triggered, repeated)} == {"2026-03-30"}


def test_the_form_offers_the_other_projects_jobs_that_the_user_sees(api, logged_in, editor, site_admin):
    api(site_admin).put("/projects/ops", {})
    for name in ("shared", "hidden"):
        api(site_admin).put(f"/projects/ops/jobs/{name}", {"type": "script", "code": "true"})
    Grant.objects.create(resource=Job.objects.get(name="shared"), user=editor, role=Role.VIEWER)
    page = logged_in(editor).get("/projects/sales/jobs/_new").text
    assert ('value="ops/shared"' in page, "ops/hidden" in page) == (True, False)

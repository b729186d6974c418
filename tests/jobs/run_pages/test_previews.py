"""A development run's rows are shown only to those who may see the data."""

import pytest

from jobs.definitions import versions
from jobsite.core.access.models import Grant, Project, Resource, Role
from transformations.datasets.models import Dataset

STAGES = [
    {"name": "source", "type": "read_dataset", "config": {"dataset": "people/salaries"}},
    {"name": "sink", "type": "write_dataset", "inputs": ["source"], "config": {"dataset": "totals"}},
]


@pytest.fixture(autouse=True)
def salaries(owner, monkeypatch):
    monkeypatch.setattr(versions, "check_workflow", lambda *_, **__: None)
    Dataset.objects.create(project=Project.objects.create(name="people"), name="salaries")
    share(owner, "salaries")


def share(user, name):
    Grant.objects.create(resource=Resource.objects.get(name=name), user=user, role=Role.VIEWER)


@pytest.fixture
def previewed(desk, api, logged_in):
    """Ends a development run with those previews. Gives a function that says which of them reach a user."""

    def end(job, names, **asked):
        run, columns = desk.start(job, mode="development", **asked), [{"name": "cell", "type": "string"}]
        previews = {name: {"columns": columns, "count": 1, "rows": [{"cell": f"row-of-{name}"}]} for name in names}
        desk.end(desk.claim(run), report={"previews": previews})

        def seen_by(user):
            pages = [logged_in(user).get(f"/runs/{run.pk}{part}") for part in ("", "/pipeline")]
            call = api(user).get(f"/runs/{run.pk}")
            assert {reply.status_code for reply in (*pages, call)} == {200}
            seen = [name for name in names if f"row-of-{name}" in call.text]
            assert seen == [name for name in names if any(f"row-of-{name}" in page.text for page in pages)]
            assert ("not shared with you" in pages[0].text) == (seen != names)
            return seen

        return seen_by

    return end


def test_someone_given_only_a_job_sees_the_rows_of_just_the_outputs_shared_with_them(desk, previewed, outsider, viewer):
    seen_by = previewed(desk.save("load", outputs=["open", "closed"]), ["open", "closed"])
    share(outsider, "load")
    assert (seen_by(outsider), seen_by(viewer)) == ([], ["open", "closed"])
    share(outsider, "open")
    assert seen_by(outsider) == ["open"]


def test_a_member_sees_no_rows_of_an_input_from_another_project(desk, previewed, viewer):
    seen_by = previewed(desk.save("load", type="spark", code=None, stages=STAGES), ["source", "sink"])
    assert seen_by(viewer) == ["sink"]
    share(viewer, "salaries")
    assert seen_by(viewer) == ["source", "sink"]


def test_unsaved_work_shows_a_colleague_nothing_of_what_only_its_author_may_read(desk, previewed, owner, viewer):
    workflow = {"type": "python", "code": "pass", "inputs": ["people/salaries"], "outputs": ["not-there-yet"]}
    seen_by = previewed(desk.save("load"), ["not-there-yet"], workflow=workflow)
    assert (seen_by(owner), seen_by(viewer)) == (["not-there-yet"], [])

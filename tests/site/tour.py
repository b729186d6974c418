"""Every API call that changes something, once, in an order that works. Each says which audit entries it leaves."""

from dataclasses import dataclass, field

from django.utils import timezone

from jobs.definitions.models import Job
from jobs.runs import children
from jobs.runs.models import Position, State
from jobsite.core.access.models import Resource, User
from jobsite.core.accounts.invitations import InvitationDocument, invite
from jobsite.core.audit.models import Entry
from schedules.builds.advance import advance_builds
from tests.cast import Api
from tests.schedules.conftest import staged
from transformations.datasets.commits import commit_output
from transformations.datasets.models import Dataset

# Every secret value of the tour holds this word.
PLANTED = "hunter2planted"
P = "/projects/{project}"
JOB, SCHEDULE, STREAM = f"{P}/jobs/{{name}}", f"{P}/schedules/{{name}}", f"{P}/transformations/{{name}}"
CODE = {"type": "python", "code": "pass", "outputs": [{"dataset": "orders", "mode": "partition"}]}
BUILD = {"type": "full", "targets": ["orders"]}
DATABASE = {"host": "127.0.0.1", "database": "shop", "user": "loader", "password": PLANTED}


@dataclass
class Tour:
    admin: User
    called: set = field(default_factory=set)

    def __post_init__(self):
        self.admin.set_password(f"{PLANTED}-admin")
        self.admin.save()
        self.api, self.secrets = Api(self.admin), [PLANTED]

    def call(self, method, path, leaves, body=None, /, **values):
        """`leaves` is each entry's action and kind, oldest first."""
        earlier = Entry.objects.count()
        reply = self.api.call(method, path.format(project="sales", **values), body)
        assert reply.status_code in (200, 202, 204), (method, path, reply.content)
        new = Entry.objects.order_by("pk")[earlier:]
        assert ", ".join(f"{entry.action} {entry.kind}" for entry in new) == leaves, (method, path)
        assert {(entry.username, entry.token) for entry in new if entry.via != "invitation"} <= {
            ("site-admin", "tests")
        }
        self.called.add((method, path))
        return reply.json() if reply.content else None

    def put(self, path, kind, body, **values):
        """The second time changes nothing."""
        self.call("PUT", path, f"created {kind}", body, **values)
        return self.call("PUT", path, "", body, **values)

    def build_up(self):
        self._people()
        self._settings()
        self._data()
        self._jobs()
        self._schedules()
        self._apply()

    def _people(self):
        call = self.call
        self.rid = self.put(P, "project", {})["rid"]
        self.put("/users/{username}", "user", {"password": PLANTED}, username="analyst")
        self.put("/users/{username}", "user", {"service": True}, username="robot")
        self.put("/groups/{name}", "group", {"members": ["analyst"]}, name="team")
        for leaves in ("granted project", ""):
            call("PUT", f"{P}/members/{{username}}", leaves, {"role": "viewer"}, username="analyst")
        role = {"role": "editor"}
        call("PUT", "/grants/{rid}/{username}", "granted project", role, rid=self.rid, username="robot")
        call("PUT", "/grants/{rid}/groups/{group}", "granted project", role, rid=self.rid, group="team")
        call("PUT", "/me", "changed user", {"time_zone": "Europe/Paris"})
        call("PUT", "/me/password", "changed user", {"current_password": f"{PLANTED}-admin", "password": PLANTED})
        link = call("POST", "/users/{username}/reset-link", "reset_link_issued user", username="analyst")["link"]
        self.token = call("POST", "/tokens", "created apitoken", {"name": "own"})
        self.other_token = call(
            "POST", "/users/{username}/tokens", "created apitoken", {"name": "CI"}, username="robot"
        )
        offer = {"email": "new@example.org", "rid": self.rid, "role": "viewer"}
        self.invitation = call("POST", "/invitations", "invited project", offer)
        key = invite(self.admin, InvitationDocument(email="other@example.org")).link.rpartition("/")[2]
        call("POST", "/invitations/accept", "joined invitation", {"token": key})
        self.secrets += [self.token["token"], *(url.rpartition("/")[2] for url in (link, self.invitation["link"]))]

    def _settings(self):
        pool = {"projects": ["sales"], "spark_settings": {"spark.ssl.keyPassword": PLANTED}}
        self.put("/node-pools/{name}", "nodepool", pool, name="big")
        self.put(f"{P}/secrets/{{name}}", "secret", {"value": PLANTED, "development_value": PLANTED}, name="KEY")
        hook = {"kind": "webhook", "url": f"http://127.0.0.1/{PLANTED}", "signing_secret": PLANTED}
        self.put(f"{P}/channels/{{name}}", "channel", hook, name="ops")
        self.call("POST", f"{P}/channels/{{name}}/test", "tested channel", name="ops")
        database = {"kind": "postgresql", "settings": DATABASE, "development_settings": DATABASE}
        self.put(f"{P}/connections/{{name}}", "connection", database, name="shop")

    def _data(self):
        for leaves in ("uploaded projectfile", ""):
            self.call("PUT", f"{P}/files/{{path}}", leaves, b"a\n1\n", path="raw/a.csv")
        self.put(
            f"{P}/datasets/{{name}}", "dataset", {"checks": [{"name": "some", "row_count_change": 900}]}, name="orders"
        )
        self.call("POST", f"{P}/datasets/{{name}}/checks", "tested dataset", name="orders")
        rows = staged(Dataset.objects.get(name="orders"))
        commit_output(rows, branch="main", mode="snapshot", partition_key="", started_at=timezone.now())
        self.call("POST", f"{P}/datasets/{{name}}/rollback", "rolled_back dataset", {"transaction": 1}, name="orders")
        self.put(f"{P}/queries/{{name}}", "savedquery", {"query": "select 1"}, name="one")
        for name in ("raw", "clean"):
            self.put(f"{P}/logstores/{{name}}", "logstore", {}, name=name)
        rule = {"source": "raw", "rule": "*", "destinations": [{"name": "main", "logstore": "clean"}]}
        self.put(STREAM, "stream", rule, name="copy")
        for verb, action in {"stop": "stopped", "start": "started", "restart": "restarted", "rerun": "rerun"}.items():
            self.call("POST", f"{STREAM}/{verb}", f"{action} stream", name="copy")
        self.call("POST", f"{STREAM}/failed/resend", "retried stream", name="copy")
        self.call("DELETE", f"{STREAM}/failed", "changed stream", name="copy")

    def _jobs(self):
        def call(method, path, leaves, body=None, **values):
            return self.call(method, JOB + path, leaves and f"{leaves} job", body, name="load", **values)

        self.put(JOB, "job", CODE | {"schedule": {"cron": "@daily"}, "secrets": ["KEY"]}, name="load")
        call("PUT", "", "changed", CODE | {"schedule": {"cron": "@daily"}, "code": "print(1)"})
        call("POST", "/versions/{number}/restore", "restored", number=1)
        call("POST", "/clone", "created", {"name": "twin"})
        self.call("PUT", f"{JOB}/branches/{{branch}}", "changed job", name="load", branch="next")
        assert self.api.put("/projects/sales/jobs/load?branch=next", CODE).status_code == 200
        call("POST", "/branches/{branch}/promote", "promoted", branch="next")
        call("DELETE", "/branches/{branch}", "changed", branch="next")
        for verb in ("activate", "deactivate"):
            call("POST", f"/{verb}", f"{verb}d")
            call("POST", f"/{verb}", "")
        Position.objects.create(job_id=Resource.objects.get(name="load").pk, branch="main")
        call("DELETE", "/position", "position_reset")
        call("DELETE", "/position", "")
        self._flows()
        run = call("POST", "/runs", "started", {})
        for leaves in ("cancelled job", ""):
            self.call("POST", "/runs/{run_id}/cancel", leaves, run_id=run["id"])
        again = self.call("POST", "/runs/{run_id}/rerun", "started job", run_id=run["id"])
        self.call("POST", "/runs/{run_id}/cancel", "cancelled job", run_id=again["id"])
        more = self.call("POST", "/projects/{project}/runs/rerun", "started job", {"runs": [again["id"]]})
        for leaves in ("cancelled job", ""):
            self.call("POST", "/projects/{project}/runs/cancel", leaves, {"runs": more["started"]})
        backfill = call("POST", "/backfills", "backfilled", {"start": "2024-01-01", "end": "2024-01-02"})
        for leaves in ("cancelled job", ""):
            self.call("POST", "/backfills/{backfill_id}/cancel", leaves, backfill_id=backfill["id"])

    def _flows(self):
        def start():
            return self.call("POST", f"{JOB}/runs", "started job", {}, name="wide")["id"]

        flow = {"outputs": [], "for_each": {"items": [1]}, "wait_for": {"approval": "owner"}}
        self.put(JOB, "job", CODE | flow, name="wide")
        self.call("POST", "/runs/{run_id}/reject", "rejected job", run_id=start())
        self.call("POST", "/runs/{run_id}/approve", "approved job", run_id=(parent := start()))
        children.advance(parent)
        self.call("POST", "/runs/{run_id}/cancel", "cancelled job", run_id=parent)
        children.advance(parent)
        retry = self.call("POST", "/runs/{run_id}/retry", "started job", run_id=parent)
        self.call("POST", "/runs/{run_id}/cancel", "cancelled job", run_id=retry["id"])
        State.objects.create(job=Job.objects.get(name="wide"), branch="main", value={"page": 2})
        Job.objects.filter(name="wide").update(keeps_state=True)
        for leaves in ("state_reset job", ""):
            self.call("DELETE", f"{JOB}/state", leaves, name="wide")

    def _schedules(self):
        call = self.call
        call("POST", f"{P}/schedules", "created schedule", {"display_name": "Daily", "build": BUILD})
        for leaves in ("changed schedule", ""):
            call("PUT", SCHEDULE, leaves, {"build": BUILD, "trigger": {"file_arrived": "raw/*"}}, name="daily")
        call("POST", f"{SCHEDULE}/versions/{{number}}/restore", "restored schedule", name="daily", number=1)
        for verb in ("pause", "resume"):
            call("POST", f"{SCHEDULE}/{verb}", f"{verb}d schedule", name="daily")
            call("POST", f"{SCHEDULE}/{verb}", "", name="daily")
        fired = call("POST", f"{SCHEDULE}/runs", "started schedule", name="daily")
        call("POST", "/builds/{build_id}/cancel", "cancelled schedule", build_id=fired["build_id"])
        build = call("POST", f"{P}/builds", "built project", {"build": BUILD})
        for verb, leaves in (("cancel", "cancelled"), ("retry", "retried"), ("cancel", "cancelled")):
            call("POST", f"/builds/{{build_id}}/{verb}", f"{leaves} project", build_id=build["id"])
        advance_builds(timezone.now())

    def _apply(self):
        body = {"jobs": {"twin": {"type": "python", "code": "pass"}}}
        assert self.api.post("/projects/sales/apply?dry_run=true", body).status_code == 200
        for leaves in ("changed job", ""):
            self.call("POST", f"{P}/apply", leaves, body)

    def tear_down(self):
        def delete(path, leaves, /, **values):
            self.call("DELETE", path, leaves, **values)

        for plural, kind, *names in (
            ("schedules", "schedule", "daily"),
            ("jobs", "job", "twin", "load", "wide"),
            ("transformations", "stream", "copy"),
            ("logstores", "logstore", "raw", "clean"),
            ("datasets", "dataset", "orders"),
            ("queries", "savedquery", "one"),
            ("connections", "connection", "shop"),
            ("channels", "channel", "ops"),
            ("secrets", "secret", "KEY"),
        ):
            for name in names:
                delete(f"{P}/{plural}/{{name}}", f"deleted {kind}", name=name)
        delete(f"{P}/files/{{path}}", "deleted projectfile", path="raw/a.csv")
        delete("/node-pools/{name}", "deleted nodepool", name="big")
        delete("/invitations/{invitation_id}", "revoked project", invitation_id=self.invitation["id"])
        delete("/tokens/{token_id}", "revoked apitoken", token_id=self.token["id"])
        delete(
            "/users/{username}/tokens/{token_id}", "revoked apitoken", username="robot", token_id=self.other_token["id"]
        )
        delete("/grants/{rid}/groups/{group}", "revoked project", rid=self.rid, group="team")
        delete("/grants/{rid}/{username}", "revoked project", rid=self.rid, username="robot")
        delete(f"{P}/members/{{username}}", "revoked project", username="analyst")
        delete("/groups/{name}", "deleted group", name="team")
        delete("/users/{username}", "deleted user", username="analyst")
        delete(P, "deleted project")

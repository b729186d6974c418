"""Today's code opens the homes that earlier versions stored, whole. Never remake that of a released version."""

import hmac
import json
import os
import re
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from psycopg import sql

from tests.receivers import WebhookReceiver
from tests.site.backup.homes import connect, database_of, refusal, start_on_hold, succeed, unstarted_site
from tests.site.stored_homes.answers import answer, differences, is_audit
from tests.site.stored_homes.furnishing import PASSWORD, PROJECT, SECRET, post_events, project_on

HOMES = sorted(Path(__file__).parent.glob("*/home.tar.xz"))
# What an upgrade is meant to change in the answers, as substitutions in their JSON.
UPGRADED = {
    "0.1.0": {
        # The old defaults are spelled out, in the histories and in the export.
        r'@@ -0,0 \+1,(20|8) @@(?=[^"]*only_new)': lambda found: f"@@ -0,0 +1,{int(found[1]) + 1} @@",
        r"(\\n\+ +)only_new: true": r"\g<0>\1when_changed: start_over",
        r"(\\n +)path: incoming/\*.csv": r"\g<0>\1when_changed: start_over",
        r"(\\n +)code: echo Out of stock": r"\1interpreter: bash\g<0>",
        r"(\\n +)user: loader": r"\g<0>\1tls: prefer",
        r'The node pool `default` has no worker[^"]*': "This copy of the site is on hold, and starts no run.",
        # Each partition is judged by its own run, and not all by the last one.
        r'"out_of_date", "why": "output_changed", "reason": "`daily`[^"]*': '"unknown", "why": "impure", "reason": "'
        "It may depend on more than its input datasets, so it is never fresh.",
    }
}
# Events' times are also inside their files, so they stay, and Logstores are told to keep them longer instead.
_TIMES = """
    SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
    WHERE table_schema = 'public' AND data_type = 'timestamp with time zone'
    AND table_name NOT IN ('logstores_segment', 'logstores_shard') GROUP BY 1
"""


def _make_young(site):
    """Move every stored time by the home's age, so that nothing has expired or fallen due, whatever the year."""
    with database_of(site) as database:
        age = database.execute("SELECT now() - max(taken_at) FROM backup_backup").fetchone()[0]
        age = timedelta(seconds=int(age.total_seconds()))
        # Without triggers, which keep the audit log from change.
        database.execute("SET session_replication_role = replica")
        for table, columns in database.execute(_TIMES).fetchall():
            moves = sql.SQL(", ").join(sql.SQL("{0} = {0} + %(age)s").format(sql.Identifier(each)) for each in columns)
            database.execute(sql.SQL("UPDATE {} SET {}").format(sql.Identifier(table), moves), {"age": age})
    for path in (site.home / "data").rglob("*"):
        os.utime(path)
    return age


def _logs_in(site, username, password):
    with httpx.Client(base_url=site.url, trust_env=False) as browser:
        form = {"csrfmiddlewaretoken": browser.get("/login").cookies["jobsite_csrf"]}
        return browser.post("/login", data=form | {"username": username, "password": password}).is_redirect


def _go_on_with_the_workflow(project):
    [waiting] = project.runs("deliver")
    project.site.api.post(f"/runs/{waiting['id']}/approve", json={}).raise_for_status()
    assert project.site.wait_for_run(waiting["id"])["status"] == "succeeded"
    project.succeed("changes")
    present = {(row["id"], row["step"]) for row in project.rows("customers") if row["valid_to"] is None}
    assert present == {(1, 3), (2, 1), (4, 3)}


def test_there_is_a_stored_home():
    assert HOMES


@pytest.mark.long
@pytest.mark.parametrize("home", HOMES, ids=lambda home: home.parent.name)
def test_a_stored_home_answers_as_it_did_and_its_work_goes_on(home):
    expected = json.loads(home.with_name("expected.json").read_text())
    with unstarted_site(slots=2) as site, WebhookReceiver() as hook:
        succeed(site, "restore", home, "--hold")
        if home == HOMES[0]:
            for command in ("token admin", "manage retention --dry-run"):
                assert "Start the site once" in refusal(site, *command.split())
        age = _make_young(site)
        site.token = expected["tokens"]["admin"]
        start_on_hold(site)
        project = project_on(site)

        answers = {path: answer(site, path) for path in sorted(expected["answers"], key=is_audit, reverse=True)}
        recorded = json.dumps(expected["answers"])
        for before, after in UPGRADED.get(home.parent.name, {}).items():
            recorded, count = re.subn(before, after, recorded)
            assert count, before
        assert list(differences(json.loads(recorded), answers, age)) == []
        days = project.call("GET", "/datasets/daily/partitions")["items"]
        assert [(day["key"], day["state"]) for day in days] == [("2024-01-01", "fresh"), ("2024-01-02", "fresh")]
        assert _logs_in(site, "analyst", PASSWORD)
        robot = {"Authorization": f"Bearer {expected['tokens']['robot']}"}
        seen = site.api.get(f"{PROJECT}/datasets", headers=robot).json()["items"]
        assert [dataset["name"] for dataset in seen] == ["history"]

        project.call("PUT", "/channels/ops", {"kind": "webhook", "url": hook.url})
        with connect(site) as database:
            database.execute("UPDATE logstores_logstore SET retention_days = retention_days + %s", [age.days])
        site.stop()
        (site.home / "on_hold").unlink()
        site.start()

        assert site.wait_for_run(expected["queued_run"])["status"] == "succeeded"
        assert f"{SECRET[::-1]}|{SECRET[::-1]}" in project.log(expected["queued_run"])
        (call,) = hook.wait_for(1)
        signed = f"{call.headers['Jobsite-Timestamp']}.".encode() + call.body
        assert call.headers["Jobsite-Signature"] == f"sha256={hmac.digest(SECRET.encode(), signed, 'sha256').hex()}"

        site.wait_for(lambda: {build["status"] for build in project.call("GET", "/builds")["items"]} == {"succeeded"})
        assert [row["city"] for row in project.rows("large")] == ["Köln", "Oslo"]
        before = len(project.rows("history"))
        project.succeed("load")
        assert f"Rows: {before + 1}" in project.log(project.succeed("count")["id"])
        assert "Out of stock" in project.log(project.run("break")["id"])

        # A job of that time may take the signs off amounts itself, so they stay text for it, also when saved again.
        site.api.put(f"{PROJECT}/files/prices.csv", content="amount,share\n5,7%\n").raise_for_status()
        sift = project.call("GET", "/jobs/sift")
        sift["stages"][0]["config"]["path"] = "prices.csv"
        check = {"stages": sift["stages"][:1], "job": "sift"}
        for job, type in (("sift", "string"), (None, "decimal(18,2)")):
            found = project.call("POST", "/pipelines/validate", check | {"job": job})["schemas"]["raw"]
            assert found[1] == {"name": "share", "type": type if home.parent.name == "0.1.0" else "decimal(18,2)"}

        if home.parent.name != "0.1.0":
            _go_on_with_the_workflow(project)

        post_events(site, [5])
        site.wait_for(lambda: project.call("GET", "/logstores/clean/events")["count"] >= 6)
        assert [event["number"] for event in project.call("GET", "/logstores/clean/events")["items"]] == list("012345")
        assert "Traceback" not in site.output


@pytest.mark.long
@pytest.mark.parametrize("home", HOMES, ids=lambda home: home.parent.name)
def test_a_stored_home_can_be_backed_up_before_it_is_migrated(home):
    with unstarted_site() as site:
        succeed(site, "restore", home)
        assert "Backed up" in succeed(site, "backup", site.folder / "again.tar").stderr

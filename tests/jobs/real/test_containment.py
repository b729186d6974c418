"""What a job on a real site can and cannot get at."""

import json
from urllib.parse import quote

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from jobsite.core.launcher import can_confine
from tests.chromium import log_in
from tests.jobs_on_site import LiveProject
from tests.receivers import WebhookReceiver

SECRET = "p@ss/w0rd-91"
confined = pytest.mark.skipif(not can_confine(), reason="This kernel cannot confine a process.")


@pytest.mark.essential
@confined
def test_a_job_reads_neither_the_sites_keys_nor_other_data_nor_the_workers_environment(live, site):
    live.save("other", "open('note', 'w').write('private'); print('private')")
    live.succeed("other")
    data, slot = site.home / "data", site.processes()["slot 1"]
    log = next(path for path in data.glob("logs/*/*.log") if path.stat().st_size)
    paths = [site.home / "secret_key", site.home / "database_url", log]
    assert all(path.read_bytes() for path in paths)
    code = """
        import os

        def main(ctx):
            for path in ctx.params["paths"]:
                try:
                    os.listdir(path) if os.path.isdir(path) else open(path).read()
                    print("read", path)
                except OSError:
                    print("refused")
    """
    tried = [*map(str, paths), str(data / "logs"), f"/proc/{slot}/environ"]
    live.save("probe", code, params={"paths": tried})
    assert live.log(live.succeed("probe")["id"]).splitlines() == ["refused"] * len(tried)


@pytest.mark.essential
@confined
def test_a_job_cannot_open_the_sites_database(live, site):
    address = conninfo_to_dict((site.home / "database_url").read_text().strip())
    psycopg.connect(**address).close()
    del address["password"]
    live.save("probe", "import psycopg\ndef main(ctx): psycopg.connect(**ctx.params)", params=address)
    assert "OperationalError" in live.run("probe")["error"]


@pytest.mark.essential
def test_a_job_gets_a_clean_environment_with_only_the_secrets_that_it_names(live, site):
    for name in ("NAMED", "OTHER"):
        live.call("PUT", f"/secrets/{name}", {"value": f"the value of {name}"})
    live.save("names", "import json, os; print(json.dumps(list(os.environ)))", secrets=["NAMED"])
    names = set(json.loads(live.log(live.succeed("names")["id"])))
    assert "NAMED" in names
    assert not names & {"OTHER", "JOBSITE_HOME", "JOBSITE_ADMIN_PASSWORD", "DJANGO_SETTINGS_MODULE", "DATABASE_URL"}


def test_a_development_run_never_gets_the_production_value_by_default(live):
    live.call("PUT", "/secrets/TOKEN", {"value": "for production"})
    live.save("length", "import os; print(len(os.environ['TOKEN']))", secrets=["TOKEN"])
    assert "no development value" in live.run("length", mode="development")["error"]
    live.call("PUT", "/secrets/TOKEN", {"development_value": "test"})
    hows = ({"mode": "development"}, {"branch": "fix"}, {})
    assert [live.log(live.succeed("length", **how)["id"]) for how in hows] == ["4\n", "4\n", "14\n"]


def test_a_development_runs_preview_does_not_show_a_secret(live):
    live.call("PUT", "/secrets/TOKEN", {"value": SECRET, "same_in_development": True})
    code = """
        import pandas as pd

        def main(ctx):
            pd.DataFrame({"url": ["x?" + ctx.secrets["TOKEN"]]}).to_parquet(ctx.outputs["out"] / "part.parquet")
    """
    live.save("leak", code, secrets=["TOKEN"], outputs=["out"])
    [row] = live.succeed("leak", mode="development")["attempts"][0]["report"]["previews"]["out"]["rows"]
    assert row["url"].startswith("x?") and SECRET not in row["url"]


def test_a_secret_is_masked_in_the_log_the_error_the_alert_and_every_page(live, site, page):
    code = """
        import os, sys, time
        from urllib.parse import quote

        secret = os.environ["TOKEN"]
        print("whole", secret)
        print("split", secret[:5], end="")
        time.sleep(0.1)
        print(secret[5:])
        print("encoded", quote(secret, safe=""))
        raise ValueError(f"rejected {secret}, which a table shows as {secret[:-2]}...")
    """
    live.call("PUT", "/secrets/TOKEN", {"value": SECRET})
    live.save("leak", code, secrets=["TOKEN"])
    with WebhookReceiver() as receiver:
        live.alert_to(receiver)
        run = live.run("leak")
        receiver.wait_for(1)
    log_in(page, site.url, "admin", site.admin_password)
    paths = [f"/runs/{run['id']}", f"{live.path}/jobs/leak", f"{live.path}/secrets", "/admin/runs/attempt/"]
    shown = [page.request.get(site.url + path, fail_on_status_code=True).text() for path in paths]
    shown += [json.dumps(each) for each in (run, receiver.accepted, live.call("GET", "/secrets"))]
    [stored] = site.home.glob(f"data/logs/*/{run['id']}-1.log")
    assert all(word in stored.read_text() for word in ("whole", "split", "encoded", "rejected"))
    assert run["error"].startswith("ValueError: rejected") and "rejected" in receiver.accepted[0]["message"]
    for text in (*shown, stored.read_text()):
        assert not any(part in text for part in (SECRET[5:], SECRET[:-2], quote(SECRET, safe="")))


def test_rights_across_projects_are_checked_again_at_each_run(live, site):
    other, author = LiveProject(site), f"author-{live.name}"
    other.save("pay", "pass", outputs=["payroll"])
    other.succeed("pay")
    site.api.put(f"/users/{author}", json={"password": "long enough"}).raise_for_status()
    live.call("PUT", f"/members/{author}", {"role": "editor"})
    other.call("PUT", f"/members/{author}", {"role": "viewer"})
    as_author = {"Authorization": f"Bearer {site.command('token', author, check=True).stdout.strip()}"}
    document = {"type": "python", "code": "pass", "inputs": [f"{other.name}/payroll"]}
    site.api.put(f"{live.path}/jobs/read", json=document, headers=as_author).raise_for_status()
    live.call("DELETE", f"/members/{author}")
    live.succeed("read")
    other.call("DELETE", f"/members/{author}")
    assert "no longer has the viewer role" in live.run("read")["error"]

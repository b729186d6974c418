"""`jobsite check`, `jobsite import crontab` and `jobsite.testing`."""

import random
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas
import pytest
import yaml

from jobsite import testing
from jobsite.site.as_code import without_site
from jobsite.site.as_code.crontab import Crontab
from tests.running_site import JOBSITE, environment_without_settings
from tests.site.test_as_code import EVERYTHING

CRONTAB = """\
SHELL=/bin/bash
MAILTO=ops@example.com
REGION = "north east"
API_TOKEN=do-not-print-me

# Load the orders
30 2 * * mon-fri cd /srv/etl && python3 load_orders.py --day $(date +\\%F) >> /var/log/load.log 2>&1
#0 0 * * * retired.sh
CRON_TZ=Asia/Tokyo
@hourly  /opt/bin/load_orders.sh
@reboot start.sh
61 * * * * never.sh
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments, **options):
        env = environment_without_settings() | {"JOBSITE_HOME": str(tmp_path / "home"), "JOBSITE_URL": "nonsense"}
        done = subprocess.run([JOBSITE, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, **options)
        assert not (tmp_path / "home").exists()
        return done

    return run


@pytest.mark.long
def test_check_leaves_it_to_the_site_which_folders_hold_repositories(command):
    checked = command("check", "-", input="jobs: {a: {type: python, git: {url: /srv/git/jobs, path: a.py}}}")
    assert (checked.returncode, checked.stderr) == (0, "")


def test_check_needs_no_site_or_secret_and_gives_each_fault_its_line(command, tmp_path):
    (tmp_path / "good.yaml").write_text(EVERYTHING)
    good = command("check", "good.yaml")
    assert (good.returncode, good.stdout, good.stderr) == (0, "No errors in 13 objects.\n", "")
    (tmp_path / "bad.yaml").write_text(
        "jobs:\n  a:\n    type: python\n    inputs: [order]\n    params: {bucket: '${env:BUCKET}'}\n"
        "    code: |\n      x = 1\n      def main(ctx:\n"
        "  b: {type: script, code: ls, retries: '${var:retries}'}\n"
    )
    bad = command("check", "good.yaml", "bad.yaml")
    assert bad.returncode == 1
    assert [line.split(" ")[0] for line in bad.stderr.splitlines()] == [f"bad.yaml:{n}:" for n in (4, 5, 8, 9)] + ["3"]
    assert "Did you mean `orders`?" in bad.stderr


@pytest.mark.parametrize(
    "body, words",
    [
        ({"jobs": {"a": {"outputs": ["x"]}, "b": {"outputs": ["x"]}}}, "already produced by `a`"),
        ({"jobs": {"a": {"inputs": ["y"], "outputs": ["x"]}, "b": {"inputs": ["x"], "outputs": ["y"]}}}, "own output"),
        ({"jobs": {"a": {"trigger_by": {"all": ["b"]}}, "b": {"trigger_by": {"failure": ["a"]}}}}, "for ever"),
        ({"jobs": {"a": {"schedule": {"cron": "61 * * * *"}}}}, "not a schedule"),
        ({"jobs": {"No Name": {}}}, "name"),
        ({"schedules": {"s": {"build": {}}}}, "at least one target"),
        ({"connections": {"c": {"kind": "postgresql", "settings": {"port": "x"}}}}, "required"),
        (
            {
                "transformations": {
                    "t": {"source": "a", "rule": "* | wher", "destinations": [{"name": "o", "logstore": "b"}]}
                }
            },
            "wher",
        ),
    ],
)
def test_check_finds_what_an_apply_would_refuse(body, words):
    jobs = {name: {"type": "script", "code": "true"} | keys for name, keys in body.get("jobs", {}).items()}
    errors, _ = without_site.check("sales", body | {"jobs": jobs})
    assert words in errors[0].message


def test_a_crontab_becomes_jobs_that_apply_and_the_rest_is_named(command, files, monkeypatch):
    done = command("import", "crontab", "-", "--timezone", "Europe/Berlin", input=CRONTAB.replace("\n", "\r\n"))
    first, second = (jobs := yaml.safe_load(done.stdout)["jobs"]).values()
    assert list(jobs) == ["load_orders", "load_orders-line-10"]
    assert first["code"] == "export REGION='north east'\ncd /srv/etl && python3 load_orders.py --day $(date +%F)\n"
    assert (first["description"], first["interpreter"], first["secrets"]) == (
        "Load the orders",
        "/bin/bash",
        ["API_TOKEN"],
    )
    assert [job["schedule"]["timezone"] for job in (first, second)] == ["Europe/Berlin", "Asia/Tokyo"]
    assert "do-not-print-me" not in done.stdout + done.stderr
    for words in (
        ":2: `MAILTO`",
        ":7: It names `/srv/etl`",
        ":11: This line was left out",
        ":12: This line was left out",
    ):
        assert words in done.stderr
    monkeypatch.setenv("API_TOKEN", "do-not-print-me")
    assert len(files.apply(done.stdout)) == 3


def test_a_percent_sign_gives_input_as_in_cron():
    [job] = Crontab("0 0 * * * root cat; echo '5\\%'%it's%two", "UTC", has_users=True).jobs.values()
    assert subprocess.run(["sh", "-c", job["code"]], capture_output=True, text=True).stdout == "it's\ntwo\n5%\n"


@pytest.mark.parametrize(
    "command, code",
    [
        ("sync2>/dev/null", "sync2"),
        ("ping -c1 host 1>/dev/null 2>&1", "ping -c1 host"),
        ("load &>>/var/log/load", "load"),
        ("(load >/var/log/load)", "(load >/var/log/load)"),
        ("load >/var/log/load;report", "load >/var/log/load;report"),
        ("sh -c 'load >/var/log/load'", "sh -c 'load >/var/log/load'"),
    ],
)
def test_taking_off_a_redirection_leaves_the_command_whole(command, code):
    [job] = Crontab(f"@daily {command}", "UTC", has_users=False).jobs.values()
    assert job["code"] == f"{code}\n"


@pytest.mark.parametrize("seed", range(5))
def test_no_line_of_a_crontab_goes_without_a_job_or_a_word(seed):
    chance = random.Random(seed)
    words = ["*", "*", "*", "*/5", "1", "@daily", "a.sh", "%", "\\%", "'", ">", "2>&1", "/dev/null", "é", "cd", "&&"]
    lines = [
        " ".join(chance.choices(words[:5], k=5) * chance.randint(0, 1) + chance.choices(words, k=3)) for _ in range(60)
    ]
    found = Crontab("\n".join(lines), "UTC", has_users=False)
    assert found.jobs and len(found.jobs) + found.lost_jobs == len(lines)
    assert without_site.check("sales", {"jobs": found.jobs}) == ([], [])


JOB = """
import pandas
from helpers import RATE

def main(ctx):
    orders = pandas.read_parquet(ctx.inputs["orders"])
    new = orders[orders.id > ctx.state.get("last", 0)]
    if new.empty:
        ctx.state["last"] = "lost"
        ctx.skip("Nothing new.")
    new.assign(amount=new.amount * RATE).to_csv(ctx.outputs["totals"] / "totals.csv", index=False)
    ctx.state["last"] = new.id.max()
    return {"day": ctx.logical_date, "key": ctx.secrets["KEY"], "shops": ctx.upstream["shops"]}
"""


@pytest.mark.parametrize("form", ["rows", "frame", "file"])
def test_a_job_is_tested_over_local_folders(tmp_path, form):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "helpers.py").write_text("RATE = 2")
    (tmp_path / "orders.csv").write_text("id,amount\n1,5\n2,7\n")
    rows = [{"id": 1, "amount": 5}, {"id": 2, "amount": 7}]
    orders = {"rows": rows, "frame": pandas.DataFrame(rows), "file": tmp_path / "orders.csv"}[form]
    given = {"inputs": {"orders": orders}, "outputs": ["totals"], "secrets": {"KEY": "k"}, "upstream": {"shops": ["a"]}}
    first = testing.run(tmp_path / "job.py", tmp_path, state={"last": 1}, logical_time="2026-03-01", **given)
    assert (first.rows("totals"), first.state) == ([{"id": 2, "amount": 14}], {"last": 2})
    assert first.result == {"day": "2026-03-01", "key": "k", "shops": ["a"]}
    second = testing.run(tmp_path / "job.py", tmp_path, state=first.state, **given)
    assert (second.skipped, second.state) == ("Nothing new.", {"last": 2})


def test_each_job_gets_the_modules_beside_its_own_file(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name / "shared").mkdir(parents=True)
        (tmp_path / name / "shared/names.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "job.py").write_text("from shared.names import NAME\ndef main(ctx):\n    return NAME")
        assert testing.run(tmp_path / name / "job.py", tmp_path).result == name


def test_a_context_needs_no_django_and_a_failure_is_raised(tmp_path):
    code = "import sys, jobsite.testing as t; t.context(sys.argv[1]); assert 'django' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, env=environment_without_settings())
    assert testing.context(tmp_path, logical_time="2026-03-01T23:00-05:00").logical_date == date(2026, 3, 1)
    with pytest.raises(RuntimeError, match="exited with 3"):
        testing.run(lambda ctx: sys.exit(3), tmp_path)


def test_the_version_is_the_changelogs_newest(command):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert command("--version").stdout.strip() == re.search(r"^## (.+)", changelog, re.MULTILINE)[1]

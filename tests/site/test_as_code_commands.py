"""`jobsite export`, `apply` and `run`, against a real site and against a server that misbehaves."""

import json
import signal
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jobsite.site.client import runs
from tests.running_site import JOBSITE, WAIT_SECONDS

JOBS = """\
jobs:
  greet:
    type: python
    params: {name: world, times: 1}
    code: |
      def main(ctx):
          print(ctx.params["name"] * ctx.params["times"], ctx.logical_time.isoformat())
  fail: {type: script, retries: 1, retry_delay_seconds: 0, code: echo trying; exit 4}
  slow: {type: script, code: echo started; sleep 600}
"""


@pytest.fixture
def applied(site, jobsite, monkeypatch, tmp_path):
    """The name of a project that holds JOBS."""
    monkeypatch.setenv("JOBSITE_URL", site.url)
    monkeypatch.setenv("JOBSITE_TOKEN", site.token)
    (tmp_path / "jobs.yaml").write_text(JOBS)
    code, out, _ = jobsite("apply", tmp_path, "--project", name := f"code-{uuid.uuid4().hex}")
    assert (code, out.splitlines()[-1]) == (0, f"Project {name}: 4 created, 0 unchanged.")
    return name


def test_an_exported_folder_can_be_changed_and_applied(jobsite, applied, tmp_path):
    jobsite("export", applied, "--to", folder := tmp_path / "exported")
    file = folder / f"{applied}.yaml"
    assert jobsite("export", applied)[1] == file.read_text()
    assert json.loads((folder / "jobsite.schema.json").read_text())["properties"]["jobs"]
    assert jobsite("apply", folder)[1] == f"Project {applied}: no changes, 3 unchanged.\n"
    file.write_text(file.read_text().replace("retries: 1", "retries: 2").partition("  slow:")[0])
    out = jobsite("apply", folder, "--dry-run", "--prune")[1]
    assert "    -retries: 1\n    +retries: 2\n" in out
    assert out.endswith("1 to update, 1 to delete, 1 unchanged. This was a dry run.\n")


def test_a_files_own_errors_and_the_sites_come_together(jobsite, applied, tmp_path):
    (file := tmp_path / "jobs.yaml").write_text("jobs:\n  a:\n    type: script\n    type: script\n    code: 1\n")
    assert jobsite("apply", file, "--project", applied) == (
        1,
        "",
        f"{file}:4: `type` is given twice, first on line 3.\n"
        f"{file}:5: jobs.a.code: Give text. In YAML or JSON, put it in quotes.\n2 errors. Nothing was changed.\n",
    )


def test_bad_syntax_in_one_object_hides_no_error_in_another(jobsite, applied, tmp_path):
    (file := tmp_path / "jobs.yaml").write_text(
        "jobs:\n"
        "  a:\n    type: script\n    outputs: [rows]\n    code: echo a: b\n"
        "  b:\n    type: script\n    secrets: [OPEN\n    code: ls\n"
        "  c:\n\ttype: script\n"
        "  d: {type: script, code: ls, inputs: [rows], trigger_by: {success: [a]}}\n"
        "  e: {type: script, code: ls, retrys: 1}\n"
    )
    *errors, summary = jobsite("apply", file, "--project", applied)[2].splitlines()
    assert [error.split(": ")[:2] for error in errors] == [
        *([f"{file}:{line}", "This is not valid YAML"] for line in (5, 9, 11)),
        [f"{file}:13", "jobs.e.retrys"],
    ]
    assert summary == "4 errors. Nothing was changed."


def test_an_error_that_only_the_command_sees_stops_the_change(jobsite, applied, tmp_path):
    (file := tmp_path / "jobs.yaml").write_text("datasets:\n  twice:\n  twice:\n")
    assert jobsite("apply", file, "--project", applied)[0] == 1
    assert "twice" not in jobsite("export", applied)[1]


def test_a_run_gets_its_options_and_prints_its_log(jobsite, applied):
    options = ["--param", "name=01", "--param", "times=2", "--logical-time", "2026-03-01T06:00", "--development"]
    code, out, err = jobsite("run", f"{applied}/greet", "--wait", *options)
    assert code == 0, err
    assert "0101 2026-03-01T06:00:00+00:00\n" in out


def test_a_run_that_would_double_rows_names_the_option_that_confirms_it(jobsite, applied, live):
    live.save("log", "pass", outputs=[{"dataset": "log", "mode": "append"}], arguments="${logical_date}")
    command = ("run", f"{live.name}/log", "--logical-time", "2026-03-01T00:00")
    live.succeed("log", logical_time="2026-03-01T00:00Z")
    code, _, err = jobsite(*command)
    assert (code, err.strip().endswith("there twice. If that is meant, add `--confirm`.")) == (1, True)
    assert jobsite(*command, "--confirm")[0] == 0


def test_a_failed_run_shows_every_attempt_and_exits_with_1(jobsite, applied):
    code, out, err = jobsite("run", f"{applied}/fail", "--wait")
    assert (code, out.count("trying\n")) == (1, 2)
    assert "failed: " in err.splitlines()[-1]


def test_ctrl_c_leaves_the_run_going(site, applied):
    command = [JOBSITE, "run", f"{applied}/slow", "--wait"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as waiting:
        assert "started\n" in waiting.stdout
        waiting.send_signal(signal.SIGINT)
        assert "The run goes on" in waiting.communicate(timeout=WAIT_SECONDS)[1]
    [run] = site.api.get(f"/projects/{applied}/runs").json()["items"]
    site.api.post(f"/runs/{run['id']}/cancel")
    assert (waiting.returncode, run["status"]) == (130, "running")


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("JOBSITE_URL", "", "JOBSITE_URL is not set"),
        ("JOBSITE_URL", "localhost:8000", "JOBSITE_URL is not a web address"),
        ("JOBSITE_URL", "{url}/projects", "JOBSITE_URL"),
        ("JOBSITE_TOKEN", "", "JOBSITE_TOKEN is not set"),
        ("JOBSITE_TOKEN", "two\nlines", "JOBSITE_TOKEN is not a token"),
        ("JOBSITE_TOKEN", "wrong", "does not accept JOBSITE_TOKEN"),
    ],
)
def test_a_wrong_address_or_token_is_one_line(site, jobsite, monkeypatch, variable, value, words):
    for name, text in {"JOBSITE_URL": site.url, "JOBSITE_TOKEN": site.token, variable: value}.items():
        monkeypatch.setenv(name, text.format(url=site.url))
    code, out, err = jobsite("export", "sales")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert words in err


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives these raw replies in turn. Its list holds the requests that it got."""
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self)
            self.wfile.write(replies.pop(0).encode() if replies else b"")

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("JOBSITE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("JOBSITE_TOKEN", "token")
        monkeypatch.setattr(runs, "POLL_SECONDS", 0)
        yield lambda *given: replies.extend(given) or requests
        server.shutdown()


def reply(**body):
    return f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{json.dumps(body)}"


def test_a_redirect_is_not_followed(jobsite, scripted):
    requests = scripted("HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\n\r\n")
    assert "redirects to '/elsewhere'" in jobsite("export", "sales")[2]
    assert len(requests) == 1


def test_outages_start_no_second_run_and_repeat_no_line(jobsite, scripted, monkeypatch):
    monkeypatch.setattr(runs, "_BLOCK", 4)
    log = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nX-Log-Size: 8\r\nTransfer-Encoding: chunked\r\n\r\n"
    log += "4\r\none\n\r\n"
    ended = {"status": "succeeded", "finished_at": "now", "error": None, "reason": None}
    requests = scripted(
        *(reply(params={}), "", reply(id=7)),
        *("HTTP/1.1 502 Bad Gateway\r\n\r\n", reply(id=7, attempts=[ended], **ended)),
        *(log, log + "4\r\ntwo\n\r\n0\r\n\r\n"),
    )
    assert jobsite("run", "sales/load", "--wait")[:2] == (0, "one\ntwo\n")
    assert requests[1].headers["Idempotency-Key"] == requests[2].headers["Idempotency-Key"] is not None


def test_a_site_that_stays_away_leaves_the_result_unknown(jobsite, scripted, monkeypatch):
    monkeypatch.setattr(runs, "PATIENCE_SECONDS", 0)
    scripted(reply(params={}), reply(id=7))
    assert jobsite("run", "sales/load", "--wait")[0] == 3


def test_the_commands_import_no_django():
    code = "import sys, jobsite.site.cli, jobsite.site.client.projects, jobsite.site.client.runs; print(*sys.modules)"
    assert {"django", "pydantic"}.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_a_build_is_waited_for_and_gives_its_status(jobsite, applied, tmp_path):
    schedules = "schedules: {good: {build: {jobs: [greet]}}, bad: {build: {jobs: [fail]}}}"
    (file := tmp_path / "more.yaml").write_text(schedules)
    jobsite("apply", file, "--project", applied)
    code, _, said = jobsite("build", f"{applied}/good", "--wait")
    assert code == 0 and "greet succeeded." in said
    code, _, said = jobsite("build", f"{applied}/bad", "--wait")
    assert code == 1 and "fail failed: Exited with code 4" in said
    file.write_text("jobs: {fail: {type: script, code: '${var:code}'}}")
    (values := tmp_path / "values.yaml").write_text("code: echo mended")
    assert jobsite("apply", file, "--project", applied, "--branch", "pr-1", "--vars", values)[0] == 0
    assert jobsite("build", f"{applied}/bad", "--wait", "--branch", "pr-1")[0] == 0


def test_a_change_on_the_site_is_named_and_kept_on_request(jobsite, applied, site, tmp_path):
    site.api.put(f"/projects/{applied}/jobs/slow", json={"type": "script", "code": "echo mended"}).raise_for_status()
    code, _, said = jobsite("apply", tmp_path, "--project", applied, "--no-overwrite")
    assert code == 1 and "jobs.yaml:9: warning: jobs.slow: This overwrites a change" in said
    code, out, said = jobsite("apply", tmp_path, "--project", applied)
    assert (code, said.count("This overwrites")) == (0, 1) and "Updated: job slow" in out


def test_a_branch_with_nothing_saved_is_named_with_the_nearest_one(jobsite, applied, tmp_path):
    (file := tmp_path / "more.yaml").write_text("schedules: {good: {build: {jobs: [greet]}}}")
    jobsite("apply", file, "--project", applied)
    file.write_text("jobs: {fail: {type: script, code: echo mended}}")
    jobsite("apply", file, "--project", applied, "--branch", "pr-1")
    for command, name in (("run", "greet"), ("build", "good")):
        code, _, said = jobsite(command, f"{applied}/{name}", "--branch", "pr-l")
        assert code == 0 and "on the branch `pr-l`, so this runs the code of `main`. Did you mean `pr-1`?" in said
    assert "warning" not in jobsite("run", f"{applied}/greet", "--branch", "pr-1")[2]


def test_a_run_says_that_it_wrote_nothing(jobsite, applied, live):
    live.save("quiet", "pass", outputs=["rows"])
    code, _, said = jobsite("run", f"{live.name}/quiet", "--wait")
    assert code == 0 and "rows: Nothing was written, so the dataset is unchanged." in said


@pytest.mark.parametrize("command", ["apply . --ref", "apply . --project", "build sales/nightly --branch"])
def test_an_empty_option_does_not_pass_for_none(jobsite, capfd, command):
    with pytest.raises(SystemExit, match="2"):
        jobsite(*command.split(), "")
    assert f"{command.split()[-1]}: it is empty" in capfd.readouterr().err

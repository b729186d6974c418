"""The commands of the README and the terminal guide, taken from the pages and run in a stand-in for a fresh clone."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.running_site import JOBSITE, WAIT_SECONDS, Site

pytestmark = pytest.mark.long

CHECKOUT = Path(__file__).parents[2]
GUIDE = (CHECKOUT / "docs/how-to/terminal.md").read_text()
USUAL_ADDRESS = "http://127.0.0.1:8000"
END_OF_STEP = "-- end of step --"


def steps(page):
    """Each block of commands, with the lines that the page says it prints."""
    found = []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            found.append((block, []))
        else:
            found[-1][1].extend(block.splitlines())
    return found


def assert_printed(lines, output):
    """Whole lines, in order, with any others between them. `…` stands for anything."""
    printed = iter(output.splitlines())
    for line in lines:
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, each) for each in printed), f"`{line}` is not in:\n{output}"


def readme_commands():
    [(block, _)] = steps((CHECKOUT / "README.md").read_text())
    return [line.partition("#")[0].split() for line in block.splitlines()]


class Clone(Site):
    """Started by the README's first command, with this environment in place of the one that it would install."""

    def __init__(self):
        super().__init__(env={"ARGS": "--port 0", "MAKEFLAGS": "", "JOBSITE_ADMIN_PASSWORD": ""}, fresh=True)
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(CHECKOUT / name, self.folder)
        (self.folder / "jobsite").symlink_to(CHECKOUT / "jobsite")
        (self.folder / ".venv").mkdir()
        (self.folder / ".venv/bin").symlink_to(JOBSITE.parent)
        (self.folder / ".venv/.product").touch()

    def start_part(self, *_):
        program, *arguments = readme_commands()[0]
        return super().start_part(*arguments, program=program)


@pytest.fixture(scope="module")
def clone():
    with Clone() as site:
        yield site


def test_the_readme_tests_with_the_command_that_ci_runs():
    _, test = readme_commands()
    assert " ".join(test) in (CHECKOUT / ".ci/run").read_text()


def test_the_readme_starts_a_site_with_the_demo_and_says_how_to_log_in(clone):
    command, lines = steps(GUIDE.replace(USUAL_ADDRESS, clone.url))[0]
    assert command.split() == readme_commands()[0]
    clone.wait_for(lambda: lines[-1] in clone.output)
    assert_printed(lines, clone.output)
    with httpx.Client(base_url=clone.url, trust_env=False, timeout=WAIT_SECONDS, follow_redirects=True) as browser:
        browser.get("/login")
        password = re.search(r"the password (\w+)", clone.output)[1]
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": browser.cookies["jobsite_csrf"]}
        assert "Flight Alerts" in browser.post("/login", data=form).text


def test_the_guide_does_what_it_says(clone):
    _, *rest = steps(GUIDE.replace(USUAL_ADDRESS, clone.url))
    terminal = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f"echo; echo {END_OF_STEP}\n".join(commands for commands, _ in rest)],
        cwd=clone.folder,
        env=clone.env | {"TMPDIR": str(clone.folder), "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(terminal.stdout)
    assert terminal.returncode == 0
    for (_, lines), output in zip(rest, terminal.stdout.split(END_OF_STEP), strict=True):
        assert_printed(lines, output)

    *_, followed, _by_hand = clone.api.get("/projects/tutorial/jobs/report/runs").json()["items"]
    clone.wait_for_run(followed["id"])
    assert re.search(r"Its log says `(.+?)`", GUIDE)[1] in clone.api.get(f"/runs/{followed['id']}/log").text
    assert clone.api.get("/projects/tutorial/overview").json()["upcoming"][0]["name"] == "count-late"

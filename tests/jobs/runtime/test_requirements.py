import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from jobs.runtime.code import GitSource
from jobs.runtime.requirements import install_from_checkout
from tests.core.launcher.waiting import until
from transformations.engines import EngineSettings

SHOW = "import greeting; greeting.show()"


def write_wheel(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"greeting-{version}-py3-none-any.whl", f"greeting-{version}.dist-info"
    files = {
        "greeting.py": f"def show(): print('greeting {version}')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ngreet = greeting:show\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


@pytest.fixture(autouse=True)
def index(host, monkeypatch):
    """The operator's index, which is on loopback."""
    for name in ("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", f"{host.url}/simple")
    for version in ("1.0", "2.0"):
        write_wheel(host.folder / "simple/greeting", version)


@pytest.mark.long
def test_requirements_are_installed_once_for_each_list(job):
    outcomes = [job(SHOW, requirements=[line]) for line in ("greeting<2", "greeting<2", "greeting")]
    assert [outcome.last_line for outcome in outcomes] == ["greeting 1.0", "greeting 1.0", "greeting 2.0"]
    assert [len(outcome.launches) for outcome in outcomes] == [2, 1, 2]


def test_an_environment_is_its_own_and_still_gives_ctx_and_errors(job):
    outcome = job("def main(ctx):\n print(ctx.params)\n import yaml", requirements=["greeting"], params={"n": 1})
    assert "{'n': 1}" in outcome.log
    assert outcome.error == "ModuleNotFoundError: No module named 'yaml'"


def test_a_script_finds_the_commands_and_cannot_change_them(job):
    outcome = job('! touch "$VIRTUAL_ENV/x" && greet', type="script", requirements=["greeting"])
    assert outcome.last_line == "greeting 2.0"


def test_first_runs_at_once_install_once(job):
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda _: job(SHOW, requirements=["greeting"]), range(3)))
    assert [outcome.last_line for outcome in outcomes] == ["greeting 2.0"] * 3
    assert sum("Installing" in outcome.log for outcome in outcomes) == 1


def test_an_install_that_was_cancelled_is_done_again(job, launcher, host, tmp_path):
    def cancel_midway(launch):
        with launcher.start(launch):
            until(lambda: list(tmp_path.glob("cache/environments/*/venv/bin/python")))
        raise InterruptedError

    host.shutdown()
    with pytest.raises(InterruptedError):
        job(SHOW, requirements=["greeting"], through=cancel_midway)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(host.serve_forever, 0.01)
        outcome = job(SHOW, requirements=["greeting"])
        host.shutdown()
    assert outcome.last_line == "greeting 2.0"


def test_a_requirement_that_cannot_be_met_is_named(job):
    error = job(SHOW, requirements=["greeting==9"]).error
    assert error.startswith("Could not install the job's requirements.")
    assert "greeting==9" in error


@pytest.mark.long
def test_a_requirements_file_is_keyed_on_its_content(job, host):
    repository = host.repository("jobs.git")
    seen = []
    for files in (
        {"load.py": SHOW, "lists/all.txt": "-r base.txt", "lists/base.txt": "greeting==1.0"},
        {"README": "Unrelated"},
        {"lists/base.txt": "greeting==2.0"},
    ):
        repository.commit(files)
        outcome = job(git=GitSource(url=f"{host.url}/jobs.git", path="load.py"), requirements=["-r lists/all.txt"])
        seen.append((outcome.last_line, "Installing" in outcome.log))
    assert seen == [("greeting 1.0", True), ("greeting 1.0", False), ("greeting 2.0", True)]


@pytest.mark.parametrize(
    "lines",
    [
        ["--extra-index-url http://editor:${KEY}@HOST/private", "greeting==3.0"],
        ["greeting @ http://editor:${KEY}@HOST/private/greeting/greeting-3.0-py3-none-any.whl"],
    ],
)
def test_a_secret_opens_a_private_index_and_is_kept_nowhere(job, host, cached_files_with, lines):
    write_wheel(host.folder / "private/greeting", "3.0")
    lines = [line.replace("http://editor:${KEY}@HOST", host.url.replace("//", "//editor:${KEY}@")) for line in lines]
    assert "Add `KEY` to the job's secrets" in job(SHOW, requirements=lines).error
    outcome = job(SHOW, requirements=lines, secrets={"KEY": host.password})
    assert outcome.last_line == "greeting 3.0"
    assert "w0rd" not in outcome.log
    assert not cached_files_with("w0rd")


@pytest.mark.long
@pytest.mark.slowest
def test_pyspark_with_requirements_also_has_jobsites_packages(job):
    code = "import greeting\ndef main(ctx): print(ctx.spark.range(3).count())"
    assert job(code, type="pyspark", engine=EngineSettings(), requirements=["greeting"]).last_line == "3"


@pytest.mark.parametrize(
    "line", [".", "-e .", ".[all]", "./lib", "lib/a", "-e lib", "a @ file:lib", "a-1-py3-none-any.whl"]
)
def test_a_line_that_installs_from_the_checkout_is_recognised(line):
    assert install_from_checkout([line])


@pytest.mark.parametrize(
    "line",
    [
        "a==1.0",
        "a>=1  # see docs/a",
        "-r lists/a.txt",
        "-i https://u:${KEY}@example.org/simple",
        "a @ git+https://example.org/a@team/b",
    ],
)
def test_other_lines_do_not_tie_an_environment_to_a_commit(line):
    assert not install_from_checkout([line])


def test_a_private_git_requirement_keeps_its_password_off_command_lines(job, host, cached_files_with):
    repository = host.repository("private.git")
    wheel = write_wheel(repository.folder, "4.0").name
    repository.commit(
        {
            "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']",
            "backend.py": f"import shutil\ndef build_wheel(to, *_, **__): shutil.copy({wheel!r}, to); return {wheel!r}",
        }
    )
    command_lines = []

    def note_our_gits(*_):
        running = (str(process.info["cmdline"]) for process in psutil.process_iter(["cmdline"]))
        command_lines.extend(line for line in running if f":{host.server_port}/" in line)
        return True

    host.verify_request = note_our_gits
    line = f"greeting @ git+{host.url.replace('//', '//editor:${KEY}@')}/private.git"
    assert job(SHOW, requirements=[line], secrets={"KEY": host.password}).last_line == "greeting 4.0"
    assert command_lines
    assert "w0rd" not in str(command_lines)
    assert not cached_files_with("w0rd")
    shared = job(SHOW, requirements=[line, "-i http://${KEY}@127.0.0.1"], secrets={"KEY": host.password})
    assert "Give each its own secret" in shared.error

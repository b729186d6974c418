"""Installed copies, which see this environment's libraries but not the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

pytestmark = [pytest.mark.packaging, pytest.mark.long, pytest.mark.slowest]

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, committed."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run("git", "-c", "user.name=tests", "-c", "user.email=tests@localhost", *arguments, cwd=copy)
    return copy


def install_wheel(repository, python):
    run(find_uv_bin(), "build", "--quiet", "--python", python, "--out-dir", python.parent / "dist", repository)
    run(find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--python", python, *python.parent.glob("dist/*.whl"))


def install_from_git(repository, python):
    options = ["--quiet", "--no-deps", "--no-compile"]
    run(sys.executable, "-m", "pip", "--python", python, "install", *options, f"git+{repository.as_uri()}")


def names_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("install", [install_wheel, install_from_git])
def test_an_installed_copy_runs_a_site_with_its_pages(install, repository, tmp_path, start_site):
    venv.create(tmp_path, symlinks=True)
    install(repository, tmp_path / "bin/python")
    [packages] = tmp_path.glob("lib/*/site-packages")
    # A folder that is named here is searched, but its own .pth files, such as the checkout's, are not read.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert names_in(packages / "jobsite/templates") == names_in(repository / "templates")
    assert names_in(packages / "jobsite/docs") == names_in(repository / "docs")
    assert names_in(packages / "jobsite/static") == names_in(repository / "jobsite/static")

    site = start_site(program=tmp_path / "bin/jobsite", slots=1, env={"PYTHONPATH": ""}, fresh=True)

    assert 'name="password"' in httpx.get(f"{site.url}/login", timeout=60).raise_for_status().text
    style = next((repository / "jobsite/static/css").glob("*.css"))
    assert httpx.get(f"{site.url}/static/css/{style.name}").content == style.read_bytes()
    assert str(CHECKOUT) not in run(tmp_path / "bin/python", "-Ic", "import sys; print(*sys.path, sep='\\n')").split(
        "\n"
    )

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobs.runtime.code import GitSource
from jobs.runtime.git import faults


@pytest.fixture
def repository(host):
    return host.repository("jobs.git")


@pytest.fixture
def from_git(job, host):
    def run(ref="", path="load.py", name="jobs.git", credential="", **more):
        return job(git=GitSource(url=f"{host.url}/{name}", ref=ref, path=path, credential=credential), **more)

    return run


def test_a_branch_tag_or_commit_is_run_and_recorded(repository, from_git):
    first = repository.commit({"load.py": "print('first')"})
    repository.git("tag", "-a", "-m", "Release", "v1")
    repository.git("branch", "team/old")
    second = repository.commit({"load.py": "print('second')"})
    for ref in ("v1", "team/old", "refs/tags/v1", first, first[:8]):
        outcome = from_git(ref)
        assert (outcome.last_line, outcome.commits) == ("first", [first])
    assert from_git().commits == [second]


def test_a_commit_on_no_branch_is_fetched(repository, from_git):
    repository.commit({"load.py": ""})
    repository.git("checkout", "--detach")
    commit = repository.commit({"load.py": "print('proposed')"})
    repository.git("update-ref", "refs/pull/1/head", commit)
    assert from_git(commit).last_line == "proposed"


def test_each_run_fetches_unless_its_commit_is_cached(repository, from_git):
    repository.commit({"load.py": "print('first')"})
    assert from_git("trunk").last_line == "first"
    commit = repository.commit({"load.py": "print('second')"})
    assert from_git("trunk").last_line == "second"
    shutil.rmtree(repository.folder)
    assert from_git(commit).last_line == "second"
    assert "not found" in from_git("trunk").error


def test_first_runs_at_once_share_one_mirror(repository, from_git):
    repository.commit({"load.py": "print('ran')"})
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: from_git().last_line, range(3))) == ["ran"] * 3


def test_locks_left_by_a_killed_fetch_do_no_harm(repository, from_git, tmp_path):
    repository.commit({"load.py": ""})
    from_git()
    [mirror] = tmp_path.glob("cache/git/*/mirror")
    for name in ("config.lock", "refs/heads/trunk.lock"):
        (mirror / name).touch()
    commit = repository.commit({"load.py": "pass"})
    assert from_git().commits == [commit]


def test_the_users_own_modules_import_whatever_their_names(repository, from_git):
    repository.commit(
        {
            "jobs/load.py": "import beside, jobs.more.deep, schedules, transformations.clean",
            "jobs/beside.py": "print('beside', end=' ')",
            "jobs/more/deep.py": "print('jobs', end=' ')",
            "schedules.py": "print('schedules', end=' ')",
            "transformations/__init__.py": "",
            "transformations/clean.py": "print('transformations')",
        }
    )
    assert from_git(path="jobs/load.py").last_line == "beside jobs schedules transformations"


def test_the_checkout_is_a_writable_repository_and_the_mirror_is_not(repository, from_git):
    script = (
        'touch new; ! touch "$(cat .git/objects/info/alternates)/x" && echo $(git status -s) $(git log --format=%s)'
    )
    repository.commit({"run.sh": script})
    assert from_git(path="run.sh", type="script").last_line == "?? new Change"


def test_submodules_are_checked_out(host, repository, from_git):
    host.repository("shared.git").commit({"words.py": "print('shared')"})
    repository.git("submodule", "add", f"{host.url}/shared.git", "shared")
    repository.commit({"load.py": "import shared.words"})
    assert from_git().last_line == "shared"


@pytest.mark.parametrize("user", ["", "editor:"])
def test_a_secret_opens_a_private_repository_and_is_kept_nowhere(host, from_git, cached_files_with, user):
    host.repository("private.git").commit({"run.sh": "env; cat .git/config; echo ran"})
    private = {"name": "private.git", "path": "run.sh", "type": "script"}
    assert "Access was denied" in from_git(**private).error
    assert "Access was denied" in from_git(credential="wrong-password", **private).error
    outcome = from_git(credential=user + host.password, **private)
    assert outcome.last_line == "ran"
    assert "***" not in outcome.log
    assert not cached_files_with("w0rd")


def test_a_missing_ref_or_file_is_named(repository, from_git):
    repository.commit({"load.py": ""})
    assert "no branch, tag or commit `absent`" in from_git("absent").error
    assert "has no file `absent.py`" in from_git(path="absent.py").error


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_local_repository_must_be_in_a_listed_folder(job, host, repository, tmp_path, prefix):
    repository.commit({"load.py": "print('local')"})
    listed = tmp_path / "listed"
    listed.mkdir()
    (listed / "link").symlink_to(repository.folder)
    for path in (repository.folder, listed / "link", listed / "../served/jobs.git"):
        source = GitSource(url=f"{prefix}{path}", path="load.py")
        assert "is not allowed" in job(git=source, local_git_folders=[listed]).error
    assert job(git=source, local_git_folders=[host.folder]).last_line == "local"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("url", url)
            for url in ["ext::sh -c true", "ext::true", "fd::3", "--upload-pack=true", "../a", "", "ftp://h/a"]
        ),
        *(("url", url) for url in ["ssh://-oProxyCommand=true/a", "h:-a", "https://editor:pass@example.org/a"]),
        *(("ref", ref) for ref in ["--all", "a:b", "a..b", "a b", "trunk^", "refs/*"]),
        *(("path", path) for path in [".", "/load.py", "a/../../load.py"]),
    ],
)
def test_a_source_that_is_not_plain_data_is_refused(name, value):
    source = GitSource(**{"url": "https://example.org/a.git", "path": "load.py", name: value})
    assert [fault.field for fault in faults(source)] == [f"git.{name}"]


@pytest.mark.parametrize("url", ["git@example.org:team/a.git", "ssh://git@example.org:22/a", "git://[::1]/a.git"])
def test_the_usual_urls_are_allowed(url):
    assert not faults(GitSource(url=url, path="load.py"))

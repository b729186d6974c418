import pytest

from jobsite.core.launcher import Launch, Launcher


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("launcher"))
    yield launcher
    launcher.shutdown()


@pytest.fixture
def own_launcher(tmp_path):
    launcher = Launcher(tmp_path / "launcher")
    yield launcher
    launcher.shutdown()


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def shell(work, log):
    return lambda script, **more: Launch(
        **{"cwd": work, "write": [work], "log": log, "argv": ["bash", "-c", script], **more}
    )


@pytest.fixture
def python(shell):
    """A launch that runs source text in the fork itself."""
    return lambda source, **more: shell(
        "", argv=(), entry="builtins:eval", payload=f"exec({source!r}, s := {{}}) or s.get('result')", **more
    )

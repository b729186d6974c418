import pytest

from jobsite.core import java
from jobsite.core.launcher import Launch


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("JOBSITE_PROGRAMS", str(tmp_path / "programs"))

    def make(name, version):
        (tmp_path / name / "bin").mkdir(parents=True)
        (tmp_path / name / "bin/java").touch(0o755)
        (tmp_path / name / "release").write_text(f'IMPLEMENTOR="Someone"\nJAVA_VERSION="{version}"\n')
        return tmp_path / name

    return make


@pytest.mark.parametrize(("version", "is_used"), [("1.8.0_402", False), ("21.0.2", True), ("25", True), ("26", False)])
def test_java_home_comes_first_if_spark_supports_it(install, tmp_path, monkeypatch, version, is_used):
    on_path, named = install("on-path", "17.0.15"), install("named", version)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").symlink_to(on_path / "bin/java")
    monkeypatch.setenv("JAVA_HOME", str(named))
    assert java.find() == (named if is_used else on_path)


def test_a_fetched_java_counts_once_it_is_whole_and_brings_its_libraries(install, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "")
    home = install("programs/openjdk-25/lib/jvm", "25.0.2")
    (java.FETCHED.prefix / "conda-meta").mkdir()
    assert java.find() is None
    (java.FETCHED.prefix / ".complete").touch()
    assert java.find() == home
    launch = java.given_to(Launch(cwd=tmp_path), home)
    assert (launch.read, launch.env) == ([home.parent], {"JAVA_HOME": str(home)})

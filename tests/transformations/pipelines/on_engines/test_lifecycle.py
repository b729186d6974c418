import pytest

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.engines import is_sail
from transformations.pipelines import registry
from transformations.pipelines.fields import Config
from transformations.pipelines.stage import Sink

PEOPLE = {"name": ["a", "b"], "age": [30, 0]}


@pytest.fixture(autouse=True)
def people(pipeline):
    pipeline.dataset("t", PEOPLE)


class ProbeConfig(Config):
    note: str = ""
    fails_in: str = ""
    appends: bool = False
    plugin: str = "json"


@pytest.fixture
def calls(monkeypatch):
    """Adds the sink `probe`, which records the calls that it gets."""
    calls = []

    class Probe(Sink[ProbeConfig]):
        type_name = label = "probe"

        @property
        def repeatable(self):
            return not self.config.appends

        def record(self, hook, detail=None):
            calls.append((self.name, hook) if detail is None else (self.name, hook, detail))
            if self.config.fails_in == hook:
                raise RuntimeError("broken")

        def configure_pipeline(self, configurer):
            configurer.require_plugin(self.config.plugin, "Probing", "plugin")
            self.record("configure", self.config.note)

        def prepare_run(self, context):
            self.record("prepare", self.config.note)

        def stage(self, context, files):
            self.record("stage")

        def publish(self, context, files):
            marker = context.request.append_marker
            self.record("publish", marker and marker.exists())

        def on_run_finish(self, succeeded, context):
            self.record("finish", succeeded)

    monkeypatch.setitem(registry.installed()[0], "probe", Probe)
    return calls


@pytest.mark.not_on_sail
def test_configure_sees_macros_and_a_run_goes_through_its_phases_with_them_resolved(pipeline, calls):
    stages = [stage("a", "probe", "t", note="${x}"), stage("b", "probe", "t"), read()]
    pipeline.validate(*stages[::2], params={"x": "1"})
    assert pipeline.run(*stages, params={"x": "2"}).error is None
    assert calls == [
        ("a", "configure", "${x}"),
        *[("a", "prepare", "2"), ("b", "prepare", "")],
        *[("a", "stage"), ("b", "stage")],
        *[("a", "publish"), ("b", "publish")],
        *[("a", "finish", True), ("b", "finish", True)],
    ]


@pytest.mark.not_on_sail
def test_every_prepared_stage_is_told_of_a_failure_even_if_one_fails_again(pipeline, calls):
    probes = [stage(name, "probe", "t", fails_in=hook) for name, hook in [("a", "finish"), ("b", "prepare"), ("c", "")]]
    assert str(pipeline.run(read(), *probes).error) == "Stage `b`: The stage failed with RuntimeError: broken"
    assert [call for call in calls if call[1] != "prepare"] == [("a", "finish", False), ("b", "finish", False)]


@pytest.mark.not_on_sail
def test_an_error_while_finishing_leaves_a_success_standing(pipeline, calls):
    assert pipeline.run(read(), stage("a", "probe", "t", fails_in="finish")).error is None


@pytest.mark.not_on_sail
def test_nothing_is_published_when_a_later_stage_fails(pipeline, calls):
    report = pipeline.run(read(), stage("a", "probe", "t"), stage("e", "expect", "t", conditions=["age > 0"]))
    assert (report.error.stage, report.stages["e"].rows_rejected) == ("e", 1)
    assert ("a", "publish") not in calls


@pytest.mark.not_on_sail
def test_an_append_is_published_last_and_announced_first(pipeline, calls, tmp_path):
    stages = [read(), stage("a", "probe", "t", appends=True), stage("b", "probe", "t")]
    pipeline.run(*stages, append_marker=tmp_path / "marker")
    assert [call for call in calls if call[1] == "publish"] == [("b", "publish", False), ("a", "publish", True)]


def test_a_branch_run_writes_datasets_and_skips_outside_sinks(pipeline):
    report = pipeline.run(read(), write("t"), stage("f", "write_file", "t", path="a.csv"), outside_sinks=False)
    assert (report.stages["out"].rows_written, report.stages["f"].skipped) == (2, True)
    assert not list((pipeline.last / "files").iterdir())


def test_development_shows_a_sample_of_each_stage_and_writes_nothing(pipeline):
    pipeline.file("a.csv", "n\n" + "".join(f"{n}\n" for n in range(50)))
    query = (
        "select n, cast('NaN' as double) f, date'2027-01-02' d, 1.50 m, 9007199254740993 big from ok order by n desc"
    )
    report = pipeline.run(
        stage("raw", "read_file", path="a.csv", only_new=True),
        stage("ok", "expect", "raw", min_rows=50),
        stage("q", "sql", "ok", query=query),
        write("q"),
        development=True,
        sample_rows=10,
    )
    assert (report.error, report.positions, report.previews["raw"].count) == (None, {}, 10)
    assert report.previews["out"].rows[0] == {
        "n": 9,
        "f": "NaN",
        "d": "2027-01-02",
        "m": 1.5,
        "big": "9007199254740993",
    }
    assert not list((pipeline.last / "out").iterdir())


@pytest.mark.not_on_sail
def test_an_error_in_the_data_is_pinned_to_the_stage_that_met_it(pipeline):
    divide = stage("divide", "formula", "t", columns=[{"name": "x", "expression": "1 / age"}])
    error = pipeline.run(read(), divide, stage("f", "filter", "divide", condition="name > ''"), write("f")).error
    assert (error.stage, error.message) == ("divide", "A value is divided by zero.")


def test_all_faults_come_at_once_and_stages_below_one_report_nothing(pipeline):
    result = pipeline.validate(
        read(),
        stage("a", "filter", "t", condition="agee > 1"),
        stage("below", "filter", "a", unknown="key"),
        stage("b", "expect", "t", not_null=["nam"], conditions=["age", "age > 0", "max(age) > 1"]),
        stage("c", "filter", "t", condition="age > ${minute}"),
        params={"minutes": "1"},
    )
    assert places(result.errors) == [
        ("a", "condition"),
        *[("b", "not_null.0"), ("b", "conditions.0"), ("b", "conditions.2")],
        ("c", "condition"),
    ]
    assert str(result.errors[0]) == "Stage `a`: No column `agee`. Did you mean `age`?"
    assert str(result.errors[-1]) == "Stage `c`: No parameter `minute`. Did you mean `minutes`?"
    assert list(result.schemas) == ["t"]


@pytest.mark.parametrize("default", ["15", ""])
def test_a_condition_with_a_macro_is_checked_and_passes_its_schema_on(pipeline, default):
    good, bad = (stage(name, "filter", "t", condition=f"{name} > ${{n}}") for name in ("age", "agee"))
    result = pipeline.validate(read(), good, bad, params={"n": default})
    assert (result.schemas["age"], places(result.errors)) == (result.schemas["t"], [("agee", "condition")])


@pytest.mark.not_on_sail
def test_a_check_that_a_macro_postponed_is_made_when_the_run_is_prepared(pipeline, calls):
    stages = [read(), stage("a", "probe", "t"), stage("s", "drop_nulls", "t", columns=["${c}"])]
    validation = pipeline.validate(*stages, params={"c": ""})
    assert (validation.errors, list(validation.postponed)) == ([], ["s"])
    assert places([pipeline.run(*stages, params={"c": "agee"}).error]) == [("s", "columns.0")]
    assert ("a", "stage") not in calls


@pytest.mark.not_on_sail
def test_a_missing_plugin_is_a_fault(pipeline, calls):
    [fault] = pipeline.validate(read(), stage("a", "probe", "t", plugin="no_such_driver")).errors
    assert fault.message == "Probing needs the plugin `no_such_driver`, which is not installed."


@pytest.mark.long
def test_the_longest_pipeline_runs(pipeline):
    if not is_sail(pipeline.spark):
        pytest.skip("only Sail limits a plan's depth")
    add = [{"name": "age", "expression": "age + 1"}]
    chain = [stage(f"s{i}", "formula", f"s{i - 1}" if i else "t", columns=add) for i in range(198)]
    assert sorted(pipeline.result(read(), *chain, write("s197"))) == [("a", 228), ("b", 198)]

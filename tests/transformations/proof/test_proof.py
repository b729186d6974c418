"""Everything on the proven list gives Apache Spark's recorded answer on Sail, or fails there and is left to Spark."""

import os

import pytest

from tests.transformations.pipelines.stand_in import Pipeline
from tests.transformations.proof import answers, cases, edges, entries, stages, tpc
from tests.transformations.proof.sail_side import COLUMN, Sail
from transformations.engines import EngineSettings, open_session
from transformations.pipelines import proven, registry
from transformations.pipelines.choice import PROVEN_STAGES
from transformations.pipelines.proven import syntax
from transformations.pipelines.proven.casts import CASTS
from transformations.pipelines.proven.entries import Literal as Written
from transformations.pipelines.stage import Transform

RECORD = "Run `make answers`."
# Rows that fail take a query each. `make answers` tries them all.
SINGLES = edges.ROWS if os.environ.get("EVERY_ROW") else 1


@pytest.fixture(scope="module")
def sail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proof")
    with open_session(EngineSettings(driver_memory_mb=2048), folder) as session:
        yield Sail(session, folder, SINGLES)


def answers_to(group):
    known = answers.recorded()["answers"]
    assert [case.key for case in group if case.key not in known] == [], RECORD
    return known


@pytest.mark.long
def test_the_answers_are_those_of_the_installed_versions_to_todays_values():
    assert answers.recorded()["made_from"] == answers.made_from(), RECORD


@pytest.mark.long
@pytest.mark.parametrize("name", entries.NAMES)
@pytest.mark.slowest
def test_an_entry_gives_sparks_values_types_and_names(sail, name):
    group = entries.cases_of(name)
    assert list(sail.differences(group, answers_to(group))) == []


@pytest.mark.long
def test_every_entry_is_tried_with_every_kind_of_argument_that_it_takes():
    for name in entries.NAMES:
        for entry, group in entries.by_entry(name):
            tried = {edges.EVERY_SAMPLE[sample].kind for case in group for sample, _ in COLUMN.findall(case.sql)}
            tried |= {"void"} if any("null" in case.sql for case in group) else set()
            taken = set().union(*(each for each in entry.takes if not isinstance(each, Written)))
            assert group and taken <= tried, entry
    for kind, sources in CASTS.items():
        written = " ".join(case.sql for case in entries.cases_of(f"cast to {kind}"))
        assert sources <= {edges.EVERY_SAMPLE[sample].kind for sample, _ in COLUMN.findall(written)}


@pytest.mark.long
def test_constructs_give_sparks_rows(sail):
    group = cases.constructs()
    assert list(sail.differences(group, answers_to(group))) == []


def test_every_rule_and_keyword_of_the_grammar_is_tried():
    tried = [*cases.constructs(), *(case for name in entries.OPERATORS for case in entries.cases_of(name)[:1])]
    rules = {node.data for case in tried for node in syntax.parse(case.sql, "value" if case.by_row else "query").walk()}
    words = {token.lower() for case in tried for token in syntax.tokens_of(case.sql)}
    lark, keywords = syntax.parser()
    named = {rule.alias or rule.origin.name for rule in lark.rules if rule.alias or not rule.options.expand1}
    assert {name for name in named if not name.startswith("_")} - rules == {"value"}
    assert keywords.keys() - words == set()


@pytest.mark.long
def test_a_keyword_is_read_as_a_name_only_where_spark_reads_it_so(sail):
    group = cases.keywords_as_names()
    assert list(sail.differences(group, answers_to(group))) == []


@pytest.mark.long
@pytest.mark.parametrize("name", cases.RANDOM)
def test_random_nestings_give_sparks_answers_and_most_stay_on_sail(sail, name):
    group = cases.RANDOM[name]()
    assert list(sail.differences(group, answers_to(group))) == []
    assert len(sail.given_up & {case.key for case in group}) < len(group) / 10


@pytest.mark.long
@pytest.mark.parametrize(("suite", "left_to_spark"), [("tpch", []), ("tpcds", ["tpcds 41a"])])
def test_the_tpc_queries_stay_on_sail_and_give_sparks_rows(sail, suite, left_to_spark):
    group, unproven = tpc.cases(suite), []
    for case in group:
        try:
            proven.query(case.sql, sail.tables(suite))
        except proven.Unproven:
            unproven.append(case.key)
    assert unproven == left_to_spark
    assert list(sail.differences([case for case in group if case.key not in unproven], answers_to(group))) == []


@pytest.mark.long
@pytest.mark.parametrize("type", sorted({case.type for case in stages.cases()}))
def test_a_stage_writes_what_it_does_on_spark(sail, type, tmp_path):
    group, pipeline = [case for case in stages.cases() if case.type == type], Pipeline(sail.session, tmp_path / "run")
    known = answers_to(group)
    differences = {case.key: stages.difference(case, stages.answer(pipeline, case), known[case.key]) for case in group}
    assert {key: found for key, found in differences.items() if found} == {}


def settings_in(schema, definitions, path=()):
    """The path of each setting, and with it each value of a choice."""
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    yield from ((*path, value) for value in schema.get("enum", []))
    for name, setting in schema.get("properties", {}).items():
        yield (*path, name)
        yield from settings_in(setting, definitions, (*path, name))
    for part in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        yield from settings_in(part, definitions, path)


def settings_used(config, path=()):
    if isinstance(config, dict):
        return {used for name, value in config.items() for used in settings_used(value, (*path, name))}
    if isinstance(config, list):
        return {path, *(used for value in config for used in settings_used(value, path))}
    return {path, (*path, config)}


@pytest.mark.parametrize(
    "type", sorted(name for name in PROVEN_STAGES if issubclass(registry.stage_class(name), Transform))
)
def test_every_setting_of_a_stage_is_tried(type):
    schema = registry.stage_class(type).config_type.model_json_schema()
    used = set().union(*(settings_used(case.config) for case in stages.cases() if case.type == type))
    assert set(settings_in(schema, schema.get("$defs", {}))) - used == set()

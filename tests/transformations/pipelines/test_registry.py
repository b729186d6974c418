from tests.transformations.pipelines.processes import ROOT, finish, python
from transformations.pipelines.registry import catalog

WEB_PROCESS = """
import json, sys
from transformations.pipelines import protocol, registry, wiring
registry.catalog()
wiring.wire_stages([protocol.StageDocument(name="q", type="sql", config={"query": "select ${x}"})])
print(json.dumps(sorted({"pyspark", "pysail", "pyarrow", "pandas", "duckdb", "sqlglot", "django"} & set(sys.modules))))
"""


def test_the_web_process_gets_stages_and_needs_without_a_data_library():
    assert finish(python(WEB_PROCESS))[1] == []


def test_every_setting_has_a_title_and_a_description_and_no_others_are_allowed():
    for stage in catalog():
        assert stage.description
        for schema in [stage.config_schema, *stage.config_schema.get("$defs", {}).values()]:
            assert schema["additionalProperties"] is False
            assert all(field["title"] and field["description"] for field in schema["properties"].values())


def test_the_catalog_tells_the_editor_which_widgets_to_draw():
    fields = {stage.type: stage.config_schema["properties"] for stage in catalog()}
    assert fields["filter"]["condition"]["x-widget"] == "sql-expression"
    assert fields["aggregate"]["group_by"]["x-widget"] == "columns"
    assert fields["read_dataset"]["dataset"]["x-widget"] == "dataset"


def test_the_manual_shows_the_example_stage_as_it_is():
    assert (ROOT / "examples/mask-stage/jobsite_mask_stage.py").read_text() in (
        ROOT / "docs/how-to/custom-stages.md"
    ).read_text()

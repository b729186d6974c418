"""`make answers`: asks Apache Spark about each case that has no recorded answer, or about all with `--all`."""

import json
import sys
import tempfile
from pathlib import Path

from tests.transformations.pipelines.stand_in import Pipeline
from tests.transformations.proof import answers, cases, spark_side, stages
from transformations.engines import EngineSettings, open_session
from transformations.pipelines.mistakes import VOCABULARY

CONF = {
    "spark.sql.shuffle.partitions": "2",
    # Spark would work a repeated part out before the `try` that is to catch its error.
    "spark.sql.subexpressionElimination.enabled": "false",
    # Whether `f = 0` finds -0.0 would depend on what else its file holds.
    "spark.sql.parquet.filterPushdown": "false",
}


def ask(spark, wanted, folder):
    """Spark's answers to those cases, by their keys."""
    for tables in dict.fromkeys(case.tables for case in wanted):
        for name, path in cases.lay_out(tables, folder).items():
            spark.read.parquet(str(path)).createOrReplaceTempView(name)
        own = [case for case in wanted if case.tables == tables]
        yield from spark_side.answers_by_row(spark, [case.sql for case in own if case.by_row])
        yield from ((case.key, spark_side.answer_to_query(spark, case.sql)) for case in own if not case.by_row)


def vocabulary(spark):
    queries = {"keywords": "select keyword from sql_keywords()", "functions": "show system functions"}
    words = {kind: {row[0].lower() for row in spark.sql(query).collect()} for kind, query in queries.items()}
    return {kind: " ".join(sorted(filter(str.isidentifier, found))) for kind, found in words.items()}


def main():
    before = answers.recorded()
    known = before["answers"] if before["made_from"] == answers.made_from() and "--all" not in sys.argv else {}
    sql_cases = {case.key: case for group in cases.groups().values() for case in group}
    stage_cases = {case.key: case for case in stages.cases()}
    found = {key: answer for key, answer in known.items() if key in sql_cases or key in stage_cases}
    print(f"Asking Apache Spark about {len(sql_cases) + len(stage_cases) - len(found):,} cases.")
    settings = EngineSettings(kind="spark", conf=CONF, driver_memory_mb=3072)
    with tempfile.TemporaryDirectory() as scratch, open_session(settings, Path(scratch)) as spark:
        VOCABULARY.write_text(json.dumps(vocabulary(spark), indent=1) + "\n")
        pipeline = Pipeline(spark, Path(scratch, "pipeline"))
        found |= {key: stages.answer(pipeline, case) for key, case in stage_cases.items() if key not in found}
        found |= dict(ask(spark, [case for key, case in sql_cases.items() if key not in found], Path(scratch)))
    answers.save(found)


if __name__ == "__main__":
    main()

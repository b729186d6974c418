"""All the SQL cases, in groups."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from jobsite.core.faults import Invalid
from tests.transformations.proof import edges, entries, nestings, tpc
from tests.transformations.proof.answers import Case, edge_tables
from transformations.pipelines import proven
from transformations.pipelines.mistakes import spark_words


def constructs():
    lines = Path(__file__).with_name("constructs.sql").read_text().splitlines()
    queries = [line for line in lines if not line.startswith("--")]
    return [Case(line.removeprefix("ordered: "), ordered=line.startswith("ordered: ")) for line in queries]


def keywords_as_names():
    """Each of Spark's keywords in each place where the grammar takes it for a name, many to a query."""
    forms = [
        "select {0} from (select 1 as `{0}`)",
        "select 1 {0}",
        "select {0}.id from c {0}",
        "with {0} as (select 1 as x) select x from {0}",
    ]
    found = []
    for form in forms:
        taken = [
            sql for word in sorted(spark_words("keywords") - {"true", "false"}) if is_proven(sql := form.format(word))
        ]
        for start in range(0, len(taken), 25):
            found.append(Case(" union all ".join(f"({sql})" for sql in taken[start : start + 25])))
    return found


def is_proven(sql):
    with suppress(proven.Unproven, Invalid):
        return bool(proven.query(sql, nestings.tables()))
    return False


RANDOM = {
    "expressions": partial(nestings.expressions, seed=1, count=600),
    "queries": partial(nestings.queries, seed=1, count=200),
}


def groups():
    return {
        **{name: entries.cases_of(name) for name in entries.NAMES},
        **{name: make() for name, make in RANDOM.items()},
        **{suite: tpc.cases(suite) for suite in tpc.SCALES},
        "constructs": constructs(),
        "keywords": keywords_as_names(),
    }


def lay_out(tables, folder):
    """The Parquet of each table of that set, by its name."""
    if tables in tpc.SCALES:
        return tpc.generate(tables, folder / tables)
    for name, table in edge_tables().items():
        edges.write(table, folder / tables / name)
    return {name: folder / tables / name for name in edge_tables()}

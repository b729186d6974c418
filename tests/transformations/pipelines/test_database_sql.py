import random

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core.faults import Invalid
from tests.transformations.pipelines.documents import read, stage
from transformations.pipelines.database_order import sort_terms
from transformations.pipelines.database_sql import MYSQL, POSTGRESQL, fill
from transformations.pipelines.wiring import wire_stages

VALUES = st.lists(st.sampled_from([*"'\"`\\$;()#\n a", "--", "/*", "*/", "$$"])).map("".join)
QUERY = "select 1--${v}\n, a, 'it''s ${v}', ${v} /* ' */ from t -- \"\nwhere b = '\\\\${v}' and c = ${v}"


@pytest.mark.parametrize(("dialect", "name"), [(POSTGRESQL, "postgres"), (MYSQL, "mysql")])
@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES)
def test_no_value_changes_the_tokens_of_a_query(dialect, name, value):
    def tokens(text):
        return [token.token_type for token in sqlglot.tokenize(fill(QUERY, lambda _: text, dialect), name)]

    assert tokens(value) == tokens("plain")


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("select $x$ ${v} $x$", POSTGRESQL),
        ("select U&'${v}'", POSTGRESQL),
        ('select "${v}"', POSTGRESQL),
        ("select E'\\${v}'", POSTGRESQL),
        ("select $$ ${v}", POSTGRESQL),
        ("select `${v}`", MYSQL),
        ("select '\\${v}'", MYSQL),
        ("select '\\' ${v}", MYSQL),
        ("true) or (true", MYSQL),
    ],
)
def test_a_place_where_a_value_could_break_out_is_refused(sql, dialect):
    with pytest.raises(Invalid):
        fill(sql, lambda _: "a'\"`$", dialect)


@pytest.mark.parametrize(
    ("type", "config", "appends", "overwrites"),
    [
        ("write_mysql", {"table": "t"}, True, False),
        ("write_mysql", {"table": "t", "mode": "upsert", "keys": ["id"]}, False, False),
        ("write_mysql", {"table": "t", "mode": "overwrite"}, False, True),
        ("write_mysql", {"table": "t_${logical_time(yyyyMMdd)}", "mode": "overwrite"}, False, False),
        ("write_postgresql", {"table": "t", "mode": "replace", "condition": "a = ${a}"}, False, True),
        ("write_postgresql", {"table": "t", "mode": "replace", "condition": "a = ${logical_time}"}, False, False),
        ("write_file", {"path": "a.csv"}, False, True),
        ("write_file", {"path": "${logical_time(yyyyMMdd)}.csv"}, False, False),
    ],
)
def test_needs_tell_appends_from_overwrites(type, config, appends, overwrites):
    found = wire_stages([read(), stage("out", type, "t", connection="db", **config)])
    assert (found.faults, found.appends_outside, found.overwrites_outside) == ([], appends, overwrites)
    assert found.files_written == []


def test_a_postponed_read_is_no_write():
    found = wire_stages([stage("t", "read_file", path="${a}.csv"), stage("out", "write_file", "t", path="${b}.csv")])
    assert [[need.stage for need in each] for each in (found.files_read, found.files_written)] == [
        ["t"],
        ["out"],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_outermost_order_is_found_among_others(seed):
    generator = random.Random(seed)
    decoys = ["'order by x'", "`order by`", "(select 1 order by y limit 1)", "sum(a) over (order by z)", "t.limit"]
    terms = [*decoys, "2", "a desc", "if(a, ',', ')') ASC", "border", "format", "'/**/ '", "t.desc"]
    for _ in range(200):
        order = generator.sample(terms, generator.randrange(4))
        gap = generator.choice([" ", "\n", " /* order by c */ ", " -- limit\n"])
        sql = f"select {', '.join(generator.sample(decoys, 2))} from t"
        sql += f"{gap}Order{gap}by {f',{gap}'.join(order)}" * bool(order)
        sql += generator.choice(["", f"{gap}limit 1, 2", " for update", " offset 1 rows", ";"])
        sql = f"({sql})" if generator.random() < 0.3 and not sql.endswith(";") else sql
        found = sort_terms(sql := fill(sql, str, MYSQL), MYSQL)
        assert [term.expression + " desc" * term.is_descending for term in found] == [
            term.removesuffix(" ASC") for term in order
        ]
        assert all(sql[term.place :].startswith("from t") for term in found)

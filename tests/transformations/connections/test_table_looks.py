from transformations.connections.drivers.table_looks import look


def looked(server, table, examination):
    return look({"settings": server.supply, "tables": [(table, examination)], "rows": [0, 10]})["looks"][0]


def test_an_outside_tables_values_are_spelled_like_a_datasets(postgres):
    postgres.sql(r"""
        create table things as select '\x00ff'::bytea a, '{"on": true}'::jsonb b, timestamp '2026-03-01 09:00' c,
            1.50 d, 'NaN'::numeric e, 'inf'::float8 f, repeat('x', 10001) g
    """)
    [row] = looked(postgres, "things", {})["rows"]
    assert row == ["AP8=", '{"on": true}', "2026-03-01T09:00:00", 1.5, "NaN", "Infinity", "x" * 10_000 + "…"]


def test_a_table_that_a_check_refers_to_is_found_in_any_case_as_the_checked_one_is(postgres):
    postgres.sql("create table shops as select 1 id; create table sold as select unnest('{1,2}'::int[]) id")
    check = {"name": "known", "references": {"column": "id", "dataset": "shops"}}
    [found] = looked(postgres, "Sold", {"checks": [check], "others": {"shops": "Shops"}})["findings"]
    assert (found["failing_count"], found["message"]) == (1, "")

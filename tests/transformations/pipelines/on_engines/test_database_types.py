from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.transformations.pipelines.documents import load, query, read, write

embedded = pytest.mark.parametrize("spark", ["sail"], indirect=True)
NOON = datetime(2027, 3, 1, 12, 0, 0, 123456, tzinfo=UTC)
NAIVE = NOON.replace(tzinfo=None)
ID = "0b0e6f3c-6f0a-4c3e-9d59-0c1d2e3f4a5b"
TEXTS = ["\ufeffstart", "", None, "NULL", "\\.", "\\N", 'say "hi", ok', "a\r\nb\n", "C:\\dir\\", "it's 100% 😀", " "]


def check_types(pipeline, database, cases):
    """Each case is a declaration, a literal, and the type and value that must come of them."""
    database.sql(
        f"create table source ({', '.join(f'c{index} {case[0]}' for index, case in enumerate(cases))})",
        f"insert into source values ({', '.join(case[1] for case in cases)}), ({', '.join('null' for _ in cases)})",
    )
    stages = [query(database, table="source"), write("db")]
    assert [column.type for column in pipeline.validate(*stages).schemas["db"]] == [case[2] for case in cases]
    assert pipeline.result(*stages) == [tuple(case[3] for case in cases), (None,) * len(cases)]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgresql_types(pipeline, database):
    database.sql(f"alter database {database.settings['database']} set timezone = 'Asia/Tokyo'")
    database.sql(f"alter database {database.settings['database']} set datestyle = 'German'")
    cases = [
        ("boolean", "false", "boolean", False),
        ("smallint", "-3", "smallint", -3),
        ("bigint", "9223372036854775807", "bigint", 2**63 - 1),
        ("float8", "'-Infinity'", "double", float("-inf")),
        ("numeric(20,2)", "123456789012345678.91", "decimal(20,2)", Decimal("123456789012345678.91")),
        ("numeric", "0.1", "decimal(38,18)", Decimal("0.1")),
        ("numeric(50)", "1e45", "string", "1" + "0" * 45),
        ("date", "'2027-03-01'", "date", date(2027, 3, 1)),
        ("timestamptz", "'2027-03-01 14:00:00.123456+02'", "timestamp", NOON),
        ("timestamp", "'2027-03-01 12:00:00.123456'", "timestamp_ntz", NAIVE),
        ("interval", "'90 minutes'", "string", "PT1H30M"),
        ("uuid", f"'{ID}'", "string", ID),
        ("jsonb", """'{"a": [1]}'""", "string", '{"a": [1]}'),
        ("bytea", "'\\x00ff'", "binary", b"\0\xff"),
        ("int[]", "'{1,NULL}'", "array<int>", [1, None]),
        ("text[]", "array['a,\"b', 'NULL', '', null]", "array<string>", ['a,"b', "NULL", "", None]),
        ("numeric(4,1)[]", "'{1.5}'", "array<decimal(4,1)>", [Decimal("1.5")]),
        ("timestamptz[]", "'{}'", "array<timestamp>", []),
    ]
    check_types(pipeline, database, cases)


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_mysql_types(pipeline, database, capsys):
    database.sql("set time_zone = '+02:00'")
    cases = [
        ("tinyint unsigned", "255", "smallint", 255),
        ("int(5) zerofill", "42", "bigint", 42),
        ("bigint unsigned", "18446744073709551615", "decimal(20,0)", 2**64 - 1),
        ("decimal(20,2)", "-123456789012345678.91", "decimal(20,2)", Decimal("-123456789012345678.91")),
        ("float", "16777215", "float", 16777215.0),
        ("double", "0.30000000000000004e0", "double", 0.1 + 0.2),
        ("bit(1)", "1", "boolean", True),
        ("bit(9)", "257", "bigint", 257),
        ("date", "'0000-00-00'", "date", None),
        ("timestamp(6) null", "'2027-03-01 14:00:00.123456'", "timestamp", NOON),
        ("datetime(6)", "'2027-03-01 12:00:00.123456'", "timestamp_ntz", NAIVE),
        ("time", "'-100:00:00'", "string", "-100:00:00"),
        ("year", "2027", "smallint", 2027),
        ("uuid", f"'{ID}'", "string", ID),
        ("json", """'{"a": [1]}'""", "string", '{"a": [1]}'),
        ("varchar(9) character set latin1", "'Köln'", "string", "Köln"),
        ("enum('a', 'b')", "'b'", "string", "b"),
        ("blob", "x'00ff'", "binary", b"\0\xff"),
    ]
    check_types(pipeline, database, cases)
    assert "zero dates in `c8`, read as NULL: 1" in capsys.readouterr().out


@embedded
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize("value", ["'infinity'::date", "'NaN'::numeric", "'{{1},{2}}'::int[]"])
def test_a_value_that_no_type_holds_is_never_a_silent_null(pipeline, database, value):
    error = pipeline.run(query(database, query=f"select {value} as odd"), write("db")).error
    assert "`odd` holds a value" in error.message


@embedded
def test_any_text_comes_back_as_it_was_written(pipeline, database):
    pipeline.dataset("t", {"text": TEXTS})
    assert pipeline.run(read(), load(database)).error is None
    assert database.sql("select * from target") == [(text,) for text in TEXTS]
    assert pipeline.result(query(database, table="target"), write("db")) == [(text,) for text in TEXTS]


def test_a_new_table_holds_every_type(pipeline, database):
    values = {
        "flag": True,
        "big": -(2**63),
        "ratio": 0.1 + 0.2,
        "price": Decimal("12345678901234567890.12"),
        "day": date(1900, 1, 1),
        "at": NOON,
        "bytes": b"\0'\\\xff",
        "tags": ['a"\\', None, "NULL"],
        "nested": {"a": 1},
    }
    pipeline.dataset("t", pa.table({name: [value, None] for name, value in values.items()}))
    assert pipeline.run(read(), load(database)).error is None
    if database.kind == "mysql":
        values |= {"at": NAIVE, "tags": '["a\\"\\\\",null,"NULL"]', "nested": '{"a":1}'}
    assert database.sql("select * from target") == [tuple(values.values()), (None,) * len(values)]


@embedded
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_an_unsized_numeric_is_rounded_only_where_the_server_computed_it(pipeline, database):
    exact = query(database, query="select 0.25000000000000000000000 as n, array[1.5::numeric] as a, 2::money as m")
    assert pipeline.result(exact, write("db")) == [(Decimal("0.25"), [Decimal("1.5")], 2)]
    database.sql(
        "create table t as select n, 0.1234567890123456789 as odd from unnest(array[0, 1, 1]) n",
        "create view v as select avg(n), array[-avg(n), 0, null] as a, avg(n * 0) as z, avg(null::int) as e from t",
    )
    mean = Decimal("0.666666666666666667")
    assert pipeline.result(query(database, query="select avg(n) from t"), write("db")) == [(mean,)]
    assert pipeline.result(query(database, table="v"), write("db")) == [(mean, [-mean, 0, None], 0, None)]
    for value in ("odd", "n * 1e-19", "array[0, 1e-19]"):
        error = pipeline.run(query(database, query=f"select {value} as odd from t"), write("db")).error
        assert "`odd` holds a value" in error.message

import pytest

from tests.transformations.pipelines.documents import load, places, query, read, stage, write

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
ALL = "select * from target order by 1"


def tables(database):
    schema = "current_schema()" if database.kind == "postgresql" else "database()"
    return database.sql(f"select table_name from information_schema.tables where table_schema = {schema}")


def hundred_rows(database):
    rows = [(number, f"old {number}") for number in range(100)]
    database.sql(
        "create table target (id int primary key, note varchar(10))",
        "create index by_note on target (note)",
        f"insert into target values {str(rows)[1:-1]}",
    )
    return rows


def test_an_append_creates_the_table_and_then_adds_to_it(pipeline, database):
    pipeline.dataset("t", {"id": [1], 'Odd `"name" %s': ["a"]})
    assert pipeline.validate(read(), load(database)).errors == []
    assert tables(database) == []
    for _ in range(2):
        assert pipeline.run(read(), load(database), append_marker=pipeline.folder / "marker").error is None
    assert database.sql(ALL) == [(1, "a"), (1, "a")]
    assert (pipeline.folder / "marker").exists()


def test_a_table_of_doubles_and_text_takes_a_files_exact_amounts(pipeline, database):
    database.sql("create table target (cost double precision, price text)", "insert into target values (0.5, '$2')")
    pipeline.file("a.csv", 'cost,price\n1234.56,"$1,000.10"\n')
    assert pipeline.run(stage("t", "read_file", path="a.csv"), load(database)).error is None
    assert database.sql(ALL) == [(0.5, "$2"), (1234.56, "1000.10")]


def test_key_index_and_grant_survive_an_overwrite(pipeline, database):
    hundred_rows(database)
    if database.kind == "postgresql":
        database.sql("grant select on target to public")
        facts = [
            "select indexdef from pg_indexes where tablename = 'target'",
            "select relacl::text from pg_class where relname = 'target'",
        ]
    else:
        database.sql("grant select on target to loader")
        facts = ["show create table target", "show grants"]
    before = [sorted(database.sql(fact), key=str) for fact in facts]
    pipeline.dataset("t", {"NOTE": ["new"] * 50, "id": range(50)})
    assert pipeline.run(read(), load(database, mode="overwrite")).error is None
    assert database.sql(ALL) == [(number, "new") for number in range(50)]
    assert [sorted(database.sql(fact), key=str) for fact in facts] == before
    assert "by_note" in str(before)


@pytest.mark.long
@pytest.mark.parametrize(
    "config",
    [{"mode": "overwrite"}, {}, {"mode": "upsert", "keys": ["id"]}, {"mode": "replace", "condition": "id >= 0"}],
)
def test_a_load_that_fails_halfway_leaves_the_old_rows(pipeline, database, config):
    old = hundred_rows(database)
    notes = ["new"] * 80_000
    notes[60_000] = "far too long for its column"
    pipeline.dataset("t", {"id": range(100, 80_100), "note": notes})
    error = pipeline.run(read(), load(database, **config)).error
    assert (error.stage, "too long" in error.message, "note" in error.message) == ("load", True, True)
    assert database.sql(ALL) == old


def test_a_failed_first_load_leaves_no_table(pipeline, database):
    pipeline.dataset("t", {"id": [1, 1]})
    assert "uplicate" in pipeline.run(read(), load(database, keys=["id"])).error.message
    assert tables(database) == []


def test_an_upsert_updates_by_key_and_keeps_other_columns(pipeline, database):
    database.sql("create table target (id int primary key, note text, kept int default 7)")
    database.sql("insert into target values (1, 'a', 1), (2, 'b', 2)")
    pipeline.dataset("t", {"id": [2, 3], "note": ["B", None]})
    for _ in range(2):
        assert pipeline.run(read(), load(database, mode="upsert", keys=["ID"])).error is None
        assert database.sql(ALL) == [(1, "a", 1), (2, "B", 2), (3, None, 7)]


def test_an_upsert_changes_no_row_that_clashes_on_another_key(pipeline, database):
    database.sql("create table target (id int primary key, code int unique)", "insert into target values (1, 5)")
    pipeline.dataset("t", {"id": [2], "code": [5]})
    assert "uplicate" in pipeline.run(read(), load(database, mode="upsert", keys=["id"])).error.message
    assert database.sql(ALL) == [(1, 5)]


@pytest.mark.parametrize(("ids", "cause"), [([1, 1], "have the key `1, x`"), ([1, None], "no value in the key `id`")])
def test_an_upsert_refuses_repeated_and_missing_keys(pipeline, database, ids, cause):
    pipeline.dataset("t", {"id": ids, "part": ["x", "x"]})
    assert cause in pipeline.run(read(), load(database, mode="upsert", keys=["id", "part"])).error.message


@pytest.mark.long
def test_replace_takes_only_the_matching_rows_and_only_matching_new_ones(pipeline, database):
    database.sql("create table target (region text, n int)", "insert into target values ('east', 1), ('west', 2)")
    pipeline.dataset("t", {"region": ["west"], "n": [3]})
    stages = [read(), load(database, mode="replace", condition="region = ${region}")]
    assert pipeline.run(*stages, params={"region": "west"}).error is None
    for other in ("east", "x' or 'a' = 'a"):
        assert pipeline.run(*stages, params={"region": other}).error.field == "condition"
    assert database.sql(ALL) == [("east", 1), ("west", 3)]


def test_editing_shows_every_column_that_does_not_fit(pipeline, database):
    database.sql("create table target (id int not null, amount int, name text)")
    pipeline.dataset("t", {"amount": [1.5], "nmae": ["a"]})
    errors = pipeline.validate(read(), load(database, mode="upsert", keys=["amount"])).errors
    assert places(errors) == [("load", "table")] * 3 + [("load", "keys")]
    assert "`amount` is `double` here" in errors[0].message
    assert errors[1].hint == "Did you mean `name`?"
    assert "needs a value for `id`" in errors[2].message


def test_editing_checks_the_condition(pipeline, database):
    database.sql("create table target (id int)")
    pipeline.dataset("t", {"id": [1]})
    errors = pipeline.validate(read(), load(database, mode="replace", condition="dya = 1")).errors
    assert places(errors) == [("load", "condition")]
    assert "dya" in errors[0].message


def test_an_overwrite_that_would_cascade_is_refused(pipeline, database):
    hundred_rows(database)
    database.sql("create table child (id int, foreign key (id) references target (id) on delete cascade)")
    pipeline.dataset("t", {"id": [1]})
    assert "rows of `child` too" in pipeline.run(read(), load(database, mode="overwrite")).error.message


def test_a_table_that_cascades_to_itself_can_be_overwritten_but_not_replaced_in_part(pipeline, database):
    database.sql("create table target (id int primary key, up int references target (id) on delete cascade)")
    pipeline.dataset("t", {"id": [1]})
    assert pipeline.run(read(), load(database, mode="overwrite")).error is None
    assert pipeline.run(read(), load(database, mode="replace", condition="id = 1")).error.field == "mode"


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_a_table_without_transactions_is_refused(pipeline, database):
    database.sql("create table target (id int) engine = MyISAM")
    pipeline.dataset("t", {"id": [1]})
    assert "no transactions" in pipeline.run(read(), load(database)).error.message


def test_no_table_is_loaded_while_another_sink_does_not_fit(pipeline, database):
    database.sql("create table other (x int)")
    pipeline.dataset("t", {"id": [1]})
    report = pipeline.run(read(), write("t"), load(database), load(database, name="second", table="other"))
    assert report.error.stage == "second"
    assert tables(database) == [("other",)]


def test_a_refused_login_postpones_the_checks_and_fails_the_run(pipeline, database):
    pipeline.supplies.connections["db"] = database.supply | {"password": "wrong"}
    pipeline.dataset("t", {"id": [1]})
    validation = pipeline.validate(read(), load(database))
    assert validation.errors == []
    assert "Could not connect" in validation.postponed["load"]
    assert pipeline.run(read(), load(database), append_marker=pipeline.folder / "marker").error.field == "connection"
    assert not (pipeline.folder / "marker").exists()


only_mysql = pytest.mark.parametrize("database", ["mariadb"], indirect=True)
only_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)


@pytest.fixture
def keys_required(mariadb_server):
    name = "innodb_force_primary_key" if "MariaDB" in mariadb_server.get_server_info() else "sql_require_primary_key"
    mariadb_server.query(f"set global {name} = on")
    yield
    mariadb_server.query(f"set global {name} = off")


@pytest.mark.long
@only_mysql
def test_a_server_that_requires_primary_keys_takes_every_mode(pipeline, database, keys_required):
    pipeline.dataset("t", {"id": [1, 2], "note": ["a", "b"]})
    for _ in range(2):
        assert pipeline.run(read(), load(database, mode="upsert", keys=["id"])).error is None
        assert pipeline.run(read(), load(database, table="keyless")).error is None
    assert database.sql(ALL) == [(1, "a"), (2, "b")]
    assert pipeline.result(query(database, table="keyless"), write("db")) == [(1, "a"), (2, "b")] * 2
    assert pipeline.run(read(), load(database, table="keyless", mode="overwrite")).error is None


@only_mysql
def test_an_upsert_by_a_key_on_the_start_of_a_text_compares_the_whole_text(pipeline, database):
    database.sql("create table target (url text, n int, part int, unique (part, url(3)))")
    database.sql("insert into target values ('abc/1', 1, 0)")
    stages = [read(), load(database, mode="upsert", keys=["url", "part"])]
    pipeline.dataset("t", {"url": ["abc/1", "xyz/1"], "n": [2, 3], "part": [0, 0]})
    assert pipeline.run(*stages).error is None
    pipeline.dataset("t", {"url": ["abc/2"], "n": [4], "part": [0]})
    assert "uplicate" in pipeline.run(*stages).error.message
    assert database.sql(ALL) == [("abc/1", 2, 0), ("xyz/1", 3, 0)]


def guarded(database, *policies):
    database.sql(
        "create table target (id int primary key generated always as identity, team text, note text default 'usual')",
        "insert into target (team) values ('ours'), ('theirs')",
        "alter table target enable row level security, force row level security",
        *(f"create policy p{number} on target {policy}" for number, policy in enumerate(policies)),
    )


def past_the_policies(database):
    return database.sql("alter table target no force row level security", "select id, team from target order by id")


@only_postgres
def test_each_mode_works_within_row_level_security(pipeline, database):
    guarded(database, "using (team = 'ours')")
    for id, config, ids in [
        (3, {}, [1, 3]),
        (4, {"mode": "overwrite"}, [4]),
        (5, {"mode": "replace", "condition": "id > 4"}, [4, 5]),
        (5, {"mode": "upsert", "keys": ["id"]}, [4, 5]),
    ]:
        pipeline.dataset("t", {"id": [id], "team": ["ours"]})
        assert pipeline.run(read(), load(database, **config)).error is None
        assert database.sql(ALL) == [(each, "ours", "usual") for each in ids]
    pipeline.dataset("t", {"id": [6], "team": ["theirs"]})
    assert "violates row-level security" in pipeline.run(read(), load(database, mode="overwrite")).error.message
    assert past_the_policies(database) == [(2, "theirs"), (4, "ours"), (5, "ours")]


@only_postgres
@pytest.mark.parametrize(
    ("policies", "cause"), [([], "hides 1 of the new rows"), (["for select using (true)"], "deleting 2 old rows")]
)
def test_an_overwrite_that_policies_would_turn_into_an_append_fails(pipeline, database, policies, cause):
    guarded(database, "for insert with check (true)", *policies)
    pipeline.dataset("t", {"id": [3], "team": ["ours"]})
    assert cause in pipeline.run(read(), load(database, mode="overwrite")).error.message
    assert pipeline.run(read(), load(database)).error is None
    assert past_the_policies(database) == [(1, "ours"), (2, "theirs"), (3, "ours")]


@only_postgres
def test_a_long_column_name_is_found_again_and_no_two_names_become_one(pipeline, database):
    long = "ü" * 32
    pipeline.dataset("t", {f"{long} id": [1], f"a{long}": [2]})
    for mode in ("upsert", "upsert", "overwrite"):
        assert pipeline.run(read(), load(database, mode=mode, keys=[f"{long} id"])).error is None
    assert database.sql(ALL) == [(1, 2)]
    assert f"cut this name to `{long[:31]}`" in pipeline.validate(read(), load(database, table=long)).errors[0].message
    pipeline.dataset("t", {f"{long} id": [1], f"{long} other": [2]})
    assert "would cut both" in pipeline.validate(read(), load(database)).errors[0].message

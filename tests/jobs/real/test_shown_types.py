import pytest

from tests.jobs.real.test_connections import stage, upload

STAGES = [
    stage("raw", "read_file", path="a.csv"),
    stage("recent", "filter", "raw", condition="day >= '2027-02-01'"),
    stage("out", "write_dataset", "recent", dataset="out"),
]


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_version_keeps_the_types_that_its_check_found_through_a_change_of_settings(live, is_applied):
    upload(live, "a.csv", "day\n31.01.2027\n")
    if is_applied:
        live.call("POST", "/apply", {"jobs": {"sift": {"type": "spark", "stages": STAGES}}})
    else:
        live.save("sift", type="spark", stages=STAGES)
    upload(live, "a.csv", "day\nunknown\n")
    live.save("sift", type="spark", stages=STAGES, description="Only this has changed.")
    assert "`day` was `date` when the job was saved" in live.run("sift")["error"]


SALES = "share,price,cost\n12.5%,$1.10,0.10\n"


def loading(dataset="out", **options):
    return [
        stage("raw", "read_file", path="a.csv", **options),
        stage("out", "write_dataset", "raw", dataset=dataset, mode="append"),
    ]


def test_a_dataset_of_text_and_doubles_goes_on_taking_appends(live):
    upload(live, "a.csv", SALES)
    live.save("load", type="spark", stages=loading(types={"share": "string", "price": "string", "cost": "double"}))
    live.succeed("load")
    live.save("load", type="spark", stages=loading())
    assert "`share` stays text" in live.log(live.succeed("load", confirm=True)["id"])
    assert live.rows("out") == [{"share": "12.5%", "price": "$1.10", "cost": 0.1}] * 2


def test_money_is_shown_and_downloaded_exactly(live):
    upload(live, "a.csv", "k;amount\na;1.234,56\na;0,10\na;0,20\na;2.500,00\nb;10.000.000.000,00\n")
    total = stage("sums", "sql", "raw", query="select k, sum(amount) as total from raw group by k order by k")
    live.save("add", type="spark", stages=[STAGES[0], total, stage("out", "write_dataset", "sums", dataset="out")])
    assert live.succeed("add")["engine_used"] == "sail"
    assert [row["total"] for row in live.rows("out")] == [3734.86, 10**10]
    download = live.site.api.get(f"{live.path}/datasets/out/download?format=csv")
    assert download.text.replace('"', "").split()[1:] == ["a,3734.86", "b,10000000000.00"]


@pytest.mark.parametrize("how", [{"mode": "append"}, {"mode": "merge", "keys": ["code"]}])
def test_the_next_file_may_have_codes_of_digits_under_names_in_capitals(live, how):
    upload(live, "a.csv", "code,name\nA1,x\n")
    live.save("load", type="spark", stages=[STAGES[0], stage("out", "write_dataset", "raw", dataset="out", **how)])
    live.succeed("load")
    upload(live, "a.csv", "CODE,Name\n100,y\n")
    live.succeed("load", confirm=True)
    assert live.rows("out") == [{"code": "A1", "name": "x"}, {"code": "100", "name": "y"}]

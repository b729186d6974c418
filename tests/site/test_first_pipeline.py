from tests.flights import flight_files, late_by_airline

QUERY = "select name, count(*) n from late join airlines using (carrier) group by 1"
STAGES = [
    {"name": "flights", "type": "read_file", "config": {"path": "flights.csv"}},
    {"name": "airlines", "type": "read_file", "config": {"path": "airlines.csv"}},
    {"name": "late", "type": "filter", "inputs": ["flights"], "config": {"condition": "arr_delay > ${minutes}"}},
    {"name": "counted", "type": "sql", "inputs": ["late", "airlines"], "config": {"query": QUERY}},
    {"name": "out", "type": "write_dataset", "inputs": ["counted"], "config": {"dataset": "late-by-airline"}},
]


def test_late_arrivals_per_airline_are_counted_through_the_api_alone(site, live):
    for name, content in flight_files().items():
        site.api.put(f"{live.path}/files/{name}", content=content).raise_for_status()
    live.save("late-arrivals", type="spark", stages=STAGES, params={"minutes": 15})
    run = live.succeed("late-arrivals")
    assert "read 336,776 rows" in live.log(run["id"])
    assert {row["name"]: row["n"] for row in live.rows("late-by-airline")} == late_by_airline(15)

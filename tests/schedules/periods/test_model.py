"""Random work through the API, in which nobody confirms anything. `STEPS=400 SEEDS=20` makes a long run."""

import os
import random
from collections import Counter
from itertools import pairwise

import pytest

from jobs.runs.models import Run
from schedules.builds.models import Build
from schedules.planning import verdicts
from tests.schedules.periods.works import DAY_OF_RAW, Works, at, date_of
from transformations.datasets.contents import row_objects
from transformations.datasets.snapshots import view_of

STEPS, SEEDS = int(os.environ.get("STEPS", "60")), int(os.environ.get("SEEDS", "1"))
DAYS = range(1, 6)
NAMES = ["raw", "days", "log", "pairs", "total"]
MERGED = ["latest", "versions"]


class Team:
    """orders (PostgreSQL) → raw (only new rows) → days → log (appends), and days → pairs → total (a snapshot).

    `latest` merges what is new in raw, and `versions` each day's rows of it, with history.
    """

    def __init__(self, works, database, seed):
        self.works, self.database, self.random = works, database, random.Random(seed)
        self.stage, self.bonus, self.rate, self.hour = "orders", 0, 1, 2
        self.amounts, self.under_way, self.held, self.seen = iter(range(1, 10**6)), [], {}, Counter()
        database.sql("create table orders (id serial primary key, day text, amount bigint)")
        works.call("PUT", "/connections/shop", database.document)
        self.add_orders()
        self.save_raw()
        self.save_days()
        total = "[(ctx.logical_date, sum(row['amount'] for row in read('{}')))]"
        own = {"dataset": "days", "partition": "${logical_date}"}
        two = {"dataset": "days", "partitions": {"from": "${logical_date(-1d)}", "to": "${logical_date}"}}
        works.job("log", "append", total.format("days"), own, active=True, trigger_by={"success": ["days"]})
        works.job("pairs", "partition", total.format("days"), two)
        works.job("total", "snapshot", total.format("pairs"), "pairs", active=True, trigger_by={"success": ["pairs"]})
        by_day = {"keys": ["day"], "order_by": "amount", "delete_when": "amount % 4 = 0"}
        new_rows = "[(row['day'], row['amount']) for row in read('raw')]"
        works.job("latest", "merge", new_rows, {"dataset": "raw", "incremental": True}, merge=by_day)
        own_rows = f"[(row['day'], row['amount']) for row in {DAY_OF_RAW}]"
        works.job("versions", "merge", own_rows, "raw", merge=by_day | {"history": True})
        works.run("raw")

    def save_raw(self):
        source = {"connection": "shop", "table": "orders", "mark_column": "id"}
        sink = {"dataset": "raw", "mode": "append"}
        stages = [
            {"name": self.stage, "type": "read_postgresql", "config": source},
            {"name": "out", "type": "write_dataset", "inputs": [self.stage], "config": sink},
        ]
        self.works.call("PUT", "/jobs/raw", {"type": "spark", "stages": stages})

    def save_days(self):
        code = f"[(ctx.logical_date, sum(row['amount'] for row in {DAY_OF_RAW}) * ctx.params['rate'] + {self.bonus})]"
        timing = {"cron": f"0 {self.hour} * * *"}
        self.works.job("days", "partition", code, "raw", params={"rate": self.rate}, schedule=timing)

    def ask(self, path, body=None):
        reply = self.works.call("POST", path, body, None)
        self.seen["asked first"] += any(fault.get("field") == "confirm" for fault in reply.get("errors", []))

    def some(self, rows):
        keys = list(rows.order_by("-pk").values_list("pk", flat=True)[:15])
        return self.random.choice(keys) if keys else 0

    def some_days(self):
        first, last = sorted(self.random.choices(DAYS, k=2))
        return {"start": date_of(first), "end": date_of(last)}

    def some_time(self):
        return at(self.random.choice(DAYS), self.random.choice([0, 2, 13]))

    def add_orders(self):
        for day in self.random.choices(DAYS, k=3):
            self.database.sql(f"insert into orders (day, amount) values ('{date_of(day)}', {next(self.amounts)})")

    def purge_orders(self):
        self.database.sql("delete from orders where id = (select min(id) from orders)")

    def rename(self):
        self.stage = f"orders{next(self.amounts)}"
        self.save_raw()

    def edit(self):
        setattr(self, self.random.choice(["bonus", "rate", "hour"]), self.random.randrange(1, 24))
        self.save_days()

    def run(self):
        name = self.random.choice(NAMES + MERGED)
        params = {"rate": 7} if name == "days" and self.random.random() < 0.2 else {}
        self.ask(f"/jobs/{name}/runs", {"logical_time": self.some_time(), "params": params})

    def rerun(self):
        self.ask(f"/runs/{self.some(Run.objects.all())}/rerun")

    def backfill(self):
        body = self.some_days() | {"downstream": self.random.random() < 0.6}
        self.ask(f"/jobs/{self.random.choice([*NAMES[1:4], 'versions'])}/backfills", body)

    def build(self):
        build = {"type": self.random.choice(["single", "full"]), "targets": self.random.sample(NAMES + MERGED, 2)}
        build |= {"force": self.random.random() < 0.2}
        self.ask(
            "/builds", {"build": build} | self.random.choice([self.some_days(), {"logical_time": self.some_time()}])
        )

    def repair(self):
        self.ask("/builds", {"build": {"targets": NAMES[1:] + MERGED}, "start": date_of(1), "end": date_of(5)})
        while self.under_way:
            self.end()
        self.works.settle()

    def retry(self):
        self.ask(f"/builds/{self.some(Build.objects.filter(status__in=['failed', 'cancelled']))}/retry")

    def cancel(self):
        kind, model = self.random.choice([("runs", Run), ("runs", Run), ("builds", Build)])
        self.ask(f"/{kind}/{self.some(model.objects.filter(finished_at=None))}/cancel")

    def roll_back(self):
        # An incremental load goes on after a rollback only if a person confirms it.
        name = self.random.choice(NAMES[1:] + MERGED)
        if last := self.works.call("GET", f"/datasets/{name}")["transaction"]:
            self.ask(f"/datasets/{name}/rollback", {"transaction": self.random.randint(max(1, last - 3), last)})
            self.held.pop(name, None)

    def begin(self):
        self.works.shop.clock()
        if queued := self.works.shop.queued():
            self.under_way.append(self.works.begin(self.random.choice(queued), self.random.random() < 0.1))

    def end(self):
        if self.under_way:
            self.works.end(*self.under_way.pop(self.random.randrange(len(self.under_way))))
            self.check_nothing_is_lost_or_doubled()

    def work(self):
        """Runs overlap, and end in any order."""
        for _ in range(self.random.choice([2, 10, 40])):
            self.random.choice([self.begin, self.end])()

    def step(self):
        weights = {self.work: 10, self.run: 4, self.build: 4, self.backfill: 2, self.rerun: 2, self.retry: 2}
        weights |= dict.fromkeys([self.add_orders, self.purge_orders, self.rename, self.edit, self.cancel], 1)
        weights |= {self.repair: 1.5, self.roll_back: 1}
        self.random.choices([*weights], [*weights.values()])[0]()
        self.check_nothing_is_lost_or_doubled()
        self.check_what_is_fresh()
        remembered = self.works.call("GET", "/freshness")
        verdicts._last_found.clear()
        assert self.works.call("GET", "/freshness") == remembered

    def check_nothing_is_lost_or_doubled(self):
        for name in NAMES:
            rows = self.works.rows(name)
            kept = rows if name in ("raw", "log") else [day for day, _ in rows]
            once = Counter(amount if name == "raw" else day for day, amount in rows)
            assert max(once.values(), default=1) == 1, (name, rows)
            before = self.held.get(name, [])
            assert kept >= before if name == "total" else set(kept) >= set(before), (name, before, rows)
            self.held[name] = kept
        for name in MERGED:
            keys = [row if name == "versions" else row[0] for row in self.works.rows(name)]
            assert len(keys) == len(set(keys)), (name, keys)

    def check_fresh_merges(self, raw):
        last = dict(raw)
        if self.works.freshness("latest")["state"] == "fresh":
            self.seen["fresh merge"] += 1
            assert self.works.rows("latest") == [row for row in last.items() if row[1] % 4]
        held = row_objects(view_of(self.works.shop.dataset("versions"), "main"), 0, 100_000)
        for day in (day for day, state in self.works.states("versions").items() if state == "fresh"):
            self.seen["fresh history"] += 1
            times = [amount for of, amount in raw if of == day]
            found = sorted((row["valid_from"], row["valid_to"]) for row in held if row["day"] == day)
            assert found == [pair for pair in pairwise([*times, None]) if pair[0] % 4], day

    def check_what_is_fresh(self):
        raw, made = self.works.rows("raw"), {name: dict(self.works.rows(name)) for name in NAMES[1:]}
        self.check_fresh_merges(raw)
        days = {day: sum(n for of, n in raw if of == day) * self.rate + self.bonus for day in map(date_of, DAYS)}

        def pair(day):
            return sum(days[each] for each in (date_of(int(day[-2:]) - 1), day) if each in made["days"])

        for name, expected in {"days": days.get, "log": days.get, "pairs": pair}.items():
            states = self.works.states(name)
            assert made[name].keys() <= states.keys()
            for day, state in states.items():
                self.seen[state] += 1
                assert state != "fresh" or made[name][day] == expected(day), (name, day)
        if self.works.freshness("total")["state"] == "fresh":
            self.seen["fresh total"] += 1
            assert list(made["total"].values()) == [sum(map(pair, made["pairs"]))]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_period_is_doubled_no_row_is_lost_and_what_is_fresh_is_right(shop, postgres, tmp_path, seed):
    works = Works(shop, tmp_path)
    team = Team(works, postgres, seed)
    for _ in range(STEPS):
        team.step()
    while team.under_way:
        team.end()
    works.settle()
    assert works.build("total", *MERGED, start=date_of(1), end=date_of(5))["status"] == "succeeded"
    team.check_nothing_is_lost_or_doubled()
    team.check_what_is_fresh()
    assert set(works.states("pairs").values()) == {"fresh"} and team.seen["fresh total"]
    assert team.seen["fresh merge"] and team.seen["fresh history"]
    assert set(postgres.sql("select day, amount from orders")) <= set(works.rows("raw"))
    print(dict(team.seen), f"{Run.objects.count()} runs")

"""Runs a site under faults, lets it heal, and checks what it has promised."""

import argparse
import json
import signal
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from jobsite.core.launcher import remove_tree
from tests.drill import checks, faults
from tests.drill.records import Records, read_site, unfinished
from tests.drill.site import Site
from tests.drill.workload import Api, Workload
from tests.receivers import WebhookReceiver

# A busy machine is slow to work off a backlog, so what counts as stuck is the time without progress.
STUCK_SECONDS, HEALING_SECONDS = 120, 900
BREACHES_SHOWN = 8


def main():
    parser = argparse.ArgumentParser(prog="make drill", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults and their times")
    parser.add_argument("--minutes", type=float, default=10, help="how long the faults go on; from 1 to 60")
    options = parser.parse_args()
    if not 1 <= options.minutes <= 60:
        parser.error("--minutes must be from 1 to 60.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="jobsite-drill-"))
    print(f"Seed {options.seed}, {options.minutes:g} min, in {folder}", flush=True)
    records = drill(Site(folder), options.seed, options.minutes * 60)
    if report(records):
        remove_tree(folder)
        return 0
    (folder / "records.json").write_text(json.dumps(asdict(records), indent=1, default=str))
    print(f"The logs, records, database and data are kept in {folder}")
    return 1


def drill(site, seed, seconds):
    try:
        # The first answers are errors, so that some alerts have to be tried again.
        with WebhookReceiver(502, 200, 503) as receiver:
            site.start()
            api = Api(site)
            workload = Workload(api, seed, receiver.url, site.database.shop_settings())
            workload.start()
            saboteur = faults.Saboteur(site, seed)
            saboteur.perform(faults.plan(seed, seconds), seconds)
            ticking_until = heal(site, saboteur, workload)
            seen = (workload.events_posted, workload.started, workload.cancelled, receiver.accepted)
            records = Records(
                seconds, saboteur.done, workload.first_ticks, ticking_until, *seen, saboteur.ended_by_itself
            )
            records.decided = workload.decided
            read_site(records, site, api)
    finally:
        left = site.stop()
    records.processes_left = left
    records.logs = {part.log.name: part.log.read_text(errors="replace") for part in site.parts}
    return records


def heal(site, saboteur, workload):
    """Gives the time until which every tick is owed. What does not settle is left for the checks to find."""
    end = datetime.now(UTC)

    owed = "select next_tick from definitions_job where next_tick <= %s order by 1"
    settle(site, saboteur, lambda connection: connection.execute(owed, [end]).fetchall() or not site.urls())
    workload.stop_clients()
    workload.stop_ticks()
    settle(site, saboteur, unfinished)
    print(f"{time.strftime('%T')}  Healing took {(datetime.now(UTC) - end).total_seconds():.0f} s", flush=True)
    return end


def settle(site, saboteur, work_left):
    began = changed = time.monotonic()
    before = None
    while (now := time.monotonic()) < min(changed + STUCK_SECONDS, began + HEALING_SECONDS):
        saboteur.tend()
        with suppress(psycopg.OperationalError), site.database.connect() as connection:
            if not (left := work_left(connection)):
                return
            if left != before:
                before, changed = left, now
        time.sleep(0.5)


def report(records):
    """Whether every check passed."""
    print()
    for what, (count, _) in checks.counts(records).items():
        print(f"{count:>7,}  {what}")
    print()
    breaches = {check.__name__.replace("_", " "): list(check(records)) for check in checks.CHECKS}
    for promise, found in breaches.items():
        print(f"{'BREACH' if found else 'ok':>7}  {promise}")
        for breach in found[:BREACHES_SHOWN]:
            print(f"{'':9}  {breach}")
        if found[BREACHES_SHOWN:]:
            print(f"{'':9}  and {len(found) - BREACHES_SHOWN:,} more")
    return not any(breaches.values())


if __name__ == "__main__":
    sys.exit(main())

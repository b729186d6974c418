"""`python -m tests.site.stored_homes.make` stores a home of this version, which every later one has to open.

It is a backup, made on the oldest PostgreSQL that Jobsite supports (fetched if need be), which any machine can load.
"""

import json
import lzma
import re
import socket
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from psycopg import sql

from jobsite.site.startup import OLDEST_POSTGRES
from tests.receivers import WebhookReceiver
from tests.site.backup.homes import connect, content_of, database_of, start_on_hold, succeed, unstarted_site
from tests.site.stored_homes.answers import answer, is_audit
from tests.site.stored_homes.furnishing import PROJECT, furnish, leave_work_queued

# These tell of the code or of the moment, or repeat what others give.
_NOT_STORED = re.compile(
    r"/(cron|stages|spl/.*|system.*|jobsite.schema.json|.*(overview|metrics|choices|search|download|column|profile|compare))|.*audit/export|/resources/.*|.*/artifacts/.*|.*/groups/{group}"
)
# The list that each id is found in, where that is not the path before it.
_LISTS = {
    "/runs": f"{PROJECT}/runs",
    "/builds": f"{PROJECT}/builds",
    "/backfills": f"{PROJECT}/jobs/by-day/backfills",
    "/grants": f"{PROJECT}/datasets",
}
_VARIANTS = [
    f"{PROJECT}/jobs/load?branch=next",
    f"{PROJECT}/jobs/load/versions?branch=next",
    f"{PROJECT}/datasets/history/rows?branch=next",
    f"{PROJECT}/logstores/bulk/events?offset=1998",
]
_COLUMNS = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"


def main():
    folder = Path(__file__).with_name(version("jobsite"))
    with unstarted_site() as site, WebhookReceiver() as hook:
        with database_of(site, OLDEST_POSTGRES):
            pass
        site.start()
        tokens = furnish(site, hook.url)
        hook.wait_for(2)
        site.stop()

        (site.home / "on_hold").touch()
        start_on_hold(site)
        queued_run = leave_work_queued(site)
        succeed(site, "backup", "-", errors="replace")
        with connect(site) as database:
            _forget_the_machine(database, site)
        answers = {path: answer(site, path) for path in sorted(_paths(site), key=is_audit)}
        succeed(site, "backup", site.folder / "home.tar")

        folder.mkdir(exist_ok=True)
        (folder / "home.tar.xz").write_bytes(lzma.compress((site.folder / "home.tar").read_bytes()))
        # A line for each answer keeps the file small, and a change to it readable.
        lines = ",\n".join(f"{json.dumps(path)}: {json.dumps(found)}" for path, found in answers.items())
        facts = json.dumps({"tokens": tokens, "queued_run": queued_run}).removesuffix("}")
        (folder / "expected.json").write_text(f'{facts}, "answers": {{\n{lines}\n}}}}\n')
    print(f"Stored a home and {len(answers)} answers in {folder}.")


def _paths(site):
    """Every GET call that the API describes, for every thing that there is."""
    described = site.api.get("/openapi.json").raise_for_status().json()["paths"]
    paths = [*_VARIANTS, f"/runs/{_items(site, f'{PROJECT}/jobs/changes/runs')[0]['id']}/artifacts/note.txt"]
    for template in (path.removeprefix("/api/v1") for path, calls in described.items() if "get" in calls):
        if not _NOT_STORED.fullmatch(template):
            found = [path for path in _filled(site, template) if _answers(site, path)]
            paths += found
            if not found:
                print(f"Nothing answers {template}.")
    return [path for path in paths if not path.endswith("/bulk/events")]


def _answers(site, path):
    """Not if there is no such thing, or if the call is not for things of its kind, such as outside tables."""
    status = site.api.get(path).status_code
    if status not in (200, 404):
        print(f"{path} is refused with {status}.")
    return status == 200


def _filled(site, template):
    if not (gap := re.search(r"/\{(\w+)\}", template)):
        yield template
        return
    before, after = template[: gap.start()], template[gap.end() :]
    for item in _items(site, _LISTS.get(before, before)):
        if value := next((item[key] for key in (gap[1], "id", "name") if item.get(key)), None):
            yield from _filled(site, f"{before}/{value}{after}")


@cache
def _items(site, path):
    listed = site.api.get(path)
    return listed.json()["items"] if listed.is_success else []


def _forget_the_machine(database, site):
    columns = database.execute(_COLUMNS).fetchall()
    for table, column in columns:
        if column in ("host", "boot_id"):
            database.execute(sql.SQL("UPDATE {} SET {} = 'machine'").format(*map(sql.Identifier, (table, column))))
    texts = {name: repr(content) for name, content in content_of(site.home / "data").items()}
    for table in sorted({table for table, _ in columns}):
        rows = database.execute(sql.SQL("SELECT t::text FROM {} t").format(sql.Identifier(table))).fetchall()
        texts[table] = str(rows)
        if not rows:
            print(f"The table {table} is empty.")
    traces = [str(site.folder), sys.prefix, sys.base_prefix, str(Path.cwd()), socket.gethostname()]
    for name, text in texts.items():
        found = re.search(rf"(?<![\w\\-])({'|'.join(map(re.escape, traces))})(?![\w\\-]).{{0,80}}", text)
        assert not found, f"`{name}` tells of this machine: {found[0]}"


if __name__ == "__main__":
    main()

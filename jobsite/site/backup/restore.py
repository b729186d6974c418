"""Making a site from a backup. The database is loaded last, in one transaction, once all else is safe on disk."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from django.db import connection
from psycopg import sql

from jobsite.core.home import Home, write_private
from jobsite.core.launcher import remove_tree
from jobsite.site.backup import dumps
from jobsite.site.backup.archive import DATABASE, Damaged, Keys, Manifest, Member, Reader
from jobsite.site.backup.progress import Progress
from jobsite.site.startup import CannotStart
from jobsite.site.startup.django_setup import connect, load_django
from jobsite.site.startup.homes import hold, private_database
from jobsite.site.startup.programs import default_postgres

# A disk that is mounted there has it from the start.
_FOREIGN = "lost+found"


def refuse_unless_empty(home: Home) -> None:
    data_and_above = {home.data, *home.data.parents}
    for folder, variable in ((home.path, "JOBSITE_HOME"), (home.data, "JOBSITE_DATA")):
        if found := sorted(_entries(folder) - data_and_above):
            raise CannotStart(
                f"`{folder}` is not empty: it holds `{found[0].name}`. A restore never writes over a site, "
                f"running or stopped. Set {variable} to a new folder."
            )


def restore_site(home: Home, reader: Reader, progress: Progress, on_hold: bool, major: int | None) -> None:
    with _claimed(home) as undo, hold(home):
        _keep_keys(home, reader.keys)
        if on_hold:
            write_private(home.on_hold_file, "Delete this file, and the next start runs the clock and workers.")
        with private_database(home, major=_private_major(reader.manifest, major)) as database:
            load_django()
            connect(database)
            _claim_database(reader.manifest)
            with tempfile.TemporaryFile(dir=home.path) as dumped:
                for member in reader.members():
                    _unpack(member, home.data, dumped)
                # Once for all files, as once for each would take many times longer than the copy.
                os.sync()
                progress.show("Loading the database")
                dumps.load(dumped)
            undo.pop_all()
            _settle(reader.manifest)
            connection.close()


@contextmanager
def _claimed(home: Home) -> Iterator[ExitStack]:
    """The folders go back to what they were on a failure. After a crash, the marker keeps a site from starting."""
    with ExitStack() as undo:
        _make(home.path, undo)
        # Of two restores at once, the second fails here, and so removes nothing of the first.
        home.restoring_file.touch(exist_ok=False)
        undo.callback(home.restoring_file.unlink)
        undo.callback(_empty, home.path, {home.restoring_file, *_entries(home.path)})
        _make(home.data, undo)
        undo.callback(_empty, home.data, _entries(home.data))
        yield undo
    home.restoring_file.unlink()
    os.sync()


def _make(folder: Path, undo: ExitStack) -> None:
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True)
        undo.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _entries(folder: Path) -> set[Path]:
    return {entry for entry in folder.iterdir() if entry.name != _FOREIGN} if folder.exists() else set()


def _empty(folder: Path, spared: set[Path]) -> None:
    for entry in _entries(folder) - spared:
        if entry.is_dir():
            remove_tree(entry)
        else:
            entry.unlink()


def _keep_keys(home: Home, keys: Keys) -> None:
    if not (given := os.environ.get("JOBSITE_SECRET_KEY")):
        write_private(home.secret_key_file, keys.secret_key)
    elif given != keys.secret_key:
        raise CannotStart(
            "JOBSITE_SECRET_KEY is not the key that the backup was made with. Unset it: the restore then writes "
            f"the right one to `{home.secret_key_file}`."
        )
    if others := [key for key in keys.old_secret_keys if key not in home.old_secret_keys()]:
        write_private(home.old_secret_keys_file, "\n".join(others))


def _private_major(manifest: Manifest, chosen: int | None) -> int | None:
    if not os.environ.get("DATABASE_URL"):
        return chosen or max(default_postgres(), manifest.postgres_major)
    if chosen:
        raise CannotStart("--postgres is for the private database, but DATABASE_URL names another.")
    return None


def _claim_database(manifest: Manifest) -> None:
    from jobsite.site.backup.upgrades import hold_set_up, refuse_newer

    refuse_newer(manifest.migrations, "The backup")
    if dumps.server_major() < manifest.postgres_major:
        raise CannotStart(
            f"The backup was made with PostgreSQL {manifest.postgres_major}, and cannot go into "
            f"version {dumps.server_major()}, which is older."
        )
    hold_set_up()
    if tables := connection.introspection.table_names():
        raise CannotStart(
            f"The database that DATABASE_URL names is not empty: it has the table `{tables[0]}`. Create a new one."
        )


def _unpack(member: Member, data: Path, dumped: IO[bytes]) -> None:
    if member.section == DATABASE:
        dumped.writelines(member.blocks)
        return
    path = data / member.path
    try:
        (path if member.header.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if member.header.isreg():
            with path.open("xb") as file:
                file.writelines(member.blocks)
            path.chmod(member.header.mode & 0o666)
            os.utime(path, (member.header.mtime, member.header.mtime))
    except (FileExistsError, NotADirectoryError, OverflowError) as error:
        raise Damaged(f"{member.header.name[:200]!r} cannot be one of its files") from error


def _settle(manifest: Manifest) -> None:
    from jobsite.core.workers.models import Worker
    from jobsite.site.system.models import ClockProcess

    with connection.cursor() as cursor:
        if manifest.database_schema != "public":
            names = sql.Identifier(connection.connection.info.dbname), sql.Identifier(manifest.database_schema)
            cursor.execute(sql.SQL("ALTER ROLE CURRENT_USER IN DATABASE {} SET search_path = {}").format(*names))
            cursor.execute(sql.SQL("SET search_path = {}").format(names[1]))
        # A dump has no statistics, without which lists would be slow until PostgreSQL gathered them.
        cursor.execute("ANALYZE")
    # They are processes of the site that was backed up.
    for parts in (Worker.objects, ClockProcess.objects):
        parts.only("pk").delete()

"""A Delta Lake table, through `deltalake`."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, SessionConfig, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS
from transformations.connections.drivers.folder import Folder
from transformations.connections.drivers.lake_loads import Changes
from transformations.connections.drivers.lakes import LakeTable, NewTable, Overtaken, plain

# Up to so many changes are held in memory, where their range tells which files a merge can leave unread.
MOST_HELD_ROWS = 500_000
MOST_PLAIN_FILES = 64
MERGE_BYTES = 512 * 2**20
# Otherwise a merge notes Arrow's view types in its files, which some engines cannot read.
PLAIN_TEXT = {"datafusion.execution.parquet.schema_force_view_types": "false"}
READ_AS_NULL = ["", "__HIVE_DEFAULT_PARTITION__"]


class Table(LakeTable):
    format = "delta"

    @property
    def options(self) -> dict[str, str]:
        if isinstance(self.store, Folder):
            return {}
        settings = self.store.settings
        endpoint = (
            settings.endpoint.replace("://", f"://{settings.bucket}.") if settings.virtual_host else settings.endpoint
        )
        options = {
            "aws_region": settings.region,
            "aws_endpoint_url": endpoint,
            "aws_virtual_hosted_style_request": str(settings.virtual_host).lower(),
            "aws_allow_http": str(endpoint.startswith("http:")).lower(),
            "aws_access_key_id": settings.access_key_id,
            "aws_secret_access_key": settings.secret_access_key,
            "aws_session_token": settings.session_token,
            "aws_skip_signature": str(not settings.access_key_id).lower(),
            "connect_timeout": f"{CONNECT_SECONDS}s",
        }
        return {key: value for key, value in options.items() if value}

    def load(self, signs: list[str]) -> pa.Schema:
        self.table = DeltaTable(self.location, storage_options=self.options)
        schema = pa.schema(self.table.schema().to_arrow())
        for name in self.table.metadata().partition_columns:
            if plain(schema.field(name).type) == pa.binary():
                raise Invalid(
                    f"`{self.path}` is partitioned by the bytes in `{name}`, which `deltalake` changes.", "table"
                )
        return schema

    def check_partitions(self, changes: Changes, of_new_table: list[str]) -> None:
        names, staged = self.table.metadata().partition_columns if self.stored else of_new_table, changes.written
        for at, field in enumerate(staged.schema):
            if changes.field_for(field.name).name in names and pa.types.is_string(field.type):
                with staged.opened() as engine:
                    found = engine.execute(
                        f"select c{at} from rows where c{at} in ? limit 1", [READ_AS_NULL]
                    ).fetchone()
                if found:
                    message = f"The partition of the value '{found[0]}' in `{field.name}` would be read as NULL."
                    raise Invalid(message, "table", hint="Replace that value in an earlier stage, as with `nullif`.")

    def scan(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        yield from pa.RecordBatchReader.from_stream(self.table.scan(names))

    def plain_files(self) -> list[str]:
        # Later versions of the protocol bring column mapping and deletion vectors.
        if self.table.protocol().min_reader_version > 1 or self.table.metadata().partition_columns:
            return []
        names: list[str] = pa.table(self.table.get_add_actions())["path"].to_pylist()
        # Many small files are read sooner side by side.
        return names if len(names) <= MOST_PLAIN_FILES and not any("%" in name for name in names) else []

    def stored_type(self, type: pa.DataType) -> pa.DataType:
        return type

    def write(self, changes: Changes, new: NewTable | None) -> None:
        began = time.time()
        # Only a plain append is right whatever has been committed meanwhile.
        may_follow = changes.mode == "append" and not (new or changes.is_checked)
        commit = None if may_follow else CommitProperties(max_commit_retries=0)
        try:
            if new:
                rows, partition_by = _stream(changes.whole_rows()), new.partition_by or None
                write_deltalake(
                    self.location,
                    rows,
                    partition_by=partition_by,
                    storage_options=self.options,
                    commit_properties=commit,
                )
            elif changes.mode == "merge":
                self._merge(changes, commit)
            else:
                mode: Any = changes.mode
                write_deltalake(self.table, _stream(changes.whole_rows()), mode=mode, commit_properties=commit)
        except DeltaError as error:
            if self._was_overtaken(error, is_new=bool(new)):
                raise Overtaken from None
            raise
        self.make_durable(began)

    def _was_overtaken(self, error: DeltaError, is_new: bool) -> bool:
        """Only by a refusal: after any other failure of a commit, the rows may be there."""
        if not any(words in str(error).lower() for words in ("already exists", "commit transaction: 0", "conflict")):
            return False
        return bool(self.signs(self.format)) if is_new else isinstance(error, CommitFailedError)

    def _merge(self, changes: Changes, commit: CommitProperties | None) -> None:
        """The source's columns go by their numbers, and its last tells the deletes."""
        given = changes.schema_of(changes.written)
        source = pa.schema([*((f"c{at}", field.type) for at, field in enumerate(given)), ("gone", pa.bool_())])

        def marked(part: pa.Table, is_gone: bool) -> pa.Table:
            columns = [
                part[each.name] if each.name in part.column_names else pa.nulls(len(part), each.type) for each in given
            ]
            return pa.table([*columns, pa.repeat(is_gone, len(part))], source)

        written = (marked(part, False) for part in changes.tables(changes.written))
        gone = (marked(part, True) for part in (changes.tables(changes.gone) if changes.gone else ()))
        values = {_quoted(name): f"s.c{at}" for at, name in enumerate(given.names)}
        merge = self.table.merge(
            _stream(chain(written, gone)),
            " and ".join(f"t.{_quoted(key)} = {values[_quoted(key)]}" for key in changes.keys),
            source_alias="s",
            target_alias="t",
            streamed_exec=changes.written.count + (changes.gone.count if changes.gone else 0) > MOST_HELD_ROWS,
            session_config=SessionConfig(PLAIN_TEXT).with_memory_limit(MERGE_BYTES),
            commit_properties=commit,
        )
        if changes.gone:
            merge = merge.when_matched_delete("s.gone")
        is_kept = "not s.gone" if changes.gone else None
        merge.when_matched_update(values).when_not_matched_insert(values, is_kept).execute()


def _stream(tables: Iterator[pa.Table]) -> pa.RecordBatchReader:
    first = next(tables)
    return pa.RecordBatchReader.from_batches(
        first.schema, (each for part in chain([first], tables) for each in part.to_batches())
    )


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"

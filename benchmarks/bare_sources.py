"""What `sources` compares with: between a Parquet file and a table or server, as each library's manual does it.

It takes the kind, the step, the connection's settings, the table and the file, and prints its seconds after imports.
"""

import importlib
import io
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

Settings = dict[str, Any]


def delta(step: str, settings: Settings, name: str, file: Path) -> None:
    import pyarrow.parquet as pq
    from deltalake import DeltaTable, write_deltalake

    location, options = f"{_root(settings)}/{name}", None
    if "bucket" in settings:
        keys = ("endpoint", "region", "access_key_id", "secret_access_key")
        options = {key: settings[key] for key in keys} | {"allow_http": "true"}
    if step == "read":
        rows = DeltaTable(location, storage_options=options).to_pyarrow_table(engine="datafusion")
        pq.write_table(rows, file.with_name("read"))
    elif step == "merge":
        table = DeltaTable(location, storage_options=options)
        merge = table.merge(pq.read_table(file), "t.id = s.id", source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
    else:
        write_deltalake(location, pq.read_table(file), mode=step, storage_options=options)


def iceberg(step: str, settings: Settings, name: str, file: Path) -> None:
    import pyarrow.parquet as pq
    from pyiceberg.catalog.sql import SqlCatalog

    keys = ("endpoint", "region", "access_key_id", "secret_access_key") if "bucket" in settings else ()
    options = {f"s3.{key.replace('_', '-')}": settings[key] for key in keys}
    uri = f"sqlite:///{file.with_name('catalog.db')}"
    catalog = SqlCatalog(settings.get("bucket", "folder"), uri=uri, warehouse=_root(settings), **options)
    if step == "read":
        pq.write_table(catalog.load_table(f"bare.{name}").scan().to_arrow(), file.with_name("read"))
        return
    rows = pq.read_table(file)
    catalog.create_namespace_if_not_exists("bare")
    table = catalog.create_table_if_not_exists(f"bare.{name}", rows.schema)
    if step == "merge":
        table.upsert(rows, ["id"])
    else:
        getattr(table, step)(rows)


def sftp(step: str, settings: Settings, name: str, file: Path) -> None:
    import paramiko

    with paramiko.Transport((settings["host"], settings["port"])) as transport:
        key = paramiko.Ed25519Key.from_private_key(io.StringIO(settings["private_key"]))
        transport.connect(username=settings["user"], pkey=key)
        client, remote = paramiko.SFTPClient.from_transport(transport), f"{settings['path']}/{name}"
        if step == "read":
            client.get(remote, file.with_name("read"))
        else:
            client.put(file, remote)


def sqlalchemy(step: str, settings: Settings, name: str, file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    import sqlalchemy as sa

    types = {"id": sa.BigInteger, "at": sa.DateTime, "amount": sa.Double, "note": sa.Text}
    table = sa.Table(name, sa.MetaData(), *(sa.Column(key, type) for key, type in types.items()))
    with sa.create_engine(settings["url"]).begin() as connection:
        if step == "read":
            columns = zip(*connection.execute(table.select()).all(), strict=True)
            pq.write_table(pa.table(list(map(pa.array, columns)), list(types)), file.with_name("read"))
            return
        table.create(connection, checkfirst=True)
        if step == "overwrite":
            connection.execute(table.delete())
        connection.execute(table.insert(), pq.read_table(file).to_pylist())


def _root(settings: Settings) -> str:
    return f"s3://{settings['bucket']}/{settings['prefix']}" if "bucket" in settings else settings["path"]


IMPORTS = {
    delta: ["pyarrow.parquet", "deltalake"],
    iceberg: ["pyiceberg.catalog.sql", "pyiceberg.io.pyarrow"],
    sftp: ["paramiko"],
    sqlalchemy: ["pyarrow.parquet", "sqlalchemy"],
}

if __name__ == "__main__":
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    kind, step, settings, name, file = sys.argv[1:]
    work = next(each for each in IMPORTS if each.__name__ == kind)
    for module in IMPORTS[work]:
        importlib.import_module(module)
    start = time.perf_counter()
    work(step, json.loads(settings), name, Path(file))
    print(time.perf_counter() - start)

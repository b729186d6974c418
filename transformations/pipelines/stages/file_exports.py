"""Turns a sink's staged Parquet into one file."""

import shutil
from pathlib import Path
from typing import Literal

from jobsite.core.faults import Invalid
from transformations.duck import open_duckdb
from transformations.pipelines.columns import family, spark_schema

Format = Literal["csv", "jsonl", "parquet"]
EXTENSIONS: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
COPY_OPTIONS = {"csv": "format csv, header", "jsonl": "format json"}


def format_for(path: str, chosen: Format | None) -> Format:
    if format := chosen or EXTENSIONS.get(Path(path).suffix.lower()):
        return format
    raise Invalid("The file's name does not tell its format.", "format", hint="Choose one, or end the name in `.csv`.")


def export(files: list[Path], format: Format, target: Path) -> None:
    """Write the rows of `files`, in order, as the one file `target`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from transformations.pipelines.rows import write_tables

    if format == "parquet" and len(files) == 1 and _is_as_we_write(files[0]):
        shutil.copyfile(files[0], target)
    elif format == "parquet":
        tables = (pa.table(batch) for file in files for batch in pq.ParquetFile(file).iter_batches(8192))
        pq.write_table(pq.read_schema(files[0]).empty_table(), target)  # stands if there are no rows
        write_tables(tables, target)
    else:
        export_text(files, format, target)


def _is_as_we_write(file: Path) -> bool:
    import pyarrow.parquet as pq

    found = pq.read_metadata(file)
    chunks = (
        found.row_group(group).column(at) for group in range(found.num_row_groups) for at in range(found.num_columns)
    )
    return all(chunk.compression == "SNAPPY" and chunk.physical_type != "INT96" for chunk in chunks)


def export_text(files: list[Path], format: Format, target: Path) -> None:
    import pyarrow.parquet as pq

    columns = []
    for field in spark_schema(pq.read_schema(files[0])):
        name, kind = '"' + field.name.replace('"', '""') + '"', field.dataType.typeName()
        value = name
        if kind == "binary":
            value = f"to_base64({name})"
        elif format == "csv" and family(field.dataType) == "nested":
            value = f"to_json({name})"
        elif format == "jsonl" and kind in ("float", "double"):  # JSON has no NaN or Infinity
            value = f"if(isfinite({name}), to_json({name}), to_json({name}::varchar))"
        elif kind == "timestamp":
            value = f"replace(({name} at time zone 'UTC')::varchar, ' ', 'T') || 'Z'"
        columns.append(f"{value} as {name}")
    source = "read_parquet($files, hive_partitioning = false)"
    with open_duckdb(512, target.parent / "spill") as database:
        database.execute(
            f"copy (select {', '.join(columns)} from {source}) to $target ({COPY_OPTIONS[format]}, compression none)",
            {"files": list(map(str, files)), "target": str(target)},
        )

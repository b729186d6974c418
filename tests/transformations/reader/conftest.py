import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobsite.core.faults import Invalid
from transformations.reader.files import Conversion, SourceFile, convert, inspect
from transformations.reader.options import ReadOptions


@dataclass
class Result:
    conversion: Conversion

    def __post_init__(self):
        self.table = pa.concat_tables(map(pq.read_table, self.conversion.paths))
        self.columns = self.table.to_pydict()
        self.types = [str(type) for type in self.conversion.schema.types]
        self.notes = "\n".join(self.conversion.notes)
        self.rejected = [row for path in self.conversion.rejected_paths for row in pq.read_table(path).to_pylist()]
        assert self.table.schema == self.conversion.schema
        assert (len(self.table), len(self.rejected)) == (self.conversion.rows, self.conversion.rejected_rows)


class Reader:
    """Reads contents as files named `1.csv`, `2.csv` and so on. The memory given makes pieces as small as can be."""

    def __init__(self, root):
        self.root = root

    def files(self, contents, suffix):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        files = [SourceFile(folder / f"{n}{suffix}", f"{n}{suffix}") for n in range(1, len(contents) + 1)]
        for file, content in zip(files, contents, strict=True):
            file.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files

    def __call__(self, *contents, suffix=".csv", limit=None, keep_rejected=False, columns=None, **options):
        files = self.files(contents, suffix)
        settings = {"limit": limit, "keep_rejected": keep_rejected, "columns": columns, "memory_mb": 1}
        return Result(convert(files, ReadOptions(**options), files[0].path.parent / "out", **settings))

    def inspect(self, *contents, suffix=".csv", **options):
        return inspect(self.files(contents, suffix), ReadOptions(**options))

    def fault(self, *contents, **options):
        with pytest.raises(Invalid) as caught:
            self(*contents, **options)
        return caught.value.faults[0]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("reader"))

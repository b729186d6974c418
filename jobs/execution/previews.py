"""What a code job wrote in development mode, to be shown and not published."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset

from jobsite.core.faults import Invalid
from transformations.files.leftovers import regular_files
from transformations.schema import columns_of, previewed

PREVIEW_ROWS = 100


def preview_outputs(folders: Mapping[str, Path]) -> dict[str, Any]:
    """By output, in the form of a pipeline's previews."""
    previews = {}
    for name, folder in folders.items():
        if files := [str(folder / file) for file in regular_files(folder) if file.endswith(".parquet")]:
            try:
                written = pyarrow.dataset.dataset(files, format="parquet")
                rows = previewed(written.head(PREVIEW_ROWS))
                previews[name] = {"columns": columns_of(written.schema), "count": written.count_rows(), "rows": rows}
            except pa.ArrowException:
                raise Invalid(f"The output `{name}` holds a file that is not valid Parquet.") from None
    return previews

"""Sends folders of Python modules to a cluster's executors, which see none of the driver's."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

ARCHIVES = "spark.archives"
PYTHON_PATH = "spark.executorEnv.PYTHONPATH"


def pack(folders: Sequence[Path], into: Path, conf: Mapping[str, str]) -> dict[str, str]:
    """Returns the settings to change in `conf`.

    Spark unpacks archives in an executor's working directory. Its `pyFiles` stay zipped, so native code could not
    be loaded from them, nor data files opened.
    """
    roots = [folder for folder in folders if not any(other in folder.parents for other in folders)]
    archives = []
    places: dict[Path, str] = {}
    for number, root in enumerate(roots):
        name = f"jobsite-modules-{number}"
        archive = into / f"{name}.zip"
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
            for file in files_at(root):
                packed.write(file, file.relative_to(root))
        archives.append(f"{archive.as_uri()}#{name}")
        places |= {each: str(name / each.relative_to(root)) for each in folders if each.is_relative_to(root)}
    ours = {ARCHIVES: (",", archives), PYTHON_PATH: (":", [places[folder] for folder in folders])}
    return {key: gap.join(filter(None, [*values, conf.get(key)])) for key, (gap, values) in ours.items() if values}


def files_at(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, except broken ones and those that lead in a circle."""
    # Executors have the cluster's own PySpark.
    if path.name == ".git" or (path.name == "pyspark" and (path / "jars").is_dir()):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for entry in path.iterdir():
            yield from files_at(entry, above | {real})

"""The libraries that are installed on first use, as a confined process finds them."""

import os
import site
from importlib import import_module
from types import ModuleType

from transformations.connections.drivers import Unreachable

# As requirements, each of which starts with its package's name.
Libraries = tuple[str, ...]
DELTA = ("deltalake>=1.8,<2",)
ICEBERG = ("pyiceberg[pyiceberg-core]>=0.12,<0.13",)
SFTP = ("paramiko>=5,<6",)
SQLALCHEMY = ("sqlalchemy>=2.0.30,<3",)
FOLDERS_VARIABLE, LACK_VARIABLE = "JOBSITE_LIBRARIES", "JOBSITE_LIBRARIES_LACKING"


def driver_module(name: str) -> ModuleType:
    """One of this package's. The site's own packages come first, as many of them are loaded already."""
    for folder in filter(None, os.environ.get(FOLDERS_VARIABLE, "").split("\n")):
        site.addsitedir(folder)
    try:
        return import_module(f"{__package__}.{name}")
    except ImportError as error:
        raise Unreachable(lack() or f"A library cannot be loaded: {error}.", "connection") from None


def lack() -> str:
    """Why this process has not got all that it needs, if it was started without."""
    return os.environ.get(LACK_VARIABLE, "")

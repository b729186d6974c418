"""Clearing up after a job."""

import shutil
import subprocess
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Remove a folder that a job has written, whatever modes and depth it left. Links are not followed."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):
        if not folder.is_symlink():
            subprocess.run(["chmod", "-R", "u+rwx", folder.absolute()], check=False)
        subprocess.run(["rm", "-rf", folder.absolute()], check=False)

"""Builds an environment with uv. This runs confined, because installing a package may run its code."""

import itertools
import os
import site
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobsite.core.environments.cache import locked
from jobsite.core.launcher import Masker, remove_tree

ENVIRONMENT = "venv"
READY = "ready"
_LONGEST_ERROR = 600


@dataclass(frozen=True)
class Order:
    entry: Path
    what: str
    lines: Sequence[str]
    pins: Sequence[str]
    shares_ours: bool = False
    """Whether its Python also finds the site's packages."""
    secrets: Sequence[str] = field(default=(), repr=False)
    advice: str = "Check their names and versions; the log has the details."


def packages_in(entry: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(entry / ENVIRONMENT)}))


def install(order: Order) -> dict[str, Any]:
    cache = order.entry
    with locked(cache, "Waiting for another run to install the same requirements"):
        if (cache / READY).exists():
            return {}
        print(f"Installing {order.what}; later runs will reuse them")
        environment, packages = cache / ENVIRONMENT, packages_in(cache)
        remove_tree(environment)
        if error := _build(environment, order.lines, order.pins):
            remove_tree(environment)
            return {"error": f"{order.advice} uv says: {error}"}
        if order.shares_ours:
            _share_our_packages(packages)
        for origin in packages.glob("*.dist-info/direct_url.json"):
            if Masker(order.secrets).feed(recorded := origin.read_bytes(), last=True) != recorded:
                origin.unlink()
        # After a power cut the mark must not stand beside files that never reached the disk.
        os.sync()
        (cache / READY).touch()
    return {}


def _build(environment: Path, lines: Sequence[str], pins: Sequence[str]) -> str | None:
    constraints = Path.home() / "constraints.txt"
    constraints.write_text("\n".join(pins))
    options = ["--compile-bytecode", "--no-editable", "--link-mode=copy", *(["-c", str(constraints)] if pins else [])]
    return _uv(["venv", "--quiet", "--no-project", "--python", sys.executable, str(environment)]) or _uv(
        ["pip", "install", "--python", str(environment), *options, "-r", "-"], "\n".join(lines)
    )


def _uv(arguments: list[str], given: str = "") -> str | None:
    """Run uv with its output in the log, and return its error if it fails."""
    from uv import find_uv_bin

    # No shared download cache: one package's build could then tamper with every later environment.
    command = [find_uv_bin(), "--no-config", "--no-cache", "--no-python-downloads", "--no-progress", *arguments]
    source = Path.home() / "input"
    source.write_text(given)
    said = []
    with (
        source.open() as stdin,
        subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as uv,
    ):
        for line in uv.stdout or ():
            if not line.startswith("Using Python"):
                print(line, end="")
                said.append(line.strip())
    if uv.returncode == 0:
        return None
    error = itertools.dropwhile(lambda line: not line.startswith(("error", "×")), said)
    return textwrap.shorten(" ".join(error) or f"exit code {uv.returncode}", _LONGEST_ERROR)


def _share_our_packages(packages: Path) -> None:
    ours = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
    (packages / "jobsite.pth").write_text("".join(f"import site; site.addsitedir({folder!r})\n" for folder in ours))

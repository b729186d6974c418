"""Installs the libraries of sources and sinks when they are first used, and gives them to confined processes."""

import importlib.metadata
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from django.conf import settings

from jobsite.core.environments.install_step import READY, Order, packages_in
from jobsite.core.environments.installs import entry_for, installing
from jobsite.core.launcher import Exit, Launch, LaunchError
from jobsite.core.workers.site_launcher import launcher
from transformations.connections.drivers import Unreachable
from transformations.connections.drivers.libraries import FOLDERS_VARIABLE, LACK_VARIABLE, Libraries
from transformations.connections.drivers.settings import settings_from

# How long a page waits for an install, which then goes on without it.
PATIENCE_SECONDS = 20
INSTALL_SECONDS = 1800
# Or every edit would wait for an index that does not answer.
FAILURE_SECONDS = 60
MEMORY_MB = 2048
ADVICE = (
    "Check the name, and that this machine reaches a package index (`PIP_INDEX_URL`). "
    "Without an index, a site admin can install it beside Jobsite."
)


@dataclass(frozen=True)
class Need:
    libraries: Libraries
    project: int | None = None
    """Set if a user has chosen among them. Installing may run a package's code, so no other project shares it."""


def need_of(stored: dict[str, Any], project: int | None) -> Need:
    """Of a connection with these settings."""
    typed = settings_from(stored)
    return Need((*typed.libraries, *typed.chosen_packages), project if typed.chosen_packages else None)


@dataclass(frozen=True)
class Provided:
    folders: tuple[Path, ...] = ()
    lack: str = ""

    def given_to(self, launch: Launch) -> Launch:
        if self == Provided():
            return launch
        env = {FOLDERS_VARIABLE: "\n".join(map(str, self.folders)), LACK_VARIABLE: self.lack}
        return replace(launch, read=[*launch.read, *self.folders], env={**launch.env, **env})


def provide(needs: Iterable[Need], base: Launch, execute: Callable[[Launch], Exit]) -> Provided:
    """For a run, which waits. `base` has its log."""
    orders = _orders(needs)
    for order in filter(_is_due, orders):
        if failure := _install(order, base, execute):
            raise Unreachable(failure)
    return Provided(tuple(packages_in(order.entry) for order in orders))


def provide_soon(needs: Iterable[Need], *, insist: bool = False) -> Provided:
    """For a caller that cannot wait long. With `insist`, an install that has just failed is tried again."""
    orders = _orders(needs)
    begun = {order.entry: _background.start(order, insist) for order in orders if _is_due(order)}
    wait(begun.values(), PATIENCE_SECONDS)
    lacks = [
        outcome.result()[0] if outcome.done() else f"Jobsite is still installing {order.what}. Try again in a minute."
        for order in orders
        if (outcome := begun.get(order.entry))
    ]
    folders = tuple(packages_in(order.entry) for order in orders if not _is_due(order))
    return Provided(folders, " ".join(filter(None, lacks)))


def _orders(needs: Iterable[Need]) -> list[Order]:
    """What the site's environment has is used as it is, and the rest has to work with that."""
    orders = []
    # A driver's own choice of SQLAlchemy comes first.
    for need in sorted(set(needs), key=lambda need: (need.project is None, need.libraries)):
        ours = _site_versions() if need.libraries else {}
        if lines := [line for line in need.libraries if _name_in(line) not in ours]:
            pins = [f"{name}=={version}" for name, version in ours.items()]
            entry = entry_for(settings.HOME.cache / str(need.project or "site"), lines, pins)
            what = " and ".join(f"`{_name_in(line)}`" for line in lines)
            orders.append(Order(entry, f"the packages for {what}", lines, pins, advice=ADVICE))
    return orders


@cache
def _site_versions() -> dict[str, str]:
    found = [each.metadata for each in importlib.metadata.distributions()]
    # Of two with one name, Python imports the first.
    return dict(sorted({_name_in(each["Name"]): each["Version"] for each in found[::-1] if "Name" in each}.items()))


def _name_in(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _is_due(order: Order) -> bool:
    return not (order.entry / READY).exists()


def _install(order: Order, base: Launch, execute: Callable[[Launch], Exit]) -> str:
    """Gives what went wrong."""
    ended = execute(installing(order, replace(base, cwd=order.entry)))
    error = (ended.result or {}).get("error") if ended.ok else f"{ended.describe()}."
    return f"Could not install {order.what}. {error}" if error else ""


class _Background:
    """Each outcome is what went wrong, and when the install ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: dict[Path, Future[tuple[str, float]]] = {}

    def start(self, order: Order, insist: bool) -> Future[tuple[str, float]]:
        with self._lock:
            outcome = self._outcomes.get(order.entry)
            if not outcome or (outcome.done() and (insist or not self._has_just_failed(*outcome.result()))):
                outcome = self._outcomes[order.entry] = Future()
                threading.Thread(target=self._install, args=[order, outcome], name="install", daemon=True).start()
            return outcome

    def _has_just_failed(self, failure: str, ended: float) -> bool:
        return bool(failure) and time.monotonic() < ended + FAILURE_SECONDS

    def _install(self, order: Order, outcome: Future[tuple[str, float]]) -> None:
        failure = f"Could not install {order.what}."
        try:
            base = Launch(cwd=order.entry, memory_mb=MEMORY_MB)
            failure = _install(order, base, partial(launcher().call, timeout=INSTALL_SECONDS))
        except (LaunchError, OSError) as error:
            failure += f" {error}"
        finally:
            outcome.set_result((failure, time.monotonic()))


_background = _Background()

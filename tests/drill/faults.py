"""What is done to the site, and when. The plan depends on the seed alone."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass
from signal import SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, Signals

import psycopg

from tests.drill.site import LEASE_SECONDS, descendants, having, send

PAUSE_SECONDS = (4, 10)
# Of a freeze, shorter and longer than a lease; or of the wait before a restart.
LENGTHS = (0.4 * LEASE_SECONDS, 2.5 * LEASE_SECONDS)
AIM_SECONDS = 2
# What a fault may wait for. A commit takes milliseconds and most slots are idle, so chance would rarely hit either.
AIMS = {
    "a transaction": """
        select from pg_stat_activity
        where application_name like %(name)s and backend_xid is not null and state = 'idle in transaction'
    """,
    "a run that writes": """
        select from runs_attempt attempt
        join workers_worker worker on worker.id = worker_id join runs_run run on run.id = run_id
        join definitions_port port on port.version_id = run.version_id and is_output
        where attempt.finished_at is null and pid = %(pid)s
    """,
}


def _one(processes, chance):
    return chance.sample(processes, min(len(processes), 1))


def _named(word):
    return lambda part, chance: _one(having(descendants(part.process), lambda each: word in each.name()), chance)


def _launcher(part, _):
    launchers = part.launchers()
    return having(launchers, lambda each: each.parent() not in launchers)


def _keeper(part, chance):
    return _one([keeper for server in _launcher(part, chance) for keeper in server.children()], chance)


def _backend(database, chance):
    return _one(having(database.everything(), lambda each: "[local]" in " ".join(each.cmdline())), chance)


VICTIMS = {
    "all of": lambda part, _: part.everything(),
    "the main process of": lambda part, _: [part.process],
    "a child of": lambda part, chance: _one(descendants(part.process), chance),
    "a slot of": lambda part, chance: _one(having(descendants(part.process), _is_run_slot), chance),
    "an alert slot of": _named("alert slot"),
    "a stream slot of": _named("stream slot"),
    "the launcher of": _launcher,
    "a job's keeper on": _keeper,
    "a backend of": _backend,
}
# A signal that is listed twice comes twice as often.
REPERTOIRE = {
    "worker": {
        "all of": (SIGKILL, SIGSTOP),
        "the main process of": (SIGKILL, SIGTERM),
        "a slot of": (SIGKILL, SIGKILL, SIGSTOP, SIGSTOP, SIGTERM),
        "an alert slot of": (SIGKILL, SIGSTOP),
        "a stream slot of": (SIGKILL, SIGSTOP),
        "the launcher of": (SIGKILL, SIGSTOP, SIGTERM),
        "a job's keeper on": (SIGKILL,),
    },
    "clock": {"all of": (SIGKILL, SIGSTOP, SIGSTOP, SIGTERM)},
    "web": {"all of": (SIGKILL, SIGSTOP, SIGSTOP), "the main process of": (SIGTERM,), "a child of": (SIGKILL,)},
    # SIGQUIT is PostgreSQL's immediate shutdown, and SIGINT its fast one.
    "database": {
        "all of": (SIGKILL, SIGSTOP),
        "the main process of": (SIGQUIT, SIGINT),
        "a backend of": (SIGKILL, SIGTERM),
    },
}
# Dealt like cards, so that even a short drill strikes every kind of part.
DECK = ("worker", "worker", "worker", "clock", "web", "database")


def _is_run_slot(process):
    return process.name().startswith("slot")


@dataclass(frozen=True)
class Fault:
    at: float
    kind: str
    number: int
    victims: str
    signal: Signals
    seconds: float
    aim: str


def plan(seed, seconds):
    chance, faults, at = random.Random(seed), [], 0
    while True:
        for kind in chance.sample(DECK, len(DECK)):
            at += chance.uniform(*PAUSE_SECONDS)
            if at >= seconds:
                return faults
            victims, signal = chance.choice([(who, how) for who, ways in REPERTOIRE[kind].items() for how in ways])
            number = 0 if kind == "database" else chance.randrange(2)
            aim = "a run that writes" if kind == "worker" else ""
            length, aim = chance.choice(LENGTHS), "a transaction" if chance.random() < 0.5 else aim
            faults.append(Fault(at, kind, number, victims, signal, length, aim))


class Saboteur:
    """Strikes, and plays the service manager that starts again whatever has ended."""

    def __init__(self, site, seed):
        self._site, self._chance = site, random.Random(seed)
        self._began = time.monotonic()
        # By part: when its fault is over, and the processes to thaw then.
        self._suffering = {}
        self._struck = set()
        self.done, self.ended_by_itself = [], []

    def perform(self, faults, seconds):
        for fault in faults:
            self._tend_until(fault.at)
            self._site.collect_orphans()
            self._strike(fault)
        self._tend_until(seconds)
        for part in list(self._suffering):
            self._release(part)

    def tend(self):
        for part, (until, _) in list(self._suffering.items()):
            if until <= self._now():
                self._release(part)
        for part in (self._site.database, *self._site.parts):
            if part not in self._suffering and not part.is_running():
                self._restart(part)

    def _now(self):
        return time.monotonic() - self._began

    def _tend_until(self, moment):
        while self._now() < moment:
            self.tend()
            time.sleep(0.1)

    def _release(self, part):
        send(self._suffering.pop(part, (0, []))[1], SIGCONT)
        if part is self._site.database and part in self._struck:
            self._struck.discard(part)
            # As `jobsite up` would, in case it is still on its way down.
            part.server.stop()

    def _restart(self, part):
        if part is self._site.database:
            return part.start()
        # A part does not start while the database is away.
        if self._site.database in self._suffering:
            return None
        if part not in self._struck and "database" not in part.output().strip().rpartition("\n")[2]:
            self.ended_by_itself.append(f"{part.name}, with the code {part.process.returncode}")
        self._struck.discard(part)
        return part.start()

    def _strike(self, fault):
        part = self._site.of_kind(fault.kind)[fault.number]
        self._release(part)
        self.tend()
        victims = VICTIMS[fault.victims](part, self._chance) if part.is_running() else []
        if not victims:
            return
        hit = bool(fault.aim) and self._await(fault.aim, part)
        # A process that is not stopped first could start another, which would then escape.
        if fault.victims == "all of" and fault.signal != SIGTERM:
            send(victims, SIGSTOP)
            victims += part.everything()
        send(victims, fault.signal)
        lasts = fault.signal == SIGSTOP or part.process in victims
        if lasts:
            self._suffering[part] = (self._now() + fault.seconds, victims if fault.signal == SIGSTOP else [])
        if lasts and fault.signal != SIGSTOP:
            self._struck.add(part)
        self.done.append(fault.kind)
        details = f", for {fault.seconds:g} s" * lasts + f", on seeing {fault.aim}" * hit
        print(f"{time.strftime('%T')}  {fault.signal.name} to {fault.victims} {part.name}{details}", flush=True)

    def _await(self, aim, part):
        if self._site.database in self._suffering:
            return False
        whose = {"name": "%" if part is self._site.database else part.name, "pid": part.process.pid}
        deadline = time.monotonic() + AIM_SECONDS
        with suppress(psycopg.OperationalError), self._site.database.connect() as connection:
            while time.monotonic() < deadline:
                if connection.execute(AIMS[aim], whose).rowcount:
                    return True
                time.sleep(0.005)
        return False

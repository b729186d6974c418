"""A crontab's lines as Script Executor jobs."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Any

from jobs.definitions.documents import Schedule
from jobsite.core.access.resources import derive_name
from jobsite.core.faults import Invalid

_SETTING = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.*)")
_LOOKS_SECRET = re.compile(r"PASS|SECRET|TOKEN|KEY|CREDENTIAL", re.IGNORECASE)
_LOOKS_LIKE_AN_ENTRY = re.compile(r"[\d*@]")
_WORD = r"[^\s;&|()'\"`]+"
_TO_LOG = re.compile(rf"\s*(?:(?:(?<!\S)[12]|&)?>>?\s*(?:/dev/null|{_WORD}\.log|/var/log/{_WORD})|(?<!\S)2>&1)\s*$")
_PATH = re.compile(r"(?<![\w:/.$}])(?:~|\$HOME)?/(?!(?:usr|bin|sbin|dev|tmp)/)[\w.][^\s;|&'\")]*")
_NO_NAMES = frozenset(
    {"cd", "sh", "bash", "python", "python3", "perl", "php", "node", "ruby", "env", "nice", "flock", "timeout", "test"}
)
_NOT_KEPT = {
    "MAILTO": "Jobsite mails no output. Add a channel, and name it under `alerts`.",
    "MAILFROM": "Jobsite mails no output.",
    "RANDOM_DELAY": "Runs start on their tick.",
    "HOME": "Each run has a folder of its own.",
}


class Crontab:
    def __init__(self, text: str, zone: str, *, has_users: bool) -> None:
        self.jobs: dict[str, Any] = {}
        self.secrets: dict[str, Any] = {}
        self.notes: list[tuple[int, str]] = []
        """By line, what could not be carried over."""
        self.lost_jobs = 0
        self._zone, self._has_users, self._shell = zone, has_users, "/bin/sh"
        self._variables: dict[str, str] = {}
        self._hidden: dict[str, str] = {}
        comments: list[str] = []
        for self._line, line in enumerate(map(str.strip, text.split("\n")), 1):
            if line.startswith("#"):
                words = line.lstrip("# \t")
                comments += [] if _LOOKS_LIKE_AN_ENTRY.match(words) or words.startswith("m h ") else [words]
                continue
            if setting := _SETTING.fullmatch(line):
                self._set(setting[1], _unquoted(setting[2]))
            elif line:
                self._add_entry(line, " ".join(filter(None, comments)))
            comments = []

    def _note(self, message: str) -> None:
        self.notes.append((self._line, message))

    def _set(self, name: str, value: str) -> None:
        if name in _NOT_KEPT:
            if value:
                self._note(f"`{name}` was left out. {_NOT_KEPT[name]}")
        elif name == "SHELL":
            self._shell = value
        elif name == "CRON_TZ":
            self._zone = value
        elif _LOOKS_SECRET.search(name) and value:
            secret = name if name not in self.secrets else f"{name}_{self._line}"
            self._hidden[name], self.secrets[secret] = secret, {"value": f"${{env:{secret}}}"}
            self._note(f"`{name}` became the secret `{secret}`. Have its value in that variable when you apply.")
        else:
            self._hidden.pop(name, None)
            self._variables[name] = value
            if name == "TZ":
                self._note("`TZ` does not move the times, in cron or here. For that, give --timezone.")

    def _add_entry(self, line: str, description: str) -> None:
        count = 1 if line.startswith("@") else 5
        fields = line.split(None, count + self._has_users)
        try:
            if fields[0].lower() == "@reboot":
                raise Invalid("Jobsite starts nothing at boot.")
            if len(fields) <= count + self._has_users:
                raise Invalid(f"It needs a time{', a user' * self._has_users} and a command.")
            schedule = Schedule.checked({"cron": " ".join(fields[:count]), "timezone": self._zone})
        except Invalid as refusal:
            self._note(f"This line was left out. {refusal}")
            self.lost_jobs += 1
            return
        if self._has_users:
            self._note(f"It does not run as `{fields[count]}`, but confined like every job.")
        elif fields[-1].startswith("root "):
            self._note("If `root` is the user that it runs as, import the file with --system.")
        command, given = _command_and_input(fields[-1])
        job: dict[str, Any] = (
            {"type": "script", "description": description[:1000]} if description else {"type": "script"}
        )
        # As cron does: nothing is made up for later, and a run does not wait for the last.
        job["schedule"] = {"cron": schedule.cron, "timezone": self._zone, "concurrency": "allow", "catch_up": "skip"}
        job |= {"interpreter": self._shell} | ({"secrets": list(self._hidden.values())} if self._hidden else {})
        self.jobs[self._name_for(command)] = job | {"code": self._code(command, given)}

    def _code(self, command: str, given: str | None) -> str:
        whole = command
        while found := _TO_LOG.search(command):
            command = command[: found.start()]
        if command != whole:
            self._note(f"`{whole[len(command) :].strip()}` was taken off, so that the output goes to the run's log.")
        if paths := list(dict.fromkeys(_PATH.findall(command))):
            named = ", ".join(f"`{path}`" for path in paths)
            self._note(f"It names {named}. A job may write only to its own folders, and may not see others.")
        lines = [f"export {name}={shlex.quote(value)}" for name, value in self._variables.items()]
        lines += [f'export {name}="${secret}"' for name, secret in self._hidden.items() if name != secret]
        if given is not None:
            self._note("As in cron, what follows a `%` with no backslash is the command's input.")
            command = f"printf '%s\\n' {shlex.quote(given)} | {self._shell} -c {shlex.quote(command)}"
        return "\n".join([*lines, command, ""])

    def _name_for(self, command: str) -> str:
        """That of its program or script."""
        last = re.split(r"[|<>]", re.sub(r"^\s*cd\s+\S+\s*(&&|;)", "", command))[0]
        stems = (
            PurePosixPath(word.strip("'\"(){};&")).stem for word in last.split() if not re.match(r"-|\w+=|\d", word)
        )
        stem = next((each for each in stems if re.match(r"[A-Za-z]", each) and each not in _NO_NAMES), "job")
        name = derive_name(stem)[:50]
        return name if name not in self.jobs else f"{name}-line-{self._line}"


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] in "'\"" else value


def _command_and_input(text: str) -> tuple[str, str | None]:
    """To cron, `%` ends the command and then each line of its input, and `\\%` is a percent sign."""
    command, *lines = (part.replace("\\%", "%") for part in re.split(r"(?<!\\)%", text))
    return command.rstrip(), "\n".join(lines).removesuffix("\n") if lines else None

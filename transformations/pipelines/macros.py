"""`${name}`, `${secret(NAME)}` and the macros of the logical time."""

import glob
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, JsonValue, ValidationError

from jobsite.core.faults import Fault, Invalid, did_you_mean, faults_of
from transformations.pipelines import database_sql, fields, logical_time, paths, sql_text
from transformations.pipelines.fields import ConfigT, Setting

CALL = re.compile(r"(\w+)\s*\((.*)\)", re.DOTALL)
DIALECTS = {
    **dict.fromkeys([fields.POSTGRESQL_QUERY, fields.POSTGRESQL_CONDITION], database_sql.POSTGRESQL),
    **dict.fromkeys([fields.MYSQL_QUERY, fields.MYSQL_CONDITION], database_sql.MYSQL),
    **dict.fromkeys([fields.STANDARD_QUERY, fields.STANDARD_CONDITION], database_sql.STANDARD),
}
SQL = (fields.EXPRESSION, fields.QUERY, *DIALECTS)
GLOBS = (fields.FILES_READ, fields.PATTERN)
PATHS = (*GLOBS, fields.FILE_WRITTEN, fields.PATH)
STAND_IN = "1"
TIME_FUNCTIONS = ("logical_time", "logical_date", "logical_period", "period_start", "midnight")
GIVEN_FUNCTIONS = ("state", "upstream", "run")
RUN_FACTS = ("id", "attempt", "branch", "mode", "files")


@dataclass(frozen=True)
class Values:
    """What macros stand for. Where `params` or `secrets` is None, any name is accepted and gets a stand-in."""

    params: Mapping[str, JsonValue] | None = None
    logical_time: datetime = field(default_factory=lambda: datetime.now(UTC))
    secrets: Mapping[str, str] | None = None
    timezone: str = "UTC"
    """The run's, in which its days begin."""
    period: str = ""
    """The key of the run's; by default the logical date."""
    start_before: Callable[[], datetime | None] = lambda: None
    """Of the period before; by default the day before."""
    given: Mapping[str, Any] | None = None
    """The run's `state`, `upstream` and `run`."""

    def lookup(self, macro: str) -> str:
        function, arguments = parse(macro)
        if macro.strip() in TIME_FUNCTIONS and function in (self.params or ()):
            hint = f"Rename the parameter, or write `${{{function}()}}` for the macro."
            raise Invalid(f"`{function}` is both a macro and a parameter.", hint=hint)
        if function == "logical_time":
            return logical_time.render(self.logical_time, arguments, self.timezone)
        if function == "logical_period":
            if any(arguments):
                raise Invalid("`logical_period` takes no arguments.")
            return self.period or self.lookup("logical_date()")
        if function == "period_start":
            return self.period_start("".join(arguments))
        if function in TIME_FUNCTIONS:
            start = logical_time.start_of_day(self.logical_time, self.timezone, arguments)
            return (start if function == "midnight" else start.date()).isoformat()
        if function in GIVEN_FUNCTIONS:
            return self.from_run(function, arguments)
        return self.secret(arguments[0]) if function == "secret" else self.param(arguments[0])

    def period_start(self, offset: str) -> str:
        if offset not in ("", "0", "-1"):
            raise Invalid("`period_start` takes only `-1`, for the period before.")
        if offset == "-1":
            return start.isoformat() if (start := self.start_before()) else self.lookup("midnight(-1d)")
        return datetime.fromisoformat(self.period).isoformat() if "T" in self.period else self.lookup("midnight()")

    def param(self, name: str) -> str:
        if self.params is None:
            return STAND_IN
        if name not in self.params:
            hint = did_you_mean(name, self.params) or "Add it to the job's parameters."
            raise Invalid(f"No parameter `{name}`.", hint=hint)
        return as_text(self.params[name])

    def from_run(self, function: str, arguments: list[str]) -> str:
        """A dotted path, and what to give if it leads nowhere."""
        path, *fallback = arguments
        if self.given is None:
            return fallback[0] if fallback else STAND_IN
        value = self.given[function]
        for key in path.split("."):
            if isinstance(value, list):
                value = {str(place): item for place, item in enumerate(value)}
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and not fallback:
            raise Invalid(f"`{function}` has no `{path}`.", hint=f"Give a default, as in `${{{function}({path}, 0)}}`.")
        return fallback[0] if value is None else as_text(value)

    def secret(self, name: str) -> str:
        if self.secrets is None:
            return STAND_IN
        if name not in self.secrets:
            raise Invalid(f"No secret `{name}`.", hint="Add it to the project's secrets.")
        return self.secrets[name]


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def parse(macro: str) -> tuple[str, list[str]]:
    """The function (`param` for a plain name) and its arguments."""
    macro = macro.strip()
    call = CALL.fullmatch(macro)
    if not call:
        return (macro, []) if macro in TIME_FUNCTIONS else ("param", [macro])
    function, arguments = call[1], [unquoted(argument.strip()) for argument in call[2].split(",")]
    if function not in (*TIME_FUNCTIONS, *GIVEN_FUNCTIONS, "secret"):
        hint = f"There are `{'`, `'.join([*TIME_FUNCTIONS, *GIVEN_FUNCTIONS])}` and `secret`."
        raise Invalid(f"No macro function `{function}`.", hint=hint)
    if function in GIVEN_FUNCTIONS and (len(arguments) > 2 or not arguments[0]):
        raise Invalid(f"`{function}` takes a path, and a default.", hint="Write it like `${upstream(load.rows, 0)}`.")
    if function == "run" and arguments[0].partition(".")[0] not in RUN_FACTS:
        raise Invalid(f"A run has no `{arguments[0]}`.", hint=f"It has `{'`, `'.join(RUN_FACTS)}`.")
    if function == "secret" and not re.fullmatch(fields.SECRET_NAME, ",".join(arguments)):
        raise Invalid("`secret` takes the name of one secret.", hint="Write it like `${secret(API_KEY)}`.")
    return function, arguments


def unquoted(argument: str) -> str:
    quoted = re.fullmatch(r"""'([^']*)'|"([^"]*)\"""", argument)
    return quoted[0][1:-1] if quoted else argument


def fill(setting: Setting, lookup: sql_text.Lookup) -> str:
    if not setting.kind.takes_macros:
        return setting.text
    if setting.kind in DIALECTS:
        return database_sql.fill(setting.text, lookup, DIALECTS[setting.kind])
    if setting.kind == fields.URL:
        return paths.fill_url(setting.text, lookup)
    if setting.kind in SQL:
        return sql_text.fill(setting.text, lookup)

    def value(macro: str) -> str:
        if setting.kind in (*PATHS, fields.PARTITION, fields.TABLE) and parse(macro)[0] == "secret":
            raise Invalid("A secret cannot be used here, where everyone could read it.")
        if setting.kind == fields.PARTITION and parse(macro)[0] in GIVEN_FUNCTIONS:
            raise Invalid("A partition's key must be known before the run starts.", hint="Use a parameter or the time.")
        if setting.kind == fields.TABLE:
            return database_sql.in_name(lookup(macro))
        return glob.escape(lookup(macro)) if setting.kind in GLOBS else lookup(macro)

    # A folder may be written `sales/`. A macro that is empty must not turn `sales/${name}` into one.
    written = setting.text.removesuffix("/") if setting.kind in GLOBS else setting.text
    text = re.sub(sql_text.MACRO, lambda found: sql_text.expand(found, value), written)
    if setting.kind in PATHS:
        paths.check_inside(text)
    return text


def used_in(setting: Setting) -> list[tuple[str, list[str]]]:
    """The macros that count in a setting, parsed. Raises Invalid if one is malformed or misplaced."""
    used = []

    def record(macro: str) -> str:
        used.append(parse(macro))
        return Values().lookup(macro)

    fill(setting, record)
    return used


def uses_logical_time(config: BaseModel, *names: str) -> bool:
    """Whether one of those settings depends on it. Their macros must be well formed."""
    settings = [setting for setting in fields.settings_of(config) if setting.field in names]
    return any(function in TIME_FUNCTIONS for setting in settings for function, _ in used_in(setting))


def mentions_time(text: str) -> bool:
    """Whether a macro in it depends on the logical time. The text need not be well formed."""
    return any(name in TIME_FUNCTIONS for name in re.findall(r"\$\{\s*(\w+)", text))


def resolve(config: ConfigT, values: Values) -> ConfigT:
    """A copy of `config` without macros. Raises Invalid with every fault, each at its field."""
    faults: list[Fault] = []

    def rewrite(setting: Setting) -> str:
        try:
            return fill(setting, values.lookup)
        except Invalid as error:
            faults.extend(replace(fault, field=setting.field) for fault in error.faults)
            return setting.text

    try:
        config = fields.rewritten(config, rewrite)
    except ValidationError as error:
        faults += faults_of(error)
    if faults:
        raise Invalid.of(faults)
    return config

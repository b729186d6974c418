"""A job's command line: words as a shell would split them, with macros and nothing else expanded."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines import macros, sql_text

_QUOTED = re.compile(r"""'[^']*'|\\.""")
_QUOTED_EITHER_WAY = re.compile(rf"""{_QUOTED.pattern}|"(?:[^"\\]|\\.)*\"""")
_EXPANSION = re.compile(r"\$\(|\$[A-Za-z_]\w*")
_OPERATOR = re.compile(r"[|<>;&]+")
# It cannot be in the text, which is stored in PostgreSQL.
_HOLE = "\0"

Folders = Mapping[str, Mapping[str, Path]]


def words(line: str, values: macros.Values, folders: Folders) -> list[str]:
    """`folders` has those of each `input`, `output` and `logstore` by name. A value never splits its word."""
    filled = iter(
        [
            sql_text.expand(found, lambda macro: _value(macro, values, folders))
            for found in re.finditer(sql_text.MACRO, line)
        ]
    )
    return [re.sub(_HOLE, lambda _: next(filled), word) for word in _split(re.sub(sql_text.MACRO, _HOLE, line))]


def _split(line: str) -> list[str]:
    try:
        split = shlex.split(line)
    except ValueError as error:
        raise Invalid(f"The arguments cannot be read: {str(error).lower()}.") from None
    if found := _EXPANSION.search(_QUOTED.sub("", line)) or _OPERATOR.search(_QUOTED_EITHER_WAY.sub("", line)):
        raise Invalid(
            f"No shell reads the arguments, so `{found[0]}` would do nothing.",
            hint="Use a macro such as `${logical_date}` or `${output(name)}`. Put plain text in single quotes.",
        )
    return split


def _value(macro: str, values: macros.Values, folders: Folders) -> str:
    call = macros.CALL.fullmatch(macro.strip())
    if call and call[1] == "secret":
        raise Invalid("A secret cannot be an argument.", hint="Choose it under Secrets, and read its variable.")
    if not call or call[1] not in folders:
        return values.lookup(macro)
    kind, name = call[1], macros.unquoted(call[2].strip())
    if name not in folders[kind]:
        hint = did_you_mean(name, folders[kind]) or f"Add it to the job's {kind}s."
        raise Invalid(f"The job has no {kind} `{name}`.", hint=hint)
    return str(folders[kind][name])

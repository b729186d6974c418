"""Seeded events of four shapes, and a use of every SPL instruction and function on them."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

import polars as pl

from transformations.spl import compile_rule
from transformations.spl.functions import FUNCTIONS
from transformations.spl.functions.registry import Function

Event = dict[str, str]


@dataclass(frozen=True)
class Shape:
    rows: int  # At the larger size.
    fields: int
    words: int = 1  # In a value.
    names: int = 0  # To choose each event's fields from, if they are not always the same.

    def events(self) -> list[Event]:
        chance = random.Random(1)
        words = ["".join(chance.choices("etaoinshrdlucmfwypé", k=chance.randint(2, 10))) for _ in range(5000)]

        def event() -> Event:
            numbers = chance.sample(range(self.names), self.fields) if self.names else range(self.fields)
            fields = {f"f{number}": " ".join(chance.choices(words, k=self.words)) for number in numbers}
            return {"id": str(chance.randint(1, 10**6)), **fields}

        return [event() for _ in range(self.rows)]


SHAPES = {
    "narrow": Shape(100_000, 2),
    "wide": Shape(2000, 300),
    "long text": Shape(1000, 2, words=500),
    "sparse": Shape(40_000, 8, names=5000),
}
# An event as fields of its own, or in the one field `s`.
SPELLINGS: dict[str, Callable[[Event], Event]] = {
    "fields": lambda event: event,
    "words": lambda event: {"id": event["id"], "s": " ".join(event.values())},
    "json": lambda event: {"s": json.dumps(event)},
    "array": lambda event: {"s": json.dumps(list(event.values()))},
    "csv": lambda event: {"s": ",".join(event.values())},
    "pairs": lambda event: {"s": "|".join(f"{name}={value}" for name, value in event.items())},
    "url": lambda event: {"s": f"https://example.com:8080/find?{urlencode(event)}#top"},
    "metric": lambda event: {
        "__name__": "hits",
        "__labels__": "|".join(f"{name}#$#{value}" for name, value in event.items()),
        "__value__": event["id"],
        "__time_nano__": "1700000000000000000",
    },
}


@dataclass(frozen=True)
class Use:
    """`nearest` is the nearest thing in bare Polars. Without it, only the rule's last instruction is timed."""

    rule: str
    spelling: str
    nearest: Callable[[pl.DataFrame], pl.DataFrame] | None = None


_S, _THREE = pl.col("s"), r"^(\S+) (\S+) (.*)"


def _pairs(delimiter: str, separator: str, column: pl.Expr = _S) -> Callable[[pl.DataFrame], pl.DataFrame]:
    pieces = column.str.split(delimiter).explode().str.splitn(separator, 2)
    return lambda rows: rows.select(pieces.struct.unnest())


def _json_members(rows: pl.DataFrame) -> pl.DataFrame:
    """Polars gives every key a column, so it is told only the first row's."""
    return rows.select(_S.str.json_decode(pl.Struct(dict.fromkeys(json.loads(rows["s"][0]), pl.String))))


INSTRUCTION_USES = [
    Use("where id like '%7%'", "fields", lambda rows: rows.filter(pl.col("id").str.contains("7"))),
    Use("extend a = concat(id, 'x')", "fields", lambda rows: rows.with_columns(a=pl.col("id") + "x")),
    Use("project id, f1", "fields", lambda rows: rows.select("id", "^f1$")),
    Use('project -wildcard id, "f1*"', "fields", lambda rows: rows.select("id", "^f1.*$")),
    Use("project-away id", "fields", lambda rows: rows.drop("id")),
    Use("project-rename key = id", "fields", lambda rows: rows.rename({"id": "key"})),
    Use(f"parse-regexp s, '{_THREE}' as a, b, c", "words", lambda rows: rows.select(_S.str.extract_groups(_THREE))),
    Use("parse-csv s as a, b, c", "csv", lambda rows: rows.select(_S.str.splitn(",", 4))),
    Use("parse-json s", "json", _json_members),
    Use("parse-kv s, '|', '='", "pairs", _pairs("|", "=")),
    Use("parse-kv -delims='|&' s", "pairs", _pairs("|", "=")),
    Use(r"parse-kv -regexp s, '(\w+)=([^|]*)'", "pairs", lambda rows: rows.select(_S.str.extract_all(r"\w+=[^|]*"))),
    Use("expand-values s", "array", lambda rows: rows.select(_S.str.json_decode(pl.List(pl.String)).explode())),
    Use("pack-fields as s", "fields", lambda rows: rows.select(pl.struct(pl.all()).struct.json_encode())),
    Use(
        """log-to-metric -wildcard -names='["id"]' -labels='["f*"]'""",
        "fields",
        lambda rows: rows.select(pl.concat_str(pl.all().exclude("__fields__"), separator="|")),
    ),
    Use("""metric-to-metric -del_labels='["id"]'""", "metric", _pairs("|", "#$#", pl.col("__labels__"))),
]

# An argument by its name and type, or else by its type. Those that read fields are computed before the timing.
_NUMBER, _WORDS = "cast(id as bigint)", "split(s, ' ')"
_TIME = f"from_unixtime({_NUMBER} * 1000)"
_ARGUMENTS = {
    **dict.fromkeys(["varchar", "json", "O", "T", "S"], "s"),
    **dict.fromkeys(["bigint", "N"], _NUMBER),
    **dict.fromkeys(["array(T)", "array(O)", "array(U)", "array(V)", "array(W)", "array(X)"], _WORDS),
    **dict.fromkeys(["start bigint", "n bigint", "i bigint", "index bigint", "places bigint", "step bigint"], "2"),
    **dict.fromkeys(["length bigint", "limit bigint"], "3"),
    **dict.fromkeys(["old varchar", "part varchar", "pad varchar", "key varbinary"], "'et'"),
    **dict.fromkeys(["new varchar", "replacement varchar", "for_null varchar", "escape varchar"], "'-'"),
    **dict.fromkeys(["key K", "name varchar"], "'id'"),
    **dict.fromkeys(["array(bigint)", "array(double)"], f"transform({_WORDS}, x -> length(x))"),
    "double": f"{_NUMBER} / 1e6",
    "boolean": "id like '%7%'",
    "varbinary": "to_utf8(s)",
    "timestamp": _TIME,
    "date": f"date({_TIME})",
    "map(K,V)": "split_to_map(s, '|', '=')",
    "array(K)": f"sequence(1, cardinality({_WORDS}))",
    "c varchar": "substr(s, 1, 1)",
    "code bigint": f"{_NUMBER} % 5000 + 32",
    "first bigint": f"{_NUMBER} % 5",
    "last bigint": "10",
    "group bigint": "1",
    "radix bigint": "16",
    "delimiter varchar": "' '",
    "regex varchar": "'e([a-z]+)'",
    "pattern varchar": "'%et%a_'",
    "path varchar": "'$.id'",
    "unit varchar": "'month'",
    "zone varchar": "'+08:00'",
    "T->boolean": "x -> length(x) > 4",
    "T->U": "x -> length(x)",
    "S->U": "x -> x",
    "(S,T)->S": "(s, x) -> greatest(s, x)",
    "(T,U)->V": "(x, y) -> concat(x, y)",
    "(K,V)->boolean": "(k, v) -> length(v) > 4",
    "(K,V)->U": "(k, v) -> concat(k, v)",
}
_PERCENT, _LETTERS = "'%d/%b/%Y:%T'", "'yyyy-MM-dd HH:mm:ss'"
# Those that cannot take just any value of their types.
_OWN_ARGUMENTS = {
    "date_format": [_TIME, _PERCENT],
    "date_parse": [f"date_format({_TIME}, {_PERCENT})", _PERCENT],
    "format_datetime": [_TIME, _LETTERS],
    "parse_datetime": [f"format_datetime({_TIME}, {_LETTERS})", _LETTERS],
    "date(s": [f"cast(date({_TIME}) as varchar)"],
    "from_base(": ["id", "16"],
    "from_hex": ["to_hex(s)"],
    "from_base64": ["to_base64(s)"],
    "split_to_map": ["s", "'|'", "'='"],
    "json_array_contains": ["s", "'et'"],
    "lpad": ["s", "40", "'-'"],
    "rpad": ["s", "40", "'-'"],
}
_SPELLING_FOR = {
    "json_array": "array",
    "json|unicode_unescape": "json",
    "url_(?!encode)": "url",
    r"m map\(|split_to_map": "pairs",
    "": "words",
}
_OPERATORS = {
    "between": "{} between {} and {}",
    "is null": "{} is null",
    "like": "{} like {} escape {}",
    "[]": "{}[{}]",
    "array": "array[{}]",
}
_CASTS = {"bigint": "id", "double": "id", "timestamp": f"cast({_TIME} as varchar)", "varchar": _TIME, "json": _WORDS}


def _use(template: str, arguments: list[str], spelling: str = "words") -> Use:
    reads_fields = [bool(re.search(r"(?<!['.])\b(s|id)\b", text)) and not _is_lambda(text) for text in arguments]
    named = [f"a{index}" if reads else arguments[index] for index, reads in enumerate(reads_fields)]
    computed = "".join(
        f"extend {name} = {text} | " for name, text in zip(named, arguments, strict=True) if name != text
    )
    return Use(f"{computed}extend out = {template.format(*named)}", spelling)


def _is_lambda(text: str) -> bool:
    return bool(re.match(r"(\w|\(.*\)) ->", text))


def _call(function: Function) -> Use:
    name, signature = function.names[0], function.signature
    arguments = next((own for start, own in _OWN_ARGUMENTS.items() if signature.startswith(start)), None)
    if arguments is None:
        listed = signature.removeprefix(f"{name}(").rpartition(") -> ")[0].split(", ")
        parameters = [text.strip("[]") for text in listed if text not in ("", "...")]
        arguments = [_ARGUMENTS.get(text) or _ARGUMENTS[text.split()[1]] for text in parameters]
    template = name if name == "current_date" else f"{name}({', '.join(['{}'] * len(arguments))})"
    if (symbol := name.removeprefix("operator ")) != name:
        template = _OPERATORS.get(symbol) or "{} " * (len(arguments) - 1) + symbol + " {}"
    return _use(template, arguments, next(kind for start, kind in _SPELLING_FOR.items() if re.search(start, signature)))


def _uses() -> dict[str, Use]:
    found = {use.rule: use for use in INSTRUCTION_USES}
    found |= {each.signature: _call(each) for overloads in FUNCTIONS.values() for each in overloads}
    found |= {f"cast(… as {kind})": _use(f"cast({{}} as {kind})", [value]) for kind, value in _CASTS.items()}
    return found | {
        "in": _use("{} in ('1', '22', '333')", ["id"]),
        "case": _use("case when {0} < '3' or {0} > '8' then {1} else {0} end", ["id", "s"]),
    }


USES = _uses()
compile_rule("")  # Builds the parser once, before the fork of a process for each timing.

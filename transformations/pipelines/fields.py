"""The types of a stage's settings. Each tells the editor which widget to draw, and the platform what to lay out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NoReturn, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    StringConstraints,
    ValidationError,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError

from transformations.reader.options import type_name

NAME = "[a-z0-9][a-z0-9_-]{0,63}"
SECRET_NAME = "[A-Za-z_][A-Za-z0-9_]*"


class Config(BaseModel):
    """The base of every stage's settings."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    def kind_of(self, marked: "Kind") -> "Kind":
        """What a setting that is marked so holds, where that depends on the other settings."""
        return marked


def refuse(field: str, message: str) -> NoReturn:
    """For a check of several settings at once, whose fault belongs to one of them."""
    error = PydanticCustomError("settings", message)
    raise ValidationError.from_exception_data("Config", [{"type": error, "loc": (field,), "input": None}])


@dataclass(frozen=True)
class Kind:
    """Marks what a text setting holds."""

    widget: str
    role: str | None = None
    takes_macros: bool = True

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(schema) | {"x-widget": self.widget} | ({"x-role": self.role} if self.role else {})


TEXT = Kind("text")
EXPRESSION = Kind("sql-expression")
QUERY = Kind("sql-query")
DATASET_READ = Kind("dataset", "read", takes_macros=False)
DATASET_WRITTEN = Kind("dataset", "write", takes_macros=False)
FILES_READ = Kind("project-file", "read")
FILE_WRITTEN = Kind("project-file", "write")
PATTERN = Kind("path", "read")
PATH = Kind("path", "write")
CONNECTION = Kind("connection", takes_macros=False)
SECRET = Kind("secret", takes_macros=False)
LOGSTORE_READ = Kind("logstore", "read", takes_macros=False)
PARTITION = Kind("text", "partition")
TABLE = Kind("text", "table")
URL = Kind("text", "url")
POSTGRESQL_QUERY = Kind("sql-query", "postgresql")
POSTGRESQL_CONDITION = Kind("sql-expression", "postgresql")
MYSQL_QUERY = Kind("sql-query", "mysql")
MYSQL_CONDITION = Kind("sql-expression", "mysql")
STANDARD_QUERY = Kind("sql-query", "standard")
STANDARD_CONDITION = Kind("sql-expression", "standard")


def has_macro(text: str) -> bool:
    return "${" in text.replace("$${", "")


def spelled(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if has_macro(text):
            raise ValueError("This cannot hold a macro: it has to be known when the job is saved.")
        if not re.fullmatch(pattern, text):
            raise ValueError(f"`{text}` will not do here. {advice}")
        return text

    return AfterValidator(check)


def whole_number(value: int | str) -> int | str:
    if isinstance(value, str) and has_macro(value):
        return value
    if not re.fullmatch("[0-9]{1,18}", str(value)):
        raise ValueError(f"`{value}` is not a whole number of zero or more.")
    return int(value)


FILLED = StringConstraints(min_length=1)
NAME_ADVICE = "Use lower-case letters, digits, `-` and `_`."

Text = Annotated[str, FILLED]
ColumnName = Annotated[str, FILLED, Kind("column")]
SecondColumnName = Annotated[str, FILLED, Kind("column", "second-input")]
ColumnNames = Annotated[list[ColumnName], Kind("columns")]
TypeName = Annotated[str, AfterValidator(lambda text: text if has_macro(text) else type_name(text)), Kind("type")]
WholeNumber = Annotated[int | str, AfterValidator(whole_number), Kind("number")]
SqlExpression = Annotated[str, FILLED, EXPRESSION]
SqlQuery = Annotated[str, FILLED, QUERY]
PythonCode = Annotated[str, FILLED, Kind("python", takes_macros=False)]
DatasetToRead = Annotated[str, spelled(f"({NAME}/)?{NAME}", NAME_ADVICE), DATASET_READ]
LogstoreToRead = Annotated[str, spelled(f"({NAME}/)?{NAME}", NAME_ADVICE), LOGSTORE_READ]
SplRule = Annotated[str, FILLED, Kind("spl", takes_macros=False)]
DatasetToWrite = Annotated[str, spelled(NAME, NAME_ADVICE), DATASET_WRITTEN]
PartitionKey = Annotated[str, FILLED, PARTITION]
ProjectFiles = Annotated[str, FILLED, FILES_READ]
ProjectFileToWrite = Annotated[str, FILLED, FILE_WRITTEN]
PathPattern = Annotated[str, FILLED, PATTERN]
PathToWrite = Annotated[str, FILLED, PATH]
ConnectionName = Annotated[str, spelled(NAME, NAME_ADVICE), CONNECTION]
TableName = Annotated[str, FILLED, TABLE]
Url = Annotated[str, FILLED, URL]
SecretName = Annotated[str, spelled(SECRET_NAME, "Secrets are named like environment variables."), SECRET]
LatestOnly = Annotated[
    bool,
    Field(
        title="Keep only the last run's rows",
        description="Below a source that reads only what is new: each run is meant to replace the rows of the last.",
    ),
]


def connection_to(*kinds: str) -> tuple[Any, ...]:
    """The annotations of a `ConnectionName` for which the editor offers only these kinds."""
    return spelled(NAME, NAME_ADVICE), CONNECTION, Kinds(kinds)


@dataclass(frozen=True)
class Kinds:
    names: tuple[str, ...]

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(schema) | {"x-kinds": list(self.names)}


@dataclass(frozen=True)
class Setting:
    """One text somewhere in a config."""

    location: tuple[str | int, ...]
    kind: Kind
    text: str

    @property
    def field(self) -> str:
        return ".".join(map(str, self.location))


def settings_of(value: Any, location: tuple[str | int, ...] = (), kind: Kind = TEXT) -> Iterator[Setting]:
    if isinstance(value, str):
        yield Setting(location, kind, value)
    elif isinstance(value, BaseModel):
        for name, written, marked in _kinds_of(type(value)):
            marked = value.kind_of(marked) if isinstance(value, Config) else marked
            yield from settings_of(getattr(value, name), (*location, written), marked)
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from settings_of(item, (*location, key), kind)


@cache
def _kinds_of(model: type[BaseModel]) -> list[tuple[str, str, Kind]]:
    """Each field's name, its key in a document, and what it is marked as."""
    fields = model.model_fields.items()
    return [(name, each.alias or name, kind_in([*each.metadata, each.annotation]) or TEXT) for name, each in fields]


def kind_in(annotations: Any) -> Kind | None:
    for annotation in annotations:
        if found := annotation if isinstance(annotation, Kind) else kind_in(get_args(annotation)):
            return found
    return None


ConfigT = TypeVar("ConfigT", bound=BaseModel)


def rewritten(config: ConfigT, rewrite: Callable[[Setting], str]) -> ConfigT:
    """A copy of `config` with each text replaced, checked again."""
    changes = [(setting, text) for setting in settings_of(config) if (text := rewrite(setting)) != setting.text]
    if not changes:
        return config
    document = config.model_dump()
    for setting, text in changes:
        holder: Any = document
        for key in setting.location[:-1]:
            holder = holder[key]
        holder[setting.location[-1]] = text
    changed = config.model_fields_set | {setting.location[0] for setting, _ in changes}
    return config.model_validate({key: value for key, value in document.items() if key in changed})

from __future__ import annotations

import ast
import inspect
import linecache
import re
import traceback
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field, JsonValue

from jobsite.core import handover
from jobsite.core.faults import Invalid
from transformations.pipelines.columns import POSITION, described
from transformations.pipelines.fields import Config, PythonCode, SecretName, Text
from transformations.pipelines.macros import Values
from transformations.pipelines.stage import Postponed, Transform
from transformations.reader.options import ReadOptions

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from transformations.pipelines.context import Context, RunContext

# A false alarm costs only time.
SORTING = re.compile(r"\.sort|\bsorted\b|order\s*by|\.n(?:largest|smallest)", re.IGNORECASE)
EXAMPLE = "def transform(df, ctx):\n    return df\n"


@dataclass(frozen=True)
class Ctx:
    """What the code gets as `ctx`."""

    spark: SparkSession
    inputs: dict[str, DataFrame]
    params: dict[str, JsonValue]
    secrets: dict[str, str]
    logical_time: datetime
    state: dict[str, Any]
    upstream: dict[str, Any]
    run: Any
    skip: Any


class PythonConfig(Config):
    code: PythonCode = Field(
        title="Code",
        description="Defines `transform`, which takes a DataFrame for each input, and `ctx` if it asks for that.",
        examples=[EXAMPLE],
    )
    columns: Text | None = Field(
        None,
        title="Result columns",
        description="Such as `id bigint, name string`. With this, the stages below can be checked before a run.",
    )
    secrets: list[SecretName] = Field([], title="Secrets", description="The secrets to put in `ctx.secrets`.")


class Python(Transform[PythonConfig]):
    """Runs Python code: Spark DataFrames in, and a Spark or pandas DataFrame or an Arrow table out."""

    type_name = "python"
    label = "Python"
    min_inputs = 0
    max_inputs = None
    runs_code = True

    @property
    def filename(self) -> str:
        return f"<stage {self.name}>"

    def check(self, context: Context) -> None:
        """The code is read and not run: it may have side effects."""
        with context.checking("code"):
            self.check_code(len(context.tables))
        if not self.config.columns:
            raise Postponed("Its columns are known only when its code runs. Give its result columns to have them now.")
        with context.checking("columns"):
            context.set_output_schema(context.spark.createDataFrame([], self.config.columns).schema)

    def check_code(self, input_count: int) -> None:
        try:
            tree = ast.parse(self.config.code)
            compile(tree, self.filename, "exec")
        except SyntaxError as error:
            raise Invalid(f"Line {error.lineno}: {error.msg}.") from None
        except (ValueError, RecursionError, MemoryError):
            raise Invalid("This cannot be read as Python.") from None
        found = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "transform"]
        if not found:
            raise Invalid("The code defines no function `transform`.", hint="Start with `def transform(df):`.")
        arguments = found[-1].args
        names = [argument.arg for argument in arguments.posonlyargs + arguments.args]
        frames = len(names) - ("ctx" in names)
        if not found[-1].decorator_list and not arguments.vararg and frames - len(arguments.defaults) > input_count:
            raise Invalid(f"`transform` takes {frames} DataFrames, and the stage's inputs give {input_count}.")

    def transform(self, context: Context) -> DataFrame:
        with context.checking("code"):
            frame = as_frame(context, self.run_code(cast("RunContext", context)), self.sorts())
            actual = described(frame.drop(POSITION).schema)
        context.stop_if_faulty()
        if context.output_schema and actual != described(context.output_schema):
            listed = ", ".join(f"{column.name} {column.type}" for column in actual)
            raise Invalid(f"The code returned other columns than these: `{listed}`.", "columns")
        return frame

    def run_code(self, context: RunContext) -> object:
        from transformations.pipelines.engine_errors import ENGINE_ERRORS, explain

        values = Values(secrets=context.supplies.secrets)
        secrets = {name: values.secret(name) for name in self.config.secrets}
        folder = context.request.scratch
        given = handover.received(folder)
        ctx = Ctx(context.spark, context.inputs, dict(context.params), secrets, context.logical_time, **given)
        code = self.config.code
        linecache.cache[self.filename] = (len(code), None, code.splitlines(True), self.filename)
        namespace: dict[str, Any] = {"__name__": "__stage__"}
        try:
            exec(compile(code, self.filename, "exec", dont_inherit=True), namespace)
            result = call_with(namespace["transform"], ctx)
            handover.keep_state(folder, ctx.state)
            return result
        except (Exception, SystemExit) as error:
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.filename]
            print("".join(traceback.format_list(own)), end="", flush=True)
            place = f"Line {own[-1].lineno}: " if own else ""
            if isinstance(error, ENGINE_ERRORS):
                fault = explain(error, [name for frame in ctx.inputs.values() for name in frame.columns])
                raise Invalid(place + fault.message, hint=fault.hint) from None
            raise Invalid(f"{place}{type(error).__name__}: {error}") from None

    def sorts(self) -> bool:
        return bool(SORTING.search(self.config.code))


def call_with(function: Any, ctx: Ctx) -> object:
    """Inputs that the function has no parameter for are still in `ctx.inputs`."""
    frames = list(ctx.inputs.values())
    positional: list[object] = []
    named: dict[str, Ctx] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += frames
        elif parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            named |= {"ctx": ctx} if name == "ctx" else {}
        else:
            positional.append(ctx if name == "ctx" else frames.pop(0) if frames else parameter.default)
    return function(*positional, **named)


def as_frame(context: Context, result: object, ordered: bool) -> DataFrame:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyspark.sql import DataFrame

    from transformations.reader.files import SourceFile, convert

    if isinstance(result, DataFrame):
        return result
    if isinstance(result, pd.DataFrame):
        # An index with a name, such as a group's key, is data.
        result = pa.Table.from_pandas(result.reset_index(drop=not any(result.index.names)), preserve_index=False)
    if not isinstance(result, pa.Table):
        raise Invalid(f"`transform` returned a `{type(result).__name__}`.", hint="Return a DataFrame.")
    if ordered:
        result = result.append_column(POSITION, pa.arange(0, len(result)))
    folder = context.store.new_folder()
    pq.write_table(result, folder / "result.parquet")
    converted = convert([SourceFile(folder / "result.parquet", "result.parquet")], ReadOptions(), folder)
    return context.store.load(converted.paths).with_positions

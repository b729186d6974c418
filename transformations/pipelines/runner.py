"""Runs a pipeline: prepare every stage, compute into scratch, and only then publish."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import NullType, StructType

from jobsite.core.faults import Fault, Invalid
from transformations.engines import open_session
from transformations.pipelines import cancellation, engine_errors, macros
from transformations.pipelines.calls import call, hand_schemas, screen
from transformations.pipelines.cancellation import Cancelled
from transformations.pipelines.choice import in_stage, reason_for_spark
from transformations.pipelines.columns import described, quoted
from transformations.pipelines.context import RunContext, counted
from transformations.pipelines.doubts import DoubtfulColumns
from transformations.pipelines.graph import ERRORS, Graph, Node
from transformations.pipelines.protocol import PREVIEW_ROWS, Preview, RunReport, RunRequest
from transformations.pipelines.rows import Rows, Store, count_rows
from transformations.pipelines.stage import SailFailed, Sink, Source, Stage, StartOver, Transform, Unproven
from transformations.pipelines.tables import Table
from transformations.schema import previewed

# Longer chains are cut with a file, as a plan's depth is limited.
DEEPEST_CHAIN = 12
CANCELLED = Fault("The run was cancelled.")


class Failed(Exception):
    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults


class NeedsSpark(Exception):
    pass


def run(payload: dict[str, Any]) -> dict[str, Any]:
    request = RunRequest.model_validate(payload)
    report = RunReport(error=CANCELLED)
    with suppress(Cancelled):
        cancellation.listen()
        with open_session(request.engine, request.scratch) as spark:
            report = run_with(spark, request)
        cancellation.stop_listening()
    return report.model_dump(mode="json")


def run_with(spark: SparkSession, request: RunRequest) -> RunReport:
    report, started = RunReport(), time.monotonic()
    passes = passes_of(spark, request, report)
    try:
        for each in passes:
            each.prepare()
        for each in passes:
            each.compute()
        publish(passes)
    except Failed as failure:
        fail(report, failure.faults)
    except NeedsSpark as reason:
        report.needs_spark = str(reason)
    except StartOver as reason:
        report.start_over = str(reason)
    except Cancelled:
        fail(report, [CANCELLED])
    except Exception as error:  # such as a full disk; the stages must still be told
        traceback.print_exc()
        fail(report, [Fault(f"The run failed with {type(error).__name__}: {error}")])
    succeeded = not (report.error or report.start_over or report.needs_spark)
    for each in passes:
        each.finish(succeeded)
    if succeeded:
        print(f"Finished in {time.monotonic() - started:.2f} s.", flush=True)
    return report


def passes_of(spark: SparkSession, request: RunRequest, report: RunReport) -> list["Pass"]:
    """One, unless some sinks have to catch up. Theirs comes first, so that the other can reuse what it has read."""
    graph, store = Graph(request.stages), Store.of(spark, request.scratch)
    if not (catch_up := request.catch_up):
        return [Pass(store, request, report, graph, set(graph.nodes))]
    supplies = request.supplies
    in_full = {"datasets": supplies.datasets | catch_up.datasets, "logstores": supplies.logstores | catch_up.logstores}
    everything = request.model_copy(update={"supplies": supplies.model_copy(update=in_full | {"positions": {}})})
    first = Pass(store, everything, report, graph, graph.above(catch_up.sinks))
    ends = graph.nodes.keys() - {parent for node in graph.nodes.values() for parent in node.parents}
    return [first, Pass(store, request, report, graph, graph.above(ends - set(catch_up.sinks)), first)]


def publish(passes: list["Pass"]) -> None:
    # What can be done again without harm goes first.
    staged = [(sink, each) for each in passes for sink in each.staged]
    for sink, each in sorted(staged, key=lambda pair: (pair[0].outside, not pair[0].repeatable)):
        each.publish(sink)
    for each in passes:
        for name, context in each.contexts.items():
            if context.new_position is not None and not each.request.development:
                each.report.positions[name] = context.new_position


def fail(report: RunReport, faults: list[Fault]) -> None:
    report.error = faults[0]
    print(*faults, sep="\n", file=sys.stderr, flush=True)


class Pass:
    """Takes the rows through the stages in `names`."""

    def __init__(
        self,
        store: Store,
        request: RunRequest,
        report: RunReport,
        graph: Graph,
        names: set[str],
        earlier: "Pass | None" = None,
    ) -> None:
        self.store, self.request, self.report, self.graph, self.earlier = store, request, report, graph, earlier
        self.nodes = {name: node for name, node in graph.nodes.items() if name in names}
        self.stages: dict[str, Stage] = {}
        self.contexts: dict[str, RunContext] = {}  # of the stages that have been prepared
        self.outputs: dict[str, Rows] = {}
        self.doubts = DoubtfulColumns()
        self.staged: dict[Sink, list[Path]] = {}

    def attempt(self, name: str, hook: Callable[[], object]) -> str | None:
        context = self.contexts[name]
        with self.proving(name):
            postponed = call(context, hook)
        cancellation.check()
        if context.faults:
            raise Failed([replace(fault, stage=name) for fault in context.faults])
        return postponed

    @contextmanager
    def proving(self, name: str) -> Iterator[None]:
        try:
            yield
        except Unproven as what:
            cancellation.check()
            if isinstance(what, SailFailed):
                self.report.error = Fault(str(what), stage=name)
            raise NeedsSpark(in_stage(what, name)) from None

    def screen(self) -> None:
        """Before any source is read, so that Apache Spark seldom has to read it a second time."""
        if reason := reason_for_spark(self.request.stages):
            raise NeedsSpark(reason)
        for name, stage in self.stages.items():
            with self.proving(name):
                screen(stage)

    def resolve(self) -> None:
        request = self.request
        secrets = request.supplies.secrets
        values = macros.Values(
            request.params,
            request.logical_time,
            secrets,
            request.timezone,
            request.period,
            lambda: request.start_before,
            request.given,
        )
        for node in self.graph.nodes.values():
            if node.stage and not node.faults:
                try:
                    self.stages[node.name] = type(node.stage)(node.name, macros.resolve(node.stage.config, values))
                except Invalid as error:
                    node.add(error.faults)
        if self.graph.faults:
            raise Failed(self.graph.faults)

    def prepare(self) -> None:
        self.resolve()
        if self.store.on_sail:
            self.screen()
        wanted = self.graph.columns_wanted(self.stages)
        schemas: dict[str, StructType] = {}
        for name, node in self.nodes.items():
            attached = bool(self.graph.readers(name + ERRORS))
            context = self.contexts[name] = RunContext(name, self.store, self.request, wanted[name], attached)
            self.report.stages[name] = context.report
            with hand_schemas(node, context, schemas):
                self.attempt(name, partial(self.prepare_stage, self.stages[name], context))

    def prepare_stage(self, stage: Stage, context: RunContext) -> None:
        before = self.earlier.contexts.get(stage.name) if self.earlier else None
        context.snapshot = before.snapshot if before else []
        with self.doubts.following(stage, context):
            stage.prepare_run(context)
        if before and not context.snapshot and before.new_position != context.new_position:
            raise Invalid("It changed while a new sink was catching up.", hint="Run the job when the source is quiet.")
        if context.output:
            errors = context.rejected.schema if context.rejected else None
            context.set_output_schema(context.output.schema, errors)
            context.report.rows_read = context.output.count
            if context.output.count is not None:
                context.log(f"read {counted(context.output.count, 'row')}")

    def compute(self) -> None:
        for name, node in self.nodes.items():
            self.contexts[name].computing = True
            try:
                if postponed := self.attempt(name, partial(self.compute_stage, node)):
                    raise Failed([Fault(postponed, stage=name)])
            except Failed as failure:
                raise self.first_to_fail(node, failure) from None

    def compute_stage(self, node: Node) -> None:
        stage, context = self.stages[node.name], self.contexts[node.name]
        context.tables = {name: Table.of(self.outputs[name].frame, self.outputs[name].schema) for name in node.inputs}
        context.sorted_inputs = {name for name in node.inputs if self.outputs[name].ordered}
        if isinstance(stage, Sink):
            self.stage_sink(stage, context, self.outputs[node.inputs[0]])
            return
        rows = context.output if isinstance(stage, Source) else self.transform(node, stage, context)
        assert rows is not None
        # A sample is shown, code must run once, and two readers must see the same rows.
        shared = len(self.graph.readers(node.name)) > 1
        if self.request.development or stage.runs_code or shared or rows.depth >= DEEPEST_CHAIN:
            rows = self.store.keep(rows)
        self.hand_on(node.name, rows)
        if context.error_schema is not None:
            self.hand_on(node.name + ERRORS, context.rejected or self.store.empty(context.error_schema))
        if context.report.rows_rejected:
            context.log(f"rejected {counted(context.report.rows_rejected, 'row')}")

    def transform(self, node: Node, stage: Stage, context: RunContext) -> Rows:
        assert isinstance(stage, Transform)
        for name in node.inputs if stage.keeps_order else []:
            if self.outputs[name].ordered and self.outputs[name].numbered is None:
                self.outputs[name] = self.store.keep(self.outputs[name])
            context.tables[name] = Table.of(self.outputs[name].with_positions, self.outputs[name].schema)
        frame = stage.transform(context)
        context.set_output_schema(schema := frame.schema)
        # Parquet and the datasets have no use for a column without a type.
        untyped = {f.name: F.col(quoted(f.name)).cast("string") for f in schema if f.dataType == NullType()}
        if untyped:
            schema = (frame := frame.withColumns(untyped)).schema
        depth = 1 + max((self.outputs[name].depth for name in node.inputs), default=0)
        return Rows.of(frame, schema, stage.sorts(), depth=depth)

    def hand_on(self, name: str, rows: Rows) -> None:
        self.outputs[name] = rows
        if self.request.development:
            first = previewed(self.store.first(rows, PREVIEW_ROWS))
            self.report.previews[name] = Preview(columns=described(rows.schema), count=rows.count or 0, rows=first)

    def stage_sink(self, sink: Sink, context: RunContext, rows: Rows) -> None:
        sink.check_types(context)
        context.stop_if_faulty()
        if self.request.development or (sink.outside and not self.request.outside_sinks):
            self.hand_on(sink.name, self.store.keep(rows))  # so that a row that cannot be computed still fails the run
            context.report.skipped = True
            context.log("skipped in this kind of run")
            return
        files = self.staged[sink] = self.store.write(rows)
        sink.stage(context, files)

    def first_to_fail(self, node: Node, failure: Failed) -> Failed:
        """Engines compute lazily, so a stage's error shows in a later one. Compute those above it one by one."""
        fault = failure.faults[0]
        if not self.contexts[node.name].engine_gave_up:
            return failure
        lazy, waiting = set(), list(node.inputs)
        while waiting:
            name = waiting.pop()
            if name not in lazy and self.outputs[name].count is None:
                lazy.add(name)
                waiting += self.graph.nodes[name].inputs
        for name in [name for name in self.graph.nodes if name in lazy]:
            try:
                self.store.write(Rows(self.outputs[name].frame))
            except engine_errors.ENGINE_ERRORS as error:
                found = engine_errors.explain(error)
                if found.message[:10] == fault.message[:10]:
                    return Failed([replace(found, stage=name)])
        return failure

    def publish(self, sink: Sink) -> None:
        context, files = self.contexts[sink.name], self.staged[sink]
        count = count_rows(files)
        if not (sink.repeatable or sink.marks_its_append):
            context.mark_append()
        self.attempt(sink.name, partial(sink.publish, context, files))
        context.report.rows_written = count
        context.log(f"wrote {counted(count, 'row')}")

    def finish(self, succeeded: bool) -> None:
        for name, context in self.contexts.items():
            try:
                self.stages[name].on_run_finish(succeeded, context)
            except (Exception, Cancelled) as error:
                context.log(f"its clearing up failed, which changes nothing ({type(error).__name__}: {error})")

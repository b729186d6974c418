"""Checks a pipeline without running it."""

import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from jobsite.core.faults import Fault, Invalid
from transformations.engines import EngineSettings, open_session
from transformations.pipelines import engine_errors, macros
from transformations.pipelines.calls import call, hand_schemas, screen
from transformations.pipelines.choice import in_stage, unproven_type
from transformations.pipelines.columns import described
from transformations.pipelines.context import Configurer
from transformations.pipelines.graph import Graph, Node
from transformations.pipelines.protocol import ValidateRequest, Validation
from transformations.pipelines.rows import Store
from transformations.pipelines.stage import Unproven
from transformations.pipelines.stages import BUILT_IN

ONLY_ON_SPARK = "Only Apache Spark can check this stage."


def validate(payload: dict[str, Any]) -> dict[str, Any]:
    request = ValidateRequest.model_validate(payload)
    with tempfile.TemporaryDirectory(dir=request.scratch) as scratch, ExitStack() as engine:
        sail = partial(engine.enter_context, open_session(EngineSettings(), Path(scratch)))
        result = validate_in(Store(sail, on_sail=True, scratch=Path(scratch)), request)
    print(f"Checked {len(request.stages)} stages; faults: {len(result.errors)}.", flush=True)
    return result.model_dump(mode="json")


def validate_with(spark: SparkSession, request: ValidateRequest, scratch: Path) -> Validation:
    return validate_in(Store.of(spark, scratch), request)


def validate_in(store: Store, request: ValidateRequest) -> Validation:
    graph = Graph(request.stages)
    result = Validation(errors=graph.own_faults)
    schemas: dict[str, StructType] = {}
    faulty: set[str] = set()
    reasons: list[str] = []
    for node in graph.nodes.values():
        if faulty.intersection(node.parents):
            faulty.add(node.name)
            continue
        configurer = Configurer(node.name, store, request)
        try:
            postponed = configure(node, configurer, schemas)
        except Unproven as what:
            postponed, result.awaits_spark = ONLY_ON_SPARK, True
            reasons.append(in_stage(what, node.name))
        else:
            reasons += reasons_unchecked(node, configurer, postponed)
        result.datasets += configurer.datasets
        if configurer.detection:
            result.detections[node.name] = configurer.detection
        if configurer.offers:
            result.offers[node.name] = configurer.offers
        if node.faults:
            result.errors += node.faults
            faulty.add(node.name)
        elif postponed:
            result.postponed[node.name] = postponed
    shown = [name for name in schemas if name in graph.nodes or graph.readers(name)]
    result.schemas = {name: described(schemas[name]) for name in shown}
    if reasons:
        result.engine_used, result.engine_reason = "spark", reasons[0]
    return result


def reasons_unchecked(node: Node, configurer: Configurer, postponed: str | None) -> list[str]:
    """Why a run would use Apache Spark, although this stage's check has no need of it."""
    if not node.stage or node.faults:
        return []
    if code := unproven_type(node.stage.type_name):
        return [in_stage(code, node.name)]
    try:
        with suppress(Invalid):
            if postponed:
                screen(type(node.stage)(node.name, configurer.with_defaults(node.stage.config)))
    except Unproven as what:
        return [in_stage(what, node.name)]
    return []


def configure(node: Node, configurer: Configurer, schemas: dict[str, StructType]) -> str | None:
    """Add the stage's faults to `node` and its schemas to `schemas`. Returns why any checks are postponed."""
    check_parameters(node, configurer.values)
    if node.faults or not node.stage:
        return None
    stage = node.stage
    if configurer.on_sail and type(stage) not in BUILT_IN:
        raise Unproven(unproven_type(stage.type_name))
    if stage.check_needs_engine:
        configurer.store.start_engine()
    with hand_schemas(node, configurer, schemas):
        postponed = call(configurer, lambda: stage.configure_pipeline(configurer))
    certain = [fault for fault in configurer.faults if not depends_on_a_run(fault, node, configurer.values)]
    node.add(certain)
    return "Its checks need the values of its macros." if len(certain) < len(configurer.faults) else postponed


def check_parameters(node: Node, values: macros.Values) -> None:
    faulty = {fault.field for fault in node.faults}
    for setting in node.settings:
        used = [] if setting.field in faulty else macros.used_in(setting)
        for name in dict.fromkeys(arguments[0] for function, arguments in used if function == "param"):
            try:
                values.param(name)
            except Invalid as error:
                node.add(error.faults, setting.field)


def depends_on_a_run(fault: Fault, node: Node, values: macros.Values) -> bool:
    """Whether other values for the macros might cure the fault."""
    for setting in node.settings:
        used = macros.used_in(setting) if setting.field == fault.field else []
        if used and setting.kind not in macros.SQL:
            return True
        # In SQL, a default shows what kind of value to expect. A secret or an empty default does not.
        unknown = any(name == "secret" or (name == "param" and not values.param(given[0])) for name, given in used)
        if unknown and not fault.message.startswith(engine_errors.NO_COLUMN):
            return True
    return False

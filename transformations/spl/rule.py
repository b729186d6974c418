"""A whole rule: its statements, datasets and result sets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from lark import Token

from jobsite.core.faults import did_you_mean

from . import batches, trails
from .budget import Budget, Run
from .errors import RowError, TooCostly, rule_error
from .frame import TIME_FIELDS, Frame, Trail
from .functions import FUNCTIONS
from .instructions import INSTRUCTIONS
from .instructions.expand_and_pack import as_text
from .instructions.registry import Step, Written
from .syntax import first_token, parse, unquote
from .terms import Terms
from .types import BIGINT, Type
from .vectors import TEXT

DEFAULT = "default"
MOST_STAGES = 64
_SOURCE = "*"


@dataclass(frozen=True)
class Result:
    """`dropped` counts the source rows that reached no result set, and `failed` those that met a row error.

    `origins` has, for each row of each set, the index of the source row that it comes from. `named` has the
    fields that were read by name, and whether any row had each. `losses` has, for the sets that row errors have cost
    rows, the reason for each source row, or null.
    """

    sets: dict[str, pa.Table]
    read: int
    dropped: int
    failed: int
    errors: list[RowError]
    origins: dict[str, np.ndarray]
    named: dict[str, bool]
    losses: dict[str, pa.Array]
    _first_errors: np.ndarray
    _reasons: list[str]

    @property
    def matching(self) -> np.ndarray:
        """The source rows that gave a result, in order."""
        return np.flatnonzero(np.bincount(np.concatenate(list(self.origins.values()))))

    @cached_property
    def reasons(self) -> pa.Array:
        """For each source row, its first row error, or null."""
        return _worded(self._first_errors, self._reasons)


def _worded(errors: np.ndarray, reasons: list[str]) -> pa.Array:
    return pa.array(reasons, TEXT).take(pa.array(errors, mask=errors < 0))


@dataclass(frozen=True)
class _Statement:
    reads: str
    steps: list[Step]
    types: dict[str, Type]
    defines: str | None = None
    outputs: str | None = None


class Rule:
    """A compiled rule. It holds no state, so threads may share it.

    Which rows give results or row errors depends only on the fields in `deciding`, unless that is None.
    A row gives neither unless it fits all the terms in `required`.
    """

    def __init__(
        self,
        statements: list[_Statement],
        deciding: frozenset[str] | None,
        filters: Sequence[Step] = (),
        required: Sequence[Terms] = (),
    ):
        self._statements, self.deciding, self._filters, self.required = statements, deciding, filters, required
        self.result_sets = list(dict.fromkeys(each.outputs for each in statements if each.outputs))

    def apply(self, batch: pa.Table) -> Result:
        """Raises TooCostly if the rule needs time or memory out of proportion to the batch."""
        source = batches.to_frame(batch)
        run = Run(source.height, Budget(source.size()))
        parts: dict[str, list[pa.Table]] = {name: [] for name in self.result_sets}
        sources: dict[str, list[np.ndarray]] = {name: [] for name in self.result_sets}
        left: dict[str, list[Trail]] = {name: [] for name in self.result_sets}
        written = np.zeros(source.height, bool)
        for name, frame in self._outputs(source, run):
            written[frame.origin] = True
            parts[name].append(batches.to_batch(frame))
            sources[name].append(frame.origin)
            left[name].append(frame.trail)
        sets = {name: batches.concat(tables) for name, tables in parts.items()}
        origins = {name: np.concatenate(rows, dtype=np.int64) for name, rows in sources.items()}
        dropped = int((~written).sum())
        blamed = {name: trails.blame(each, source.height) for name, each in left.items()}
        losses = {name: _worded(errors, run.reasons) for name, errors in blamed.items() if errors is not None}
        counts = (source.height, dropped, run.failed)
        return Result(sets, *counts, run.samples, origins, run.named, losses, run.first_errors, run.reasons)

    def schemas(self, fields: Sequence[str]) -> dict[str, pa.Schema | None]:
        """The fields that each result set can have, given the input's; None where the data decides."""
        source = batches.to_frame(pa.table({name: pa.nulls(0) for name in fields}))
        found: dict[str, list[Frame]] = {name: [] for name in self.result_sets}
        for name, frame in self._outputs(source, Run(0, Budget())):
            found[name].append(frame)
        return {name: _schema(frames) for name, frames in found.items()}

    def _outputs(self, source: Frame, run: Run) -> Iterator[tuple[str, Frame]]:
        datasets, output_size = {_SOURCE: source}, 0
        last_reader = {statement.reads: statement for statement in self._statements}
        for statement in self._statements:
            frame = datasets[statement.reads].copy()
            if last_reader[statement.reads] is statement:
                del datasets[statement.reads]
            kept = output_size + sum(dataset.size() for dataset in datasets.values())
            for step in statement.steps:
                run.budget.held = kept
                run.budget.hold(frame.size())
                frame = step(frame, run)
            run.budget.held = kept
            if statement.outputs:
                frame = as_text(frame, statement.types, run.budget)
                for keep in self._filters:
                    frame = keep(frame, run)
            run.budget.hold(frame.size())
            if statement.outputs:
                output_size += frame.size()
                yield statement.outputs, frame
            elif statement.defines in last_reader:
                datasets[statement.defines] = frame


def _schema(frames: list[Frame]) -> pa.Schema | None:
    if any(frame.open_ended for frame in frames):
        return None
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    return pa.schema({name: pa.int64() if name in TIME_FIELDS else TEXT for name in names})


def compile_rule(text: str) -> Rule:
    """Raises RuleError."""
    trees: list[Any] = parse(text, tuple(INSTRUCTIONS)).children
    datasets = {_SOURCE: dict.fromkeys(TIME_FIELDS, BIGINT)}
    if not trees:
        return Rule([_Statement(_SOURCE, [], datasets[_SOURCE], outputs=DEFAULT)], frozenset())
    budget, statements = Budget(), []
    for tree in trees:
        defines = _new_name(tree.children[0], datasets) if tree.data == "let" else None
        parts = list((tree.children[1] if defines else tree).children)
        reads = _known_name(parts.pop(0), datasets) if isinstance(parts[0], Token) else _SOURCE
        types = dict(datasets[reads])
        steps = _compile_steps(parts, types, budget)
        if defines:
            datasets[defines] = types
        outputs = None if defines else DEFAULT if steps or reads == _SOURCE else reads
        statement = _Statement(reads, steps, types, defines, outputs)
        if outputs != reads or statement not in statements:  # Naming a result set again does not double its rows.
            statements.append(statement)
    if all(statement.defines for statement in statements):
        word = trees[-1].children[0]
        raise rule_error(word, "The rule has no output.", f"End it with `${word};` to output this dataset.")
    return Rule(statements, _deciding_fields(trees))


def compile_search(text: str, filters: Sequence[str] = ()) -> Rule:
    """What a search box takes: terms, a rule, or terms and then `|` and a rule for the events that they find.

    Each filter is more terms, which the results of every result set must fit. Raises RuleError.
    """
    terms = Terms.before_rule(text)
    # Blanks stand in for the terms, so that the rule's faults keep their places.
    rule = compile_rule(re.sub(".", " ", text[: terms.end]) + text[terms.end :] if terms else text)
    later = list(map(Terms.alone, filters))
    leading = [terms] if terms else []
    deciding = rule.deciding
    for each in (*leading, *later):
        deciding = None if deciding is None or each.reads_all else deciding | each.named
    first = [_Statement(_SOURCE, [each.keep], {}, defines=_SOURCE) for each in leading]
    # After an instruction, a filter sees other values than the event's own.
    required = leading + later * (not any(statement.steps for statement in rule._statements))
    return Rule(first + rule._statements, deciding, [each.keep for each in later], required)


def _deciding_fields(trees: list[Any]) -> frozenset[str] | None:
    """Every name in the rule: one too many, such as a function's, does no harm."""
    names = set()
    for word in (word for tree in trees for word in tree.scan_values(lambda value: value is not None)):
        if word.type == "INSTRUCTION" and INSTRUCTIONS[word.lower()].reads_unnamed:
            return None
        if word.type in ("NAME", "CLOCK") and any(each.volatile for each in FUNCTIONS.get(word.lower(), [])):
            return None
        if word.type in ("NAME", "QUOTED"):
            names.add(unquote(word) if word.type == "QUOTED" else str(word))
    return frozenset(names)


def _compile_steps(trees: list[Any], types: dict[str, Type], budget: Budget) -> list[Step]:
    if len(trees) > MOST_STAGES:
        raise rule_error(first_token(trees[MOST_STAGES]), f"A pipeline may have at most {MOST_STAGES} instructions.")
    steps = []
    for tree in trees:
        written = Written(tree, types, budget)
        try:
            budget.allow()
            steps.append(trails.traced(written.instruction.compile(written), written))
        except TooCostly:
            raise rule_error(written.word, "The rule takes too much time or memory to compile.") from None
    return steps


def _new_name(word: Token, datasets: dict[str, Any]) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", word):
        raise rule_error(word, "A dataset's name is a letter followed by letters, digits and `_`.")
    if word in datasets:
        raise rule_error(word, "This dataset is already defined.")
    return str(word)


def _known_name(word: Token, datasets: dict[str, Any]) -> str:
    name = word.removeprefix("$")
    if name not in datasets:
        hint = did_you_mean(name, datasets) or f"Put `.let {name} = …;` before this."
        raise rule_error(word, "This dataset is not defined yet.", hint)
    return name

"""From what has been seen of the files to one schema, and from each piece's rows to that schema."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from jobsite.core.faults import Invalid, did_you_mean
from transformations.reader.amounts import PERCENT
from transformations.reader.options import ReadOptions
from transformations.reader.readings import EXACT, Number, Reading, tidied, unmarked, without
from transformations.reader.rules import PRECISIONS, Evidence, Rules, arrow_type, unit_of
from transformations.reader.shapes import conform, is_number, portable, wider
from transformations.reader.source import SAMPLE_ROWS, Source, shown, unique_names

# A column in the files of one style: the style, and the name in lower case.
Key = tuple[str, str]
WITNESSES = 1000


@dataclass(frozen=True)
class Plan:
    """Pieces that were converted under equal plans agree with each other."""

    schema: pa.Schema
    readings: dict[Key, Reading]
    # Unnamed columns that are left out for as long as they are empty.
    watched: tuple[str, ...]
    shape: pa.Schema | None


@dataclass
class Typed:
    """Rows under a plan, or else the values that show the plan to be wrong."""

    table: pa.Table | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    witnesses: dict[Key, pa.Array] = field(default_factory=dict)


class Planner:
    def __init__(
        self,
        sources: Sequence[Source],
        options: ReadOptions,
        columns: Collection[str] | None,
        is_held_as_text: Callable[[str], bool] | None = None,
        saved_types: Mapping[str, str] | None = None,
    ) -> None:
        self.saved_types = saved_types or {}
        self.is_held_as_text = is_held_as_text
        self.sources = sources
        self.options = options
        self.rules = Rules(options)
        self.types = {name.lower(): type for name, type in (options.types or {}).items()}
        # A column with a type decides which rows are rejected, so it is read even if nothing else uses it.
        self.wanted = None if columns is None else {name.lower() for name in columns} | set(self.types)
        self.evidence: dict[Key, Evidence] = {}
        # In every workbook that has the column.
        self.shown_as_percentages = {(source.style, key) for source in sources for key in source.percentages}
        for source in sources if self.shown_as_percentages else ():
            plain = set(map(str.lower, source.schema.names)) - source.percentages
            self.shown_as_percentages -= {(source.style, key) for key in plain}
        # Columns whose files have numbers that no one type can hold.
        self.too_long: set[str] = set()

    def study(self, samples: Sequence[tuple[Source, pa.Table]]) -> None:
        self.evidence, self.too_long, seen = {}, set(), defaultdict(list)
        for source, table in samples:
            for name, column in zip(unique_names(table.column_names), table[:SAMPLE_ROWS].columns, strict=True):
                if self.is_read(source, name.lower(), column.type):
                    seen[source.style, name.lower()].append(self.text_of(name.lower(), column.combine_chunks()))
        for key, arrays in seen.items():
            self.evidence_of(key).values = pa.concat_arrays(arrays)

    def learn(self, witnesses: dict[Key, pa.Array]) -> None:
        """Take in text that overturned a reading, or a number that did not fit the type of other files."""
        for key, values in witnesses.items():
            if values.type == pa.string():
                self.evidence_of(key).add(values)
            else:
                self.too_long.add(key[1])

    def evidence_of(self, key: Key) -> Evidence:
        if key not in self.evidence:
            asked = arrow_type(self.types[key[1]]) if key[1] in self.types else None
            self.evidence[key] = Evidence(pa.array([], pa.string()), asked)
        return self.evidence[key]

    def is_read(self, source: Source, key: str, type: pa.DataType) -> bool:
        """Whether a column goes through the rules for text, or keeps the type that its file gives it."""
        if key in self.types:
            return source.untyped or portable(type) != arrow_type(self.types[key]) or type == pa.string()
        return type == pa.string() and source.style != "parquet"

    def text_of(self, key: str, values: pa.Array) -> pa.Array:
        try:
            text = conform(values, pa.string())
        except pa.ArrowException:
            raise Invalid(f"Column `{key}` holds `{values.type}` values, which cannot change type.", "types") from None
        if (pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)) and self.types[key] != "string":
            text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
            text = pc.replace_substring_regex(text, r"^(.*[.e].*)$", EXACT + r"\1")
        if self.options.trim:
            text = tidied(text, pa.array([""]))
        return without(text, self.rules.missing) if self.options.null_values else text

    def layouts(self) -> list[Source]:
        """One file for each distinct style and set of columns."""
        first: dict[object, Source] = {}
        for source in self.sources:
            first.setdefault((source.style, source.schema.serialize().to_pybytes()), source)
        return list(first.values())

    def plan(self) -> Plan:
        names: dict[str, str] = {}
        named: set[str] = set()
        found: dict[str, list[pa.DataType]] = defaultdict(list)
        texts: dict[tuple[str, bool], dict[str, Evidence]] = defaultdict(dict)
        for source in self.layouts():
            for name, type in zip(unique_names(source.schema.names), source.schema.types, strict=True):
                name = names.setdefault(key := name.lower(), name)
                named.update([] if name in source.unnamed else [key])
                if self.is_read(source, key, type):
                    texts[source.style, source.untyped][name] = self.evidence_of((source.style, key))
                else:
                    found[key].append(type)
        readings = {}
        for (style, untyped), columns in texts.items():
            for name, reading in self.rules.choose(columns, untyped, points=style in (",", "json", "parquet")).items():
                readings[style, name.lower()] = reading
                found[name.lower()].append(reading.type)
        texts_only = self.too_long | set(self.unlike_amounts(readings)) | self.held_as_text(readings)
        types = {key: pa.string() if key in texts_only else reduce(wider, found[key]) for key in names}
        empty = [key for key in names if key not in named and pa.types.is_null(types[key])]
        kept = [key for key in names if key not in empty]
        kept = [key for key in kept if self.wanted is None or key in self.wanted] or kept[:1]
        return Plan(
            pa.schema([(names[key], portable(types[key])) for key in kept]),
            {key: reading for key, reading in readings.items() if key[1] in {*kept, *empty}},
            tuple(key for key in empty if self.wanted is None or key in self.wanted),
            next((source.schema for source in self.sources if source.style == "json"), None),
        )

    def unlike_amounts(self, readings: dict[Key, Reading]) -> dict[str, list[str]]:
        """With their signs, the columns whose currency differs between files, or that only some have in percent."""
        units: dict[str, set[str]] = defaultdict(set)
        for (style, key), reading in readings.items():
            if isinstance(reading, Number):
                units[key].add(reading.unit or (PERCENT if (style, key) in self.shown_as_percentages else ""))
        unlike = {
            key: sorted(found - {""})
            for key, found in units.items()
            if len(found if PERCENT in found else found - {""}) > 1 and self.has_signs(readings, key)
        }
        for key in unlike.keys() & self.types:
            if len(signs := unlike.pop(key)) > 1:
                message = f"Column `{key}` has `{signs[0]}` in some files and `{signs[1]}` in others."
                raise Invalid(message, "types", hint="Read them in separate stages, or give it the type `string`.")
        return unlike

    def has_signs(self, readings: dict[Key, Reading], column: str) -> bool:
        return any(unit_of(reading) for (_, key), reading in readings.items() if key == column)

    def held_as_text(self, readings: dict[Key, Reading]) -> set[str]:
        """Amounts and very long numbers keep their spelling where they join others that are stored with theirs.

        So do whole numbers in a column of codes: `100` may follow `A1`.
        """
        whole = {key for (_, key), each in readings.items() if each.type == pa.int64()}
        held = {key for key in whole if self.saved_types.get(key) == "string"}
        long = (key for key, each in readings.items() if getattr(each.type, "precision", 0) > PRECISIONS[0])
        spelled = {key for _, key in (*long, *(key for key, each in readings.items() if unit_of(each) is not None))}
        held.update(filter(self.is_held_as_text, spelled) if self.is_held_as_text else ())
        return held - set(self.types)

    def check(self, plan: Plan) -> None:
        """Refuse what can be judged only once the columns are known."""
        if not plan.schema:
            hint = "It needs at least a row of column names, or one record."
            raise Invalid(f"`{self.sources[0].file.name}` has no columns.", hint=hint)
        known = {name.lower() for name in plan.schema.names}
        for name in self.options.types or {}:
            if name.lower() not in known:
                columns = (name for source in self.layouts() for name in source.schema.names)
                raise Invalid(f"There is no column `{name}`.", "types", hint=did_you_mean(name, columns))

    def apply(self, plan: Plan, source: Source, table: pa.Table) -> Typed:
        typed = Typed()
        columns = dict(zip(map(str.lower, unique_names(table.column_names)), table.columns, strict=True))
        arrays = []
        for target in [*plan.schema, *(pa.field(key, pa.string()) for key in plan.watched)]:
            column = columns.get(target.name.lower())
            if column is None:
                arrays.append(pa.nulls(len(table), target.type))
                continue
            values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            if self.is_read(source, target.name.lower(), values.type):
                values = self.read(plan, source, target, values, typed)
            try:
                arrays.append(conform(values, target.type))
            except pa.ArrowException as error:
                if not is_number(target.type):
                    message = (
                        f"`{source.file.name}`: column `{target.name}` cannot be read as `{target.type}`: {error}."
                    )
                    raise Invalid(message, "types", hint="Give it the type `string`.") from None
                typed.witnesses[source.style, target.name.lower()] = values[:1]
        if not typed.witnesses:
            typed.table = pa.table(arrays[: len(plan.schema)], schema=plan.schema)
        return typed

    def read(self, plan: Plan, source: Source, target: pa.Field, cells: pa.Array, typed: Typed) -> pa.Array:
        key = source.style, target.name.lower()
        reading, text = plan.readings[key], self.text_of(key[1], cells)
        values, misfits = reading.read(text, self.rules.missing)
        if misfits is not None:
            unfit = text.filter(misfits)
            witnesses = self.rules.witnesses(reading, self.evidence[key].asked, unfit.unique())
            if len(witnesses):
                typed.witnesses[key] = witnesses[:WITNESSES]
                return pa.nulls(len(text))
            for row, value in zip(pc.indices_nonzero(misfits).to_pylist(), unmarked(unfit).to_pylist(), strict=True):
                reason = f"{shown(value)} in column `{target.name}` does not fit the type `{self.types[key[1]]}`"
                reason += f", as an amount in `{unit}`." if (unit := unit_of(reading)) else "."
                typed.reasons.setdefault(row, reason)
        if target.type != pa.string():
            return values
        return unmarked(text) if source.style == "excel" else text

    def notes(self, plan: Plan) -> list[str]:
        notes: list[str | None] = []
        for source in self.layouts():
            present = dict(zip(map(str.lower, unique_names(source.schema.names)), source.schema.types, strict=True))
            if present and (absent := [f"`{name}`" for name in plan.schema.names if name.lower() not in present]):
                notes.append(f"`{source.file.name}` has no column {', '.join(absent)}, so its rows have NULL there.")
            for target in plan.schema:
                if (key := target.name.lower()) in present and key not in self.types:
                    notes.append(self.note_on(plan, source, target, present[key]))
        notes += [self.note_on_unit(plan, key, each) for key, each in plan.readings.items() if unit_of(each)]
        notes.append(self.note_on_spaces(plan))
        notes += [note for source in self.sources for note in source.notes]
        return list(dict.fromkeys(filter(None, notes)))

    def note_on_unit(self, plan: Plan, key: Key, reading: Reading) -> str | None:
        target = next(field for field in plan.schema if field.name.lower() == key[1])
        if target.type == pa.string():
            return None
        unit = unit_of(reading)
        meaning = "percentages, read as fractions: 7% is 0.07" if unit == PERCENT else f"amounts in `{unit}`"
        return f"Column `{target.name}` holds {meaning}. The `{unit}` is taken off; set `types` to `string` to keep it."

    def note_on_spaces(self, plan: Plan) -> str | None:
        texts = {field.name.lower(): field.name for field in plan.schema if field.type == pa.string()}
        for (_, key), seen in self.evidence.items():
            if key in texts and not seen.values.equals(pc.utf8_trim_whitespace(seen.values)):
                return f"Values of column `{texts[key]}` start or end with spaces. Set `trim` to take those off."
        return None

    def note_on(self, plan: Plan, source: Source, target: pa.Field, stored: pa.DataType) -> str | None:
        key = source.style, target.name.lower()
        reading = plan.readings.get(key) if self.is_read(source, key[1], stored) else None
        own = portable(reading.type if reading else stored)
        if target.type == pa.string() != own:
            readings = {each: found for each, found in plan.readings.items() if each[1] == key[1]}
            if signs := self.unlike_amounts(readings).get(key[1]):
                other = f"`{signs[1]}`" if len(signs) > 1 else "plain numbers"
                return f"Column `{target.name}` stays text: it has `{signs[0]}` in some files and {other} in others."
            has_text = any(each.type == pa.string() for each in readings.values())
            if reading and not has_text and self.held_as_text({key: reading}):
                return (
                    f"Column `{target.name}` stays text, as it is in the saved job or where its rows are added. "
                    "Set `types` to read it as numbers."
                )
            return f"Column `{target.name}` is text because its type differs between files."
        if pa.types.is_duration(stored):
            return f"Column `{target.name}` holds durations, read as whole numbers of `{stored.unit}`."
        if pa.types.is_timestamp(stored) and stored.unit == "ns":
            return f"Column `{target.name}` is stored in nanoseconds; digits past the microsecond are cut."
        if reading and target.type == pa.string():
            return self.rules.why_text(target.name, reading, self.evidence[key].values, source.untyped)
        return None

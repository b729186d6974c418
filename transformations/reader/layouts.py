"""Files that are read together, but differ in their columns. NULL in place of a whole column would falsify a total."""

from collections.abc import Callable, Collection, Iterator, Sequence

from jobsite.core.faults import Invalid
from transformations.reader.folders import FROM_FOLDER
from transformations.reader.options import ANY_COLUMN
from transformations.reader.source import Source

MOST_LISTED = 5


class Layout:
    def __init__(self, source: Source) -> None:
        self.source = source
        # By the name in lower case.
        self.columns = {field.name.lower(): field.name for field in source.schema if field.metadata != FROM_FOLDER}
        self.named = self.columns.keys() - {name.lower() for name in source.unnamed}
        self.present = {name.lower() for name in source.schema.names}

    def __str__(self) -> str:
        return f"`{self.source.file.name}`"

    def listed(self, keys: Collection[str]) -> str:
        names = [f"`{name}`" for key, name in self.columns.items() if key in keys]
        return ", ".join(names[:MOST_LISTED]) + ", …" * (len(names) > MOST_LISTED)

    def refusal(self, message: str, hint: str) -> Invalid:
        if not (others := self.source.other_sheets):
            return Invalid(message, "optional_columns", hint=hint)
        sheet = f"Its sheet `{self.source.detected.sheet}` was read, and not `{others[0]}`."
        return Invalid(f"{message} {sheet}", "sheet", hint=f"Set `sheet`, or put the right sheet first. {hint}")


def mismatches(
    sources: Sequence[Source], read: Collection[str], saved: Collection[str], is_used: Callable[[str], bool]
) -> Iterator[Invalid]:
    """`read` are the columns of the result, and `saved` those that the job was saved with, both in lower case."""
    optional = {name.lower() for name in sources[0].options.optional_columns or ()}
    if ANY_COLUMN in optional:
        return
    layouts = [layout for layout in map(Layout, sources) if layout.columns]
    # The file that is most as expected is the model for the others.
    layouts.sort(key=lambda each: (-len(each.present.intersection(saved)), bool(each.source.other_sheets)))
    yield from other_tables(layouts, saved)
    required = set(read) - optional
    for model in layouts:
        for layout in layouts:
            if not (lacking := required & model.columns.keys() - layout.present):
                continue
            message = f"{layout} has no column {model.listed(lacking)}, which {model} has."
            hint = "Correct the file. If NULL is right for its rows, list the column in `optional_columns`."
            if lacking & model.named and (own := layout.named - model.present - optional):
                yield layout.refusal(f"{message} It has {layout.listed(own)} instead.", hint)
            elif used := set(filter(is_used, lacking)):
                message = f"{layout} has no column {model.listed(used)}, which {model} has and a later stage uses."
                yield layout.refusal(message, hint)


def other_tables(layouts: Sequence[Layout], saved: Collection[str]) -> Iterator[Invalid]:
    for layout in layouts:
        has = f"It has {layout.listed(layout.columns)}."
        if layout.columns.keys().isdisjoint(layouts[0].columns):
            hint = "If it does not belong here, narrow `path`."
            yield layout.refusal(f"{layout} shares no column with {layouts[0]}. {has}", hint)
        elif saved and layout.source.other_sheets and layout.columns.keys().isdisjoint(saved):
            hint = "If these columns are right, save the job again."
            yield layout.refusal(f"{layout} has none of the columns that the job was saved with. {has}", hint)

"""Result sets that a rule gives and no destination takes. Their events are dropped, which may well be meant."""

from functools import lru_cache

from transformations import spl
from transformations.streams.documents import Settings


def unrouted_sets(settings: Settings) -> list[str]:
    taken = {name for destination in settings.destinations for name in destination.result_sets}
    return [name for name in _result_sets(settings.rule) if name not in taken]


def unrouted_warning(settings: Settings) -> str:
    if not (names := unrouted_sets(settings)):
        return ""
    listed = ", ".join(f"`{name}`" for name in names)
    what, whose = ("set", "its") if len(names) == 1 else ("sets", "their")
    return f"No destination takes the result {what} {listed}, so {whose} rows are dropped."


@lru_cache(64)
def _result_sets(rule: str) -> list[str]:
    """Empty for a rule that an earlier version saved and this one refuses: the job's error tells of that."""
    try:
        return spl.compile_rule(rule).result_sets
    except spl.RuleError:
        return []

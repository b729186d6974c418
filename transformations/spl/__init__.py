"""SPL, the rule language for log events. `batches` describes the Arrow tables that go in and come out.

Import from here. The engine is loaded by the first call, not by the import: its threads do not survive a fork, so a
process must not call any of these before it forks workers that will.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import RowError, RuleError, TooCostly


def _deferred(module: str, name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(import_module(f"{__name__}.{module}"), name)(*args, **kwargs)


if TYPE_CHECKING:
    from .batches import concat, field_counts, to_columns
    from .formats import from_json, from_json_lines, from_text_lines, to_json_lines, to_rows
    from .reference import list_functions, list_instructions, list_keywords
    from .rule import compile_rule, compile_search
else:
    for _module, _names in {
        "batches": ["concat", "field_counts", "to_columns"],
        "formats": ["from_json", "from_json_lines", "from_text_lines", "to_json_lines", "to_rows"],
        "reference": ["list_functions", "list_instructions", "list_keywords"],
        "rule": ["compile_rule", "compile_search"],
    }.items():
        globals().update({name: _deferred(_module, name) for name in _names})

__all__ = [
    "RowError",
    "RuleError",
    "TooCostly",
    "compile_rule",
    "compile_search",
    "concat",
    "field_counts",
    "from_json",
    "from_json_lines",
    "from_text_lines",
    "list_functions",
    "list_instructions",
    "list_keywords",
    "to_columns",
    "to_json_lines",
    "to_rows",
]

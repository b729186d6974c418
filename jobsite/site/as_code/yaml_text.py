"""Documents as readable YAML. Equal documents give the same text."""

import re
import sys
from decimal import Decimal
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from jobs.definitions.documents import Resources
from jobsite.core.documents import default_of
from jobsite.site.client.yaml_lines import NUMBER

# What a reader needs first and last; other keys keep their document's order.
_RANKS = {"name": -6, "type": -5, "kind": -5, "display_name": -4, "description": -3, "active": -2, "paused": -2}
_RANKS |= {"git": 1, "code": 1, "stages": 1}
# YAML changes or forbids these, unless they are escaped.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SHORT_LIST = 80


def plain(document: BaseModel, usual: BaseModel | None = None) -> dict[str, Any]:
    """Its keys that differ from those of `usual`, or else from their defaults."""
    preset = Resources(preset=document.preset) if isinstance(document, Resources) else None
    fields = type(document).model_fields
    kept: dict[str, Any] = {}
    for key in sorted(fields, key=lambda key: _RANKS.get(key, 0)):
        value = getattr(document, key)
        if preset and key != "preset":
            if part := plain(value, getattr(preset, key)):
                kept[key] = part
        elif value != (getattr(usual, key) if usual else default_of(document, key)):
            is_whole = isinstance(value, float) and value.is_integer()
            kept[fields[key].alias or key] = int(value) if is_whole else _plain_value(value)
    if kept.get("timezone") == "UTC":
        del kept["timezone"]
    return kept


def _plain_value(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return plain(value)
    if isinstance(value, dict):
        return {key: _plain_value(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_plain_value(item) for item in value]
    if isinstance(value, float):
        # As PostgreSQL gives it back.
        return int(Decimal(repr(value))) if abs(value) >= 1e16 else value + 0.0
    return value if isinstance(value, str | int | None) else to_jsonable_python(value)


class _Dumper(yaml.SafeDumper):
    """Code is a literal block even if it has tabs or trailing spaces, which PyYAML would write as one quoted line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> str:
        assert isinstance(self.event, yaml.ScalarEvent)
        return "|" if self.event.style == "|" and not self.simple_key_context else super().choose_scalar_style()

    def determine_block_hints(self, text: str) -> str:
        return (str(self.best_indent) if text.startswith("\t") else "") + super().determine_block_hints(text)

    def represent_text(self, text: str) -> yaml.Node:
        style = '"' if _NEEDS_ESCAPE.search(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        is_short = all(isinstance(item, str | int) and "\n" not in str(item) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_short and len(str(items)) < _SHORT_LIST)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)
# Text is quoted if either YAML 1.1 or `apply` would take it for something else.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", NUMBER, list("-0123456789"))


def as_text(document: dict[str, Any]) -> str:
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    # The mark that follows a block with empty last lines would end the document.
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text

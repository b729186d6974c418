"""Every instruction of the language. Importing a module defines its own."""

from . import expand_and_pack, fields, metrics, parsers
from .registry import INSTRUCTIONS

__all__ = ["INSTRUCTIONS", "expand_and_pack", "fields", "metrics", "parsers"]

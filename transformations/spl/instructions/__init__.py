"""Every instruction of the language. Importing a module defines its own."""

from . import fields, metrics, parsers, reshaping
from .registry import INSTRUCTIONS

__all__ = ["INSTRUCTIONS", "fields", "metrics", "parsers", "reshaping"]

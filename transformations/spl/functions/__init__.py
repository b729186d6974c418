"""Every function and operator of the language. Importing a module defines its own."""

from . import arrays, binary, conditional, json, maps, numbers, operators, regex, text, time, url
from .registry import FUNCTIONS

FAMILIES = {
    "Conditional": conditional,
    "Text": text,
    "Regex": regex,
    "JSON": json,
    "Time": time,
    "Math": numbers,
    "Binary": binary,
    "URL": url,
    "Array": arrays,
    "Map": maps,
}

__all__ = ["FAMILIES", "FUNCTIONS", "operators"]

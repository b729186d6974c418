"""A YAML parser stops at its first error. Blanking the object that holds it lets the rest of the file be read."""

import re

# In place of a blanked object. No site accepts it as one.
UNREADABLE = "(unreadable)"
_KEY = re.compile(rb"""( *)(["']?[\w.-]+["']?):(?=\s|$)""")


def without_object_at(content: bytes, line: int) -> bytes:
    """With every line where it was. Empty if that line, counted from 0, is in no object that is left to blank."""
    lines = content.splitlines()
    keys = [(number, key) for number, text in enumerate(lines) if (key := _KEY.match(text))]
    section = max((number for number, key in keys if number <= line and not key[1]), default=len(lines))
    inside = [(number, key) for number, key in keys if number > section]
    if not inside or inside[0][0] > line:
        return b""
    indent = inside[0][1][1]
    start, key = [(number, key) for number, key in inside if number <= line and key[1] == indent][-1]
    ends = [number for number, key in inside if number > line and key[1] in (indent, b"")]
    ends += [number for number, text in enumerate(lines) if number > line and text.startswith(b"---")]
    end = min(ends, default=len(lines))
    blanked = [*lines[:start], key[0] + b" " + UNREADABLE.encode(), *[b""] * (end - start - 1), *lines[end:]]
    return b"" if blanked == lines else b"\n".join(blanked) + b"\n"

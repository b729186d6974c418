"""What a program printed, as a terminal would show it."""

import re

# A stretch of text, and the CSS classes of its colour and weight.
Span = tuple[str, str]

_STYLE = re.compile(r"\x1b\[([0-9;]{0,64})m")
# Cursor movements, window titles, links, a sequence that is still being written, and other control characters.
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]?|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
_COLOURS = {"1": "red", "2": "green", "3": "yellow", "4": "blue", "5": "magenta", "6": "cyan"}
_EXTENDED_COLOUR = re.compile(r"\b([34])8;(?:5;\d*|2;\d*;\d*;\d*)")


def spans(text: str) -> list[Span]:
    found: list[Span] = []
    style: dict[str, str] = {}
    parts = _STYLE.split("\n".join(map(_last_state, text.replace("\0", "\ufffd").split("\n"))))
    for codes, part in zip(["", *parts[1::2]], parts[::2], strict=True):
        _restyle(style, codes)
        if shown := _CONTROL.sub("", part):
            found.append((shown, " ".join(style.values())))
    return found


def plain(text: str) -> str:
    return "".join(part for part, _ in spans(text))


def _last_state(line: str) -> str:
    """A progress bar draws itself again after each carriage return."""
    if "\r" not in line:
        return line
    states = line.split("\r")
    last = next((index for index in reversed(range(len(states))) if _CONTROL.sub("", states[index])), 0)
    return "".join(states[last:])


def _restyle(style: dict[str, str], codes: str) -> None:
    """Only the named colours are shown, as the page has a readable shade of each in both themes."""
    for code in _EXTENDED_COLOUR.sub(r"\g<1>9", codes).split(";"):
        match list(code.lstrip("0")):
            case []:
                style.clear()
            case ["1"]:
                style["weight"] = "bold"
            case ["2", "2"]:
                style.pop("weight", None)
            case ["3" | "9", colour] if colour in _COLOURS:
                style["colour"] = _COLOURS[colour]
            case ["3" | "9", _]:
                style.pop("colour", None)

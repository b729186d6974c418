"""Which encoding text has. chardet ranks the candidates, and a close result is put to the user."""

import codecs
import re
from itertools import takewhile

import chardet

from jobsite.core.faults import Invalid

WESTERN = "cp1252"
JUDGED_BYTES = 64 * 1024
# How many times likelier an encoding must be than each that gives other letters. Most such files are Western.
CLEAR_LEAD, WESTERN_LEAD = 2, 1.1
# Text in a code page that chardet does not try, such as that of DOS, gets less.
LEAST_CONFIDENCE = 0.01
OTHERS = (WESTERN, "cp850", "mac-roman")
# What other code pages' letters become when they are read as Western: `MŸller`, `‰~`.
GARBLED = re.compile(r"[A-Za-z][À-ÖØ-ÞŠŽŸŒ][a-z]|[ƒ†‡ˆ˜‰¤¦¨¯¸¬][^\s,;\"]")


def encoding_of(text: bytes, name: str) -> str:
    text = text[:JUDGED_BYTES]
    found = chardet.detect_all(text, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB)
    ranked = [(codecs.lookup(each["encoding"]).name, each["confidence"]) for each in found if each["encoding"]]
    if not ranked:
        hint = "Use CSV, JSON, Parquet or Excel, or set `format` and `encoding`."
        raise Invalid(f"`{name}` does not look like text.", "format", hint=hint)
    best, confidence = ranked[0]
    if best == "ascii" or best.startswith("utf"):
        return "utf-8" if best == "ascii" else best
    readings = {encoding: text.decode(encoding, "replace") for encoding in (*dict(ranked), WESTERN)}
    is_western = readings[best] == readings[WESTERN]
    lead = WESTERN_LEAD if is_western else CLEAR_LEAD
    rivals = [each for each, odds in ranked if odds * lead > confidence and readings[each] != readings[best]]
    if rivals or (GARBLED.search(readings[best]) if is_western else confidence < LEAST_CONFIDENCE):
        raise in_doubt(text, name, [WESTERN, best, *rivals[:2], *OTHERS])
    return WESTERN if is_western else best


def in_doubt(text: bytes, name: str, encodings: list[str]) -> Invalid:
    """Shows what each makes of the first word that the first two differ on."""
    readings = {text.decode(encoding, "replace"): encoding for encoding in reversed(encodings)}
    ordered = sorted(readings, key=lambda reading: encodings.index(readings[reading]))
    shared = "".join(pair[0] for pair in takewhile(lambda pair: len(set(pair)) == 1, zip(*ordered[:2], strict=False)))
    start = len(shared) - len(re.split(r"\W", shared[-12:])[-1])
    words: dict[str, str] = {}
    for reading in ordered:
        words.setdefault(re.split(r'[\r\n,;\t"]', reading[start : start + 24])[0], readings[reading])
    choices = ", ".join(f"`{word}` in `{encoding}`" for word, encoding in words.items())
    message = f"`{name}` is not UTF-8, and its code page is in doubt: it reads {choices}."
    return Invalid(message, "encoding", hint="Set `encoding` to the one it was saved in, or save it as UTF-8.")

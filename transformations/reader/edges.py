"""Telling the rows that surround a table from its own. In doubt, a row is data."""

import re
from collections.abc import Sequence

from transformations.reader.readings import MISSING
from transformations.reader.rules import kind_of

Cells = Sequence[str]

RULE = re.compile(r"[+|:]?[-=_─═]{2,}[-=_+|: ─═┼]*|-")
COMMENT = re.compile(r"#+(\s|$)")
YEAR = re.compile(r"(19|20)\d\d")
MEASURE = (
    r"(?:[pnµμumcdhkMGT]?(?:m|g|l|L|s|Pa|bar|Wh?|V|Ah?|J|N|Hz|i?B|bit|bps|mol|cal|t|S|Ω)"
    r"|°\s?[CFNE]?|deg(?:rees?| ?[CF])?"
    r"|[CFKhd%‰$€£¥]|sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|y(?:ea)?rs?|in|ft|mi|mph|kph|kn|lbs?|oz|gal|psi|ha"
    r"|pp[mb]|rpm|dB|lux|pcs|pieces|units|count|percent|Stk\.?|Stück|[kTM]?(?:EUR|USD|GBP|CHF|JPY|CNY|CAD|AUD|INR))"
    r"(?:\^?-?[123]|[²³])?"
)
UNIT = re.compile(rf"(?:in )?{MEASURE}(?:[/·* ]{MEASURE}){{0,3}}")
# What a row of units has under a column that is not measured.
NO_UNIT = re.compile(r"|-+|[\[(].*[\])]|units?:?|einheit:?|utc|gmt|[ymdhs]{2,4}(?:[-/.: T][ymdhs]{2,4})+", re.I)
ROW_COUNT = re.compile(
    r"\(\d[\d,.]* (?:rows?|row\(s\)|Zeilen?|lignes?|filas?)(?: \w+)?\)"
    r"|\d[\d,.]* (?:row|record)(?:s|\(s\))? (?:selected|affected|returned|fetched|exported|in set)\b.*"
    r"|(?:Completion time|Elapsed): \d.*|Time: [\d.]+ ms|\x1a|```"
)
CREDIT = re.compile(
    r"(?:(?:data )?sources?|quellen?|fuente|fonte|bron) ?:.+|(?:©|copyright\b).+|(?:page|seite) \d+ (?:of|von) \d+"
    r"|(?:report )?(?:generated|exported|printed|downloaded)(?::| (?:on|at|by|from)\b| \d).+"
    r"|\W*end of (?:report|file|data)\W*",
    re.I,
)
FOOTNOTE = re.compile(r"(?:\*+|[†‡¹²³]|\[\d\]|\(?\d\)).+|[^\W\d][\w ]{2,30}:(?: .+)?|confidential\b.*", re.I | re.S)
SENTENCE_WORDS = 4


class Body:
    """What the first rows of values show about each column."""

    def __init__(self, rows: Sequence[Cells], width: int) -> None:
        self.width = width
        self.rows = [row for row in rows if any(row)]
        self.kinds: dict[int, str | None] = {}

    def kind(self, position: int) -> str | None:
        """`number`, `time` or `truth`, if that is what most of a column's first values are."""
        if position not in self.kinds:
            cells = (row[position] for row in self.rows if position < len(row) and not is_lone(row, self.width))
            kinds = [kind_of(cell) for cell in [cell for cell in cells if cell and cell not in MISSING][:3]]
            self.kinds[position] = next((kind for kind in kinds if kind and kinds.count(kind) * 2 >= len(kinds)), None)
        return self.kinds[position]

    def refuses(self, row: Cells) -> bool:
        """Whether the row starts with words where the table has numbers or dates."""
        first = next(position for position, cell in enumerate(row) if cell)
        return bool(self.kind(first)) and not kind_of(row[first]) and row[first] not in MISSING

    def has_value_in(self, row: Cells) -> bool:
        """Whether a field after the first could be one of the table's, and not the rest of a sentence."""
        filled = [(position, cell) for position, cell in enumerate(row[: self.width]) if cell][1:]
        return any(kind_of(cell) == self.kind(position) or cell in MISSING for position, cell in filled)

    def is_comment(self, row: Cells) -> bool:
        if not row or not COMMENT.match(row[0]):
            return False
        return self.refuses(row) or (self.width > 1 and len(row) != self.width and not self.has_value_in(row))


def is_lone(row: Cells, width: int) -> bool:
    return width > 1 and sum(map(bool, row)) == 1


def is_ruler(row: Cells) -> bool:
    """As in `--,----` or `----+-----`. A row of `-` alone stands for values that are missing."""
    inner = row[1:-1] if len(row) > 2 and not row[0] and not row[-1] else row
    return any(len(cell) > 1 for cell in inner) and all(map(RULE.fullmatch, inner))


def is_remark(row: Cells) -> bool:
    """Whether one field on its own reads as a remark on a table, whatever the table is."""
    filled = [cell for cell in row if cell]
    patterns = (ROW_COUNT, CREDIT, FOOTNOTE, RULE)
    return len(filled) == 1 and (any(each.fullmatch(filled[0]) for each in patterns) or is_sentence(filled[0]))


def is_sentence(text: str) -> bool:
    return len(text.split(maxsplit=SENTENCE_WORDS)) >= SENTENCE_WORDS


def may_be_names(row: Cells) -> bool:
    return all(YEAR.fullmatch(cell) or not kind_of(cell) for cell in row)


def leading_comments(rows: Sequence[Cells]) -> int:
    """How many of the first rows are comments. The last that starts with `#` may be names, such as `# of items`."""
    count = next((index for index, row in enumerate(rows) if not row[0].startswith("#")), 0)
    if not count:
        return 0
    last, following = rows[count - 1], rows[count]
    if not (COMMENT.match(last[0]) or re.search("[:=]", last[0]) or not any(last[1:])):
        return next((index for index, row in enumerate(rows) if any(row[1:]) and not COMMENT.match(row[0])), 0)
    if len(last) != len(following) and len(last) != len(rows[-1]):
        return count
    is_prose = bool(re.search(": |=", last[0])) or is_sentence(last[0]) or is_lone(last, len(following))
    body = Body(rows[count + 1 :], len(following))
    is_named = count > 1 and any(map(body.kind, range(len(following))))
    return count if (is_prose or is_named) and may_be_names(following) else count - 1


def is_units(row: Cells, below: Body) -> bool:
    """A unit under at least one column of numbers, and nothing that a row of values would have under the others."""
    units = [position for position, cell in enumerate(row) if UNIT.fullmatch(cell.strip("[]() "))]
    measured = {position for position in units if below.kind(position) == "number"}
    return bool(measured) and all(position in measured or NO_UNIT.fullmatch(cell) for position, cell in enumerate(row))


def footer_length(rows: Sequence[Cells], body: Body) -> int:
    """How many of the last rows are a footer. `rows` end with one that is not empty."""
    start = len(rows)
    while start and not is_data(rows[start - 1], body):
        start -= 1
    above = [row for row in rows[:start] if any(row)]
    # A table may have rows with one value, and gaps between its rows.
    is_sparse = any(is_lone(row, body.width) and not body.is_comment(row) for row in above)
    after_gap = False
    for index in range(start, len(rows)):
        row = rows[index]
        if not any(row):
            after_gap = bool(above) and not is_sparse
        elif body.is_comment(row):
            if all(body.is_comment(each) or is_remark(each) for each in rows[index:] if any(each)):
                return len(rows) - index
        elif opens_footer(row, body, after_gap, is_sparse):
            return len(rows) - index
        else:
            after_gap, is_sparse = False, True
    return 0


def is_data(row: Cells, body: Body) -> bool:
    if not any(row) or is_ruler(row) or body.is_comment(row):
        return False
    return not is_remark(row) if body.width == 1 else body.has_value_in(row) and not is_labelled(row)


def is_labelled(row: Cells) -> bool:
    """As in `Source: ledger, 2027`, which a comma has cut in two."""
    return bool(CREDIT.fullmatch(row[0])) and not kind_of(row[-1])


def opens_footer(row: Cells, body: Body, after_gap: bool, is_sparse: bool) -> bool:
    text = " ".join(filter(None, row))
    if ROW_COUNT.fullmatch(text):
        return True
    if is_ruler(row):
        return len(row) != body.width
    is_misfit = body.refuses(row)
    if body.width == 1 and not is_misfit:
        return False
    if CREDIT.fullmatch(text):
        return is_misfit or not is_sparse
    if FOOTNOTE.fullmatch(text):
        return after_gap or (is_misfit and is_sentence(text))
    # A long name with no other values is still a row, if it has all its delimiters or is no sentence.
    return after_gap and (is_misfit or len(row) < body.width or text.endswith(".")) and is_sentence(text)

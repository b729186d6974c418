"""What people write around a number: a currency or percent sign, an accountant's minus, full-width digits.

The patterns are in the syntax that Python and Arrow share.
"""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

PERCENT = "%"
CODES = (
    "AED ARS AUD BDT BGN BRL BTC CHF CLP CNY CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW KWD LKR MXN MYR "
    "NGN NOK NZD PKR PLN QAR RMB RSD SEK SGD THB TWD UAH USD VND ZAR zł Kč kr. kr лв. руб. грн 円 元 원"
)
# These are also words or names, as in `PHP 8` and `RM 101`.
DOUBTFUL_CODES = "CAD COP ETH MAD PEN PHP RON RUB SAR TRY TL Fr. Ft lei RM Rp Rs. Rs"
SIGN = "(?:[A-Z]{1,3}[$¥]|[$€£¥₹₩₽₺₪₫₴₦₱฿₡₲₵₸₼₾₿])"
UNIT = "|".join([PERCENT, SIGN, *map(re.escape, f"{CODES} {DOUBTFUL_CODES}".split())])
# Where these are the money, a comma groups thousands.
WITH_POINTS = ("$", "US$", "£", "¥", "₹", "₩", "円", "元", "원", "USD", "GBP", "JPY", "CNY", "INR", "KRW")
GAP = "[ \u00a0\u202f\u2009]*"
WIDE = dict(zip("０１２３４５６７８９．，－＋（）％＄￥￡￦\u3000", "0123456789.,-+()%$¥£₩ ", strict=True))
NARROWING = str.maketrans(WIDE)
LONGEST = 100
DRESSED = f"^[-−+(▲△]?{GAP}(?P<before>{UNIT})?[-−+(0-9.,'’{GAP[1:-2]})]+(?P<after>{UNIT})?{GAP}[-)]?$"


@lru_cache(64)
def edits(unit: str) -> list[tuple[str, str]]:
    """The replacements that leave a plain number."""
    minus = (rf"^\({GAP}(.+?){GAP}\)$|^(.*[0-9]){GAP}-$|^[▲△](.+)$", r"-\1\2\3")
    if not unit:
        return [minus]
    sign = f"{GAP}{re.escape(unit)}{GAP}"
    # A spreadsheet's accounting format writes zero as `$ -`, and a price list has `12,- €`.
    zero, whole = (f"^{sign}-$|^-{sign}$", "0"), (r"([0-9])[.,]-$", r"\1")
    return [zero, (f"^([-−+(▲△]?){sign}(.*)$|^(.*?){sign}([-)]?)$", r"\1\2\3\4"), whole, minus]


def undressed(text: pa.Array, unit: str) -> pa.Array:
    """Plain numbers, of those that have `unit` or none. Among percentages, only 0 can do without the sign."""
    text = narrowed(text)
    if unit == PERCENT:
        text = pc.if_else(pc.match_substring_regex(text, "%|^0$"), text, pa.scalar(None, pa.string()))
    for pattern, replacement in edits(unit):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def undressed_cell(cell: str) -> str:
    """The same for one value, with whatever unit it has."""
    if len(cell) > LONGEST or not (found := re.match(DRESSED, cell := cell.translate(NARROWING))):
        return cell
    for pattern, replacement in edits(found["before"] or found["after"] or ""):
        cell = re.sub(pattern, replacement, cell)
    return cell


def narrowed(text: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(text, f"[{''.join(WIDE)}]")).as_py():
        for wide, narrow in WIDE.items():
            text = pc.replace_substring(text, wide, narrow)
    return text


def units_in(text: pa.Array) -> list[str]:
    """Of each trimmed value that is a number or an amount."""
    found = pc.extract_regex(narrowed(text), DRESSED).drop_null()
    return [before or after for before, after in zip(*(each.to_pylist() for each in found.flatten()), strict=True)]


def main_unit(text: pa.Array) -> str:
    """The first currency, or else the percent sign if most values other than 0 have it."""
    units = units_in(text.filter(pc.not_equal(text, "0")))
    currency = next((unit for unit in units if unit not in ("", PERCENT)), "")
    return currency or (PERCENT if 0 < units.count(PERCENT) * 2 >= len(units) else "")


def are_amounts(text: pa.Array, unit: str) -> bool:
    """As opposed to labels, such as `(1)`, `(2)` or `EUR1`."""
    text = narrowed(text)

    def any_is(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())

    if unit in DOUBTFUL_CODES.split() or (unit.isalpha() and any_is(f"^{unit}[0-9]")):
        return any_is("[.,][0-9]{2}")
    return bool(unit) or any_is("[.,▲△]|^[-−+]?[0-9]+$")

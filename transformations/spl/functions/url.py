import numpy as np
import polars as pl
import pyarrow as pa

from .. import casts
from ..vectors import Items, pack, patch, pick, spread, to_arrow, unpack, where, without_bytes
from .registry import Call, Family
from .text import split

family = Family()
# Each part has a regex of its own, which reads no further than it has to.
_SCHEME, _USER, _HOST = r"[A-Za-z][A-Za-z0-9+.\-]*", "(?:[^/?#]*@)?", r"\[[^\]/?#]*\]|[^:/?#]*"
_TO_HOST = f"^(?:{_SCHEME}:)?//{_USER}"
_PATH = f"^(?:{_SCHEME}:)?(?://{_USER}(?:{_HOST})(?::[^/?#]*)?)?([^?#]*)"
_PORT, _QUERY = f"{_TO_HOST}(?:{_HOST})(?::([^/?#]*))?", r"^[^?#]*\?([^#]*)"
_BAD_ESCAPE = "A `%` is not followed by two hex digits."

_ENCODED = [chr(byte) if bytes([byte]).isalnum() or byte in b"-_.*" else f"%{byte:02X}" for byte in range(256)]
_ENCODED[ord(" ")] = "+"
_SPELLINGS = np.array(_ENCODED, "S3").view(np.uint8).reshape(256, 3)
_DIGIT_VALUES = np.zeros(256, np.uint8)
_DIGIT_VALUES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]

for name, regex, summary in [
    ("protocol", f"^({_SCHEME}):", "The scheme, such as `https`"),
    ("host", f"{_TO_HOST}({_HOST})", "The host"),
    ("path", _PATH, "The path"),
    ("query", _QUERY, "What follows `?`"),
    ("fragment", "(?s)#(.*)", "What follows `#`"),
]:
    family.add(
        f"url_extract_{name}(url varchar) -> varchar",
        f"{summary}; `''` if there is none",
        lambda _, url, part=regex: url.str.extract(part).fill_null(""),
    )
family.add(
    "url_extract_port(url varchar) -> bigint",
    "The port; NULL if there is none",
    lambda _, url: url.str.extract(_PORT).cast(pl.UInt32, strict=False),
)


@family.define("url_extract_parameter(url varchar, name varchar) -> varchar", "The first value, decoded; or NULL")
def url_extract_parameter(call: Call, urls: pl.Series, names: pl.Series) -> pl.Series:
    pieces = Items.of(split(urls.str.extract(_QUERY), "&", call.budget))
    keys, values = pieces.values.str.splitn("=", 2).struct.unnest()
    found = where(keys == names.gather(pieces.owner))[::-1]
    encoded = spread(values.fill_null("").gather(found), pieces.owner[found], len(urls))
    decoded = _decode(encoded)
    call.rows.fail(decoded.is_null() & encoded.is_not_null(), call.token, _BAD_ESCAPE, encoded)
    return decoded


@family.define("url_encode(s varchar) -> varchar", "Keeps letters, digits and `-_.*`; a space is `+`, the rest `%XX`")
def url_encode(call: Call, text: pl.Series) -> pl.Series:
    data, offsets = unpack(to_arrow(text))
    call.budget.allow(12 * len(data))
    spelled = _SPELLINGS.take(data, axis=0)
    escapes = np.flatnonzero(spelled[:, 1])
    return pl.Series(pack(spelled[spelled != 0], offsets + 2 * np.searchsorted(escapes, offsets)))


def _decode(text: pl.Series) -> pl.Series:
    def unescape(escaped: pl.Series) -> pl.Series:
        data, offsets = unpack(to_arrow(escaped))
        data, at = data.copy(), np.flatnonzero(data == ord("%"))
        data[at] = _DIGIT_VALUES[data[at + 1]] * 16 + _DIGIT_VALUES[data[at + 2]]
        digits = np.stack([at + 1, at + 2], axis=1).ravel()
        return casts.from_utf8(pl.Series(pack(*without_bytes(data, offsets, digits), pa.large_binary())))

    sound = pick(
        ~text.str.contains("%(?:[0-9a-fA-F]?(?:[^0-9a-fA-F]|$))"), text.str.replace_all("+", " ", literal=True)
    )
    return patch(sound, sound.str.contains("%", literal=True), unescape)


family.add("url_decode(s varchar) -> varchar", "Undoes `url_encode`", lambda _, s: _decode(s), _BAD_ESCAPE)

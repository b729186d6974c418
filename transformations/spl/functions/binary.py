"""Polars has no digests, so these are the functions that call Python for every row."""

import hashlib
import hmac
import zlib

import polars as pl

from ..vectors import each
from .registry import Family, Kernel

family = Family()


def _digest(name: str) -> Kernel:
    start = getattr(hashlib, name)
    return lambda _, data: each(lambda value: start(value, usedforsecurity=False).digest(), pl.Binary, data)


def _keyed_digest(name: str) -> Kernel:
    return lambda _, data, keys: each(lambda value, key: hmac.digest(key, value, name), pl.Binary, data, keys)


for name, title in {"md5": "MD5", "sha1": "SHA-1", "sha256": "SHA-256", "sha512": "SHA-512"}.items():
    family.add(f"{name}(data varbinary) -> varbinary", f"The {title} digest", _digest(name))
    family.add(
        f"hmac_{name}(data varbinary, key varbinary) -> varbinary", f"The HMAC with {title}", _keyed_digest(name)
    )
family.add("crc32(data varbinary) -> bigint", "The CRC-32 checksum", lambda _, data: each(zlib.crc32, pl.Int64, data))
family.add(
    "to_hex(data varbinary) -> varchar", "Hex digits in upper case", lambda _, b: b.bin.encode("hex").str.to_uppercase()
)
family.add(
    "from_hex(s varbinary) -> varbinary",
    "The bytes of hex digits",
    lambda _, s: s.bin.decode("hex", strict=False),
    "These are not pairs of hex digits.",
)
family.add("to_base64(data varbinary) -> varchar", "Base64 text", lambda _, b: b.bin.encode("base64"))
family.add(
    "from_base64(s varchar) -> varbinary",
    "The bytes of Base64 text, padded or not",
    lambda _, s: s.str.pad_end((s.str.len_chars() + 3) // 4 * 4, "=").str.decode("base64", strict=False),
    "This is not Base64.",
)

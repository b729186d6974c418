"""What mail, alerts and connections share in deciding whom to trust."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path


def is_loopback(host: str) -> bool:
    """By its spelling alone, as what a name resolves to can change."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def joined_bundles(*files: str | None) -> bytes:
    """The authorities of those that exist, for a library that takes one file."""
    return b"\n".join(Path(file).read_bytes() for file in dict.fromkeys(files) if file and Path(file).is_file())

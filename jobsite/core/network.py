"""What mail, alerts and connections share in reaching other machines: proxies, logins and whom to trust."""

import base64
import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3


def is_loopback(host: str) -> bool:
    """By its spelling alone, as what a name resolves to can change."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def joined_bundles(*files: str | None) -> bytes:
    """The authorities of those that exist, for a library that takes one file."""
    return b"\n".join(Path(file).read_bytes() for file in dict.fromkeys(files) if file and Path(file).is_file())


def basic_login(url: str, header: str) -> dict[str, str]:
    if not (login := urllib3.util.parse_url(url).auth):
        return {}
    user, _, password = login.partition(":")
    return {header: "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()}


def pool_for(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    if proxy_bypass(parts.netloc) or not (proxy := getproxies().get(parts.scheme)):
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        return urllib3.ProxyManager(without_login(proxy), proxy_headers=basic_login(proxy, "Proxy-Authorization"))
    except ValueError:
        raise ValueError(f"this machine's `{parts.scheme}_proxy` is not an HTTP URL") from None


def without_login(text: str) -> str:
    """A URL, or a file's name that is made of one, without `user:password@`."""
    return re.sub(r"(?i)^((?:\w{8}:)?https?://)[^/?#]*@", r"\1", text)

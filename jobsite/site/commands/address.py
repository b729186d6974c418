"""Where the site listens, and the address that follows from that."""

import errno
import ipaddress
import os
import socket

from jobsite.site.startup import CannotStart

_BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    """Before Django is set up, because its settings read the variables that this sets."""
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(
                f"Port {port} is in use. Stop what listens there, or choose another with --port."
            ) from error
        raise CannotStart(f"Cannot listen on `{host}`, port {port}: {error.strerror}.") from error
    if not os.environ.get("JOBSITE_URL"):
        _name_site(host, *listener.getsockname()[:2])
    return listener


def _name_site(host: str, address: str, port: int) -> None:
    if ipaddress.ip_address(address).is_unspecified:
        host = socket.gethostname()
        # Others may know this machine by any name or forwarded address.
        os.environ["JOBSITE_ALLOWED_HOSTS"] = os.environ.get("JOBSITE_ALLOWED_HOSTS") or "*"
    elif ":" in host:
        host = f"[{host}]"
        os.environ["JOBSITE_ALLOWED_HOSTS"] = f"{host},{os.environ.get('JOBSITE_ALLOWED_HOSTS', '')}"
    os.environ["JOBSITE_URL"] = f"http://{host}:{port}"

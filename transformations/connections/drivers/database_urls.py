"""SQLAlchemy's URLs, as far as the site has to read them without that library."""

import re
from urllib.parse import unquote

SQLITE = "sqlite:///"
# SQLAlchemy takes all from the first colon to an `@` for the password.
_PASSWORD = re.compile(r"(://[^:/]*):.*@", re.DOTALL)
_SECRET_OPTION = re.compile(
    r"(?i)(?:[?&;+ ]|%3B|(?<==))\w*(?:password|passwd|pwd|passphrase|passcode|secret|token|private_key|api_?key)"
    r"(?:=|%3D)[^&]*"
)


def checked(url: str) -> str:
    """No message repeats it, as it may hold a password."""
    if url.lower().startswith("sqlite"):
        return _checked_file(url)
    if not re.fullmatch(r"[a-z][a-z0-9_]*(\+[a-z0-9_]+)?://\S*", url):
        raise ValueError("Write it like `dialect+driver://user@host:port/database`.")
    if _PASSWORD.search(url):
        raise ValueError(
            "Leave the password out of the URL, and give it as the password. Write any other `@` as `%40`."
        )
    if _SECRET_OPTION.search(url):
        raise ValueError("Leave secrets out of the URL, and give them as the password or as secret options.")
    check_transactional(url)
    return url


def check_transactional(options: str) -> None:
    if re.search(r"(?i)auto_?commit", unquote(options)):
        raise ValueError("Leave out `autocommit`: a load has to be one transaction.")


def _checked_file(url: str) -> str:
    found = re.fullmatch(r"sqlite(?:\+pysqlite)?:///((?:/[^/?]+)+)", url)
    if not found or {".", ".."} & set(found[1].split("/")):
        raise ValueError("Write it like `sqlite:////srv/data/shop.db`: four slashes, the whole path, and no options.")
    return SQLITE + found[1]


def without_secrets(url: str) -> str:
    return _SECRET_OPTION.sub("", _PASSWORD.sub(r"\1@", url))


def without_driver(url: str) -> str:
    return re.sub(r"^(\w+)\+\w+", r"\1", url)

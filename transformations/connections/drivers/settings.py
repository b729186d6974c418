"""The settings of each kind of connection. Forms, the API and the drivers all follow these."""

import base64
import hashlib
import re
from collections.abc import Mapping
from operator import not_
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.documents import Part
from jobsite.core.network import is_loopback
from transformations.connections.drivers import database_urls
from transformations.connections.drivers.libraries import SFTP, SQLALCHEMY, Libraries

_ROLE = "arn:aws:iam::123456789012:role/reports"


def _spelled(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if text and (parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s\\]", text)):
        raise ValueError("Write it like `https://example.com/data`.")
    if parts.username is not None or parts.query or parts.fragment or parts.port == 0:
        raise ValueError("Leave out any user name, password, `?` and `#`.")
    return text.rstrip("/")


def fingerprint_of(public_key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(public_key).digest()).decode().rstrip("=")


def _host_keys(text: str) -> str:
    """As fingerprints, from what `ssh-keygen -l` or `ssh-keyscan` prints, or from a `.pub` file."""
    found = []
    for line in map(str.strip, text.splitlines()):
        if fingerprint := re.search(r"SHA256:[A-Za-z0-9+/]{43}(?![A-Za-z0-9+/])", line):
            found.append(fingerprint[0])
        elif key := re.search(r"(?:^|\s)(?:ssh|ecdsa)-\S+\s+(AAAA(?:[A-Za-z0-9+/=]{4}){8,})(?:\s|$)", line):
            found.append(fingerprint_of(base64.b64decode(key[1])))
        elif line and not line.startswith("#"):
            raise ValueError("Give a fingerprint like `SHA256:…`, or a public key like `ssh-ed25519 AAAA…`.")
    return "\n".join(found)


Line = Annotated[str, Field(max_length=1000), _spelled(r"[^\x00-\x1f]*", "This must be one line.")]
Filled = Annotated[Line, Field(min_length=1)]
SecretText = Annotated[str, Field(max_length=8000), _spelled(r"[^\x00\r\n]*", "This must be one line.")]
Host = Annotated[Filled, _spelled(r"[\w.-]+|[0-9a-fA-F:.]+", "Give one host name or IP address, with no port.")]
Port = Annotated[int, Field(ge=1, le=65535)]
WebAddress = Annotated[Line, AfterValidator(_web_address)]
Certificate = Annotated[
    str, Field(max_length=100_000), _spelled(r"|.*-----BEGIN CERTIFICATE-----.*", "Paste a certificate in PEM form.")
]
PrivateKey = Annotated[
    str,
    Field(max_length=20_000),
    _spelled(r"|\s*-----BEGIN [A-Z ]*PRIVATE KEY-----[^\x00]*", "Paste the whole private key, in OpenSSH or PEM form."),
]
HostKeys = Annotated[str, Field(max_length=20_000), AfterValidator(_host_keys)]
DatabaseUrl = Annotated[Filled, AfterValidator(database_urls.checked)]
# Names and versions alone: no address, path or option of the installer.
Packages = Annotated[
    Line,
    _spelled(
        r"( *(?![^ ]*\.(whl|zip|gz|tgz|bz2|xz|tar)\b)"
        r"[A-Za-z0-9][\w.-]*+(\[[\w,-]+\])?(,?[<>=!~]=?[\w.*]++)*+(?= |$))* *",
        "Write it like `pymssql` or `oracledb==3.1`, with a space between packages.",
    ),
]


def usual_tls(host: str) -> Literal["prefer", "verify"]:
    return "prefer" if is_loopback(host) else "verify"


class Settings(Part):
    label: ClassVar[str]
    secret_keys: ClassVar[tuple[str, ...]] = ()
    # The keys that decide who receives the secrets.
    destination_keys: ClassVar[tuple[str, ...]] = ()
    # What its driver needs beyond Jobsite's own.
    libraries: ClassVar[Libraries] = ()

    @classmethod
    def replacing(cls, stored: Mapping[str, Any] | None, given: Mapping[str, Any]) -> Self:
        """What a user means who gives these in place of the stored ones, apart from secrets that are left out."""
        return cls.checked({key: value for key, value in given.items() if value is not None})

    def redirections(self, stored: Mapping[str, Any]) -> list[str]:
        """The changed keys by which the stored secrets could reach someone else."""
        return [key for key in self.destination_keys if getattr(self, key) != stored[key]]

    @property
    def exported_keys(self) -> tuple[str, ...]:
        """An export has these even at their default, since leaving them out can keep another value."""
        return ()

    @property
    def needs_admin(self) -> bool:
        """Whether it gives jobs something of the machine's."""
        return self.server_folder is not None

    @property
    def server_folder(self) -> tuple[str, bool] | None:
        """The one that it opens to jobs, and whether they may write there."""
        return None

    @property
    def chosen_packages(self) -> Libraries:
        return ()

    @property
    def own_schema(self) -> str:
        """In which a table's bare name is looked up, as far as the settings tell."""
        return ""

    @property
    def ignores_case(self) -> bool:
        """Whether its driver finds the table `orders` under the name `Orders`."""
        return False

    @property
    def caution(self) -> str:
        """What its page warns of."""
        return ""

    @property
    def address(self) -> str:
        raise NotImplementedError

    @property
    def identity(self) -> str:
        """Two connections with the same one reach the same data."""
        return self.address


class DatabaseSettings(Settings):
    secret_keys = ("password",)
    destination_keys = ("host", "port", "tls", "ca_certificate")

    host: Host = Field(title="Host")
    port: Port = Field(title="Port")
    database: Filled = Field(title="Database")
    user: Filled = Field(title="User")
    password: SecretText = Field("", title="Password", repr=False)
    tls: Literal["verify", "verify-ca", "require", "prefer", "disable"] = Field(
        default_factory=lambda known: usual_tls(known.get("host", "")),
        title="TLS",
        description="`verify` checks the server's certificate and name, and `verify-ca` only who signed it. `require` "
        "encrypts and checks nothing; `prefer` may also fall back to plain text. Unless one is chosen, it is `verify`, "
        "or `prefer` for loopback.",
    )
    ca_certificate: Certificate = Field(
        "", title="CA certificate", description="Of whoever signed the server's, unless that is a public authority."
    )
    moved_from: Annotated[Line, _spelled(r"|.+:\d+/.+", "Write it like `old-host:5432/shop`.")] = Field(
        "",
        title="Moved from",
        description="Its first `host:port/database`, if the same data has moved here. Incremental jobs then go on.",
        exclude_if=not_,
    )

    @model_validator(mode="after")
    def _certificate_is_used(self) -> Self:
        if self.ca_certificate and not self.verifies:
            raise ValueError("A CA certificate counts only when TLS is `verify` or `verify-ca`.")
        if self.tls == "verify-ca" and not self.ca_certificate:
            raise ValueError("`verify-ca` needs a CA certificate, as a public authority signs for anyone.")
        return self

    @classmethod
    def replacing(cls, stored: Mapping[str, Any] | None, given: Mapping[str, Any]) -> Self:
        if stored and stored["tls"] == "prefer":
            if given.get("host") == stored["host"]:
                given = {**given, "tls": given.get("tls") or "prefer"}
            # Nobody chose it: it is loopback's default, sent back with another host.
            elif given.get("tls") == "prefer" == usual_tls(stored["host"]):
                given = {**given, "tls": None}
        return super().replacing(stored, given)

    def redirections(self, stored: Mapping[str, Any]) -> list[str]:
        begins_to_verify = self.verifies and not stored["tls"].startswith("verify")
        return [key for key in super().redirections(stored) if key in ("host", "port") or not begins_to_verify]

    @property
    def verifies(self) -> bool:
        return self.tls.startswith("verify")

    @property
    def exported_keys(self) -> tuple[str, ...]:
        return ("tls",) if usual_tls(self.host) == "verify" else ()

    @property
    def caution(self) -> str:
        if self.verifies or usual_tls(self.host) != "verify":
            return ""
        risk = {
            "require": "the server's certificate is not checked",
            "prefer": "the server's certificate is not checked, and the connection may fall back to plain text",
            "disable": "nothing is encrypted",
        }
        return f"With TLS `{self.tls}`, {risk[self.tls]}. Someone on the network could read the password and the data."

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}/{self.database}"

    @property
    def identity(self) -> str:
        server, _, database = (self.moved_from or self.address).partition("/")
        return f"{server.lower()}/{database}"


class PostgresSettings(DatabaseSettings):
    label = "PostgreSQL"

    port: Port = Field(5432, title="Port")

    @property
    def own_schema(self) -> str:
        return "public"

    @property
    def ignores_case(self) -> bool:
        return True


class MySqlSettings(DatabaseSettings):
    label = "MySQL or MariaDB"

    port: Port = Field(3306, title="Port")

    @property
    def own_schema(self) -> str:
        return self.database


class SqlAlchemySettings(Settings):
    label = "Other database"
    secret_keys = ("password", "secret_options")
    destination_keys = ("url", "packages")
    libraries = SQLALCHEMY

    url: DatabaseUrl = Field(
        title="SQLAlchemy URL",
        description="Without the password, such as `mssql+pymssql://loader@db.example.com/shop`. "
        "A site admin can give a SQLite file, as `sqlite:////srv/data/shop.db`.",
    )
    password: SecretText = Field("", title="Password", repr=False)
    packages: Packages = Field(
        "",
        title="Driver's packages",
        description="Such as `pymssql`, `oracledb` or `snowflake-sqlalchemy`. They are installed when first used.",
    )
    secret_options: Annotated[SecretText, _spelled(r"|\w+=[^&]+(&\w+=[^&]+)*", "Write it like `token=abc`.")] = Field(
        "", title="Secret options", description="Added to the URL's options, such as `token=abc`.", repr=False
    )
    writable: bool = Field(False, title="Jobs may write to the SQLite file and its folder", exclude_if=not_)
    has_transactions: bool = Field(
        False,
        title="It rolls back a load that fails",
        description="Needed to load a database of which Jobsite does not know that.",
        exclude_if=not_,
    )
    moved_from: Annotated[Line, AfterValidator(lambda text: text and database_urls.checked(text))] = Field(
        "",
        title="Moved from",
        description="Its first URL, if this one leads to the same data. Incremental jobs then go on.",
        exclude_if=not_,
    )

    @model_validator(mode="after")
    def _suits_its_database(self) -> Self:
        if self.file and (self.password or self.secret_options or self.packages):
            raise ValueError("A SQLite file takes no password, options or packages.")
        if self.writable and not self.file:
            raise ValueError("`writable` is only for a SQLite file. Elsewhere, the user's rights decide.")
        database_urls.check_transactional(self.secret_options)
        return self

    def redirections(self, stored: Mapping[str, Any]) -> list[str]:
        # An option can name another host.
        has_new_options = self.secret_options not in ("", stored["secret_options"])
        return super().redirections(stored) + ["secret_options"] * has_new_options

    @property
    def options(self) -> list[tuple[str, str]]:
        # A `+` in a token is no space.
        return parse_qsl(self.secret_options.replace("+", "%2B"))

    @property
    def backend(self) -> str:
        return re.split("[+:]", self.url)[0]

    @property
    def file(self) -> str:
        return self.url.removeprefix(database_urls.SQLITE) if self.backend == "sqlite" else ""

    @property
    def server_folder(self) -> tuple[str, bool] | None:
        """SQLite keeps its journal beside the file."""
        return (str(PurePosixPath(self.file).parent), self.writable) if self.file else None

    @property
    def chosen_packages(self) -> Libraries:
        return tuple(self.packages.split())

    @property
    def own_schema(self) -> str:
        if self.backend in ("mysql", "mariadb"):
            return self.url.partition("?")[0].rpartition("/")[2]
        return {"postgresql": "public", "sqlite": "main", "mssql": "dbo"}.get(self.backend, "")

    @property
    def ignores_case(self) -> bool:
        return self.backend not in ("mysql", "mariadb")

    @property
    def address(self) -> str:
        """With the user and the options, since either may decide whose tables are meant."""
        return database_urls.without_driver(self.url)

    @property
    def identity(self) -> str:
        return database_urls.without_driver(self.moved_from or self.url)


class S3Settings(Settings):
    label = "S3"
    secret_keys = ("secret_access_key", "session_token")
    destination_keys = ("endpoint",)

    bucket: Annotated[Filled, _spelled(r"[\w.-]{3,255}", "Give the bucket's name alone.")] = Field(title="Bucket")
    prefix: Annotated[Line, AfterValidator(lambda text: text.strip("/"))] = Field(
        "", title="Prefix", description="The folder in the bucket that stages' paths start from."
    )
    endpoint: WebAddress = Field("", title="Endpoint", description="For a store other than Amazon S3.")
    region: Annotated[Filled, _spelled(r"[\w-]+", "Write it like `eu-west-1`.")] = Field("us-east-1", title="Region")
    virtual_host: bool = Field(
        False,
        title="Put the bucket in the endpoint's host name",
        description="For a store that wants `bucket.host/file` and refuses `host/bucket/file`.",
        exclude_if=not_,
    )
    access_key_id: Line = Field("", title="Access key ID", description="Leave it empty for a public bucket.")
    secret_access_key: SecretText = Field("", title="Secret access key", repr=False)
    session_token: SecretText = Field("", title="Session token", description="For temporary keys.", repr=False)
    role_arn: Annotated[Line, _spelled(r"|arn:[\w-]+:\S{10,}", f"Write it like `{_ROLE}`.")] = Field(
        "",
        title="Role to take with the machine's identity",
        description=f"Instead of keys, such as `{_ROLE}`. It may be the machine's own. Jobs get keys that last an hour "
        "and reach only this bucket and prefix.",
        exclude_if=not_,
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.role_arn and self.access_key_id:
            raise ValueError("Give an access key or a role, and not both.")
        return self

    @property
    def needs_admin(self) -> bool:
        return bool(self.role_arn)

    @property
    def address(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    @property
    def identity(self) -> str:
        return f"{self.address} at {self.endpoint}"


class HttpSettings(Settings):
    label = "HTTP"
    secret_keys = ("header_value",)
    destination_keys = ("base_url",)

    base_url: Annotated[WebAddress, Field(min_length=1)] = Field(
        title="Base URL", description="Stages' URLs start from here."
    )
    header_name: Annotated[Filled, _spelled(r"[A-Za-z0-9_-]+", "Write it like `X-Api-Key`.")] = Field(
        "Authorization", title="Header name"
    )
    header_value: Annotated[SecretText, _spelled(r"[ -~]*", "A header holds only ASCII characters.")] = Field(
        "", title="Header value", description="Such as `Bearer` and a token.", repr=False
    )

    @property
    def address(self) -> str:
        return self.base_url


class SftpSettings(Settings):
    label = "SFTP"
    secret_keys = ("password", "private_key")
    destination_keys = ("host", "port", "host_key")
    libraries = SFTP

    host: Host = Field(title="Host")
    port: Port = Field(22, title="Port")
    host_key: HostKeys = Field(
        "",
        title="Host key",
        description="The server's fingerprint (`SHA256:…`) or public key; one on each line if it has several. Jobsite "
        "logs in only if one matches. If you leave it empty, Test shows the fingerprint.",
    )
    user: Filled = Field(title="User")
    password: SecretText = Field("", title="Password", description="Or the private key's passphrase.", repr=False)
    private_key: PrivateKey = Field("", title="Private key", description="Ed25519, ECDSA or RSA.", repr=False)
    path: Annotated[Line, AfterValidator(lambda text: text.rstrip("/") or text[:1])] = Field(
        "", title="Folder", description="Stages' paths start from here. Unless set, where the user's login starts."
    )

    def redirections(self, stored: Mapping[str, Any]) -> list[str]:
        return [key for key in super().redirections(stored) if key != "host_key" or stored["host_key"]]

    @property
    def caution(self) -> str:
        return "" if self.host_key else "It has no host key yet, so nothing can log in. Test shows the server's."

    @property
    def address(self) -> str:
        """With the user, as each may be shown another root."""
        folder = self.path if self.path.startswith("/") else f"/~/{self.path}"
        return f"sftp://{self.user}@{self.host.lower()}:{self.port}{folder}".rstrip("/")


class FolderSettings(Settings):
    label = "Server folder"

    path: Annotated[Filled, _spelled(r"/.*", "Give the whole path, starting with `/`.")] = Field(
        title="Path", description="It must be at this path on the web server and on every worker."
    )
    writable: bool = Field(False, title="Jobs may write to it")

    @property
    def server_folder(self) -> tuple[str, bool]:
        return self.path, self.writable

    @property
    def address(self) -> str:
        return self.path

    @property
    def identity(self) -> str:
        return self.path.rstrip("/")


Kind = Literal["postgresql", "mysql", "sqlalchemy", "s3", "sftp", "http", "folder"]
KINDS: dict[str, type[Settings]] = {
    "postgresql": PostgresSettings,
    "mysql": MySqlSettings,
    "sqlalchemy": SqlAlchemySettings,
    "s3": S3Settings,
    "sftp": SftpSettings,
    "http": HttpSettings,
    "folder": FolderSettings,
}
# The kinds whose files can be listed and written.
STORES = ("folder", "s3", "sftp")


def settings_from(stored: dict[str, Any]) -> Any:
    """The typed settings, from what a connection stores and a job is given: its keys, and `kind`."""
    return KINDS[stored["kind"]].model_validate({key: value for key, value in stored.items() if key != "kind"})

"""The settings of each kind of connection. Forms, the API and the drivers all follow these."""

import re
from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.documents import Part
from jobsite.core.network import is_loopback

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


Line = Annotated[str, Field(max_length=1000), _spelled(r"[^\x00-\x1f]*", "This must be one line.")]
Filled = Annotated[Line, Field(min_length=1)]
SecretText = Annotated[str, Field(max_length=8000), _spelled(r"[^\x00\r\n]*", "This must be one line.")]
Host = Annotated[Filled, _spelled(r"[\w.-]+|[0-9a-fA-F:.]+", "Give one host name or IP address, with no port.")]
Port = Annotated[int, Field(ge=1, le=65535)]
WebAddress = Annotated[Line, AfterValidator(_web_address)]
Certificate = Annotated[
    str, Field(max_length=100_000), _spelled(r"|.*-----BEGIN CERTIFICATE-----.*", "Paste a certificate in PEM form.")
]


def usual_tls(host: str) -> Literal["prefer", "verify"]:
    return "prefer" if is_loopback(host) else "verify"


class Settings(Part):
    label: ClassVar[str]
    secret_keys: ClassVar[tuple[str, ...]] = ()
    # The keys that decide who receives the secrets.
    destination_keys: ClassVar[tuple[str, ...]] = ()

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


class MySqlSettings(DatabaseSettings):
    label = "MySQL or MariaDB"

    port: Port = Field(3306, title="Port")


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


class FolderSettings(Settings):
    label = "Server folder"

    path: Annotated[Filled, _spelled(r"/.*", "Give the whole path, starting with `/`.")] = Field(
        title="Path", description="It must be at this path on the web server and on every worker."
    )
    writable: bool = Field(False, title="Jobs may write to it")

    @property
    def needs_admin(self) -> bool:
        return True

    @property
    def address(self) -> str:
        return self.path

    @property
    def identity(self) -> str:
        return self.path.rstrip("/")


Kind = Literal["postgresql", "mysql", "s3", "http", "folder"]
KINDS: dict[str, type[Settings]] = {
    "postgresql": PostgresSettings,
    "mysql": MySqlSettings,
    "s3": S3Settings,
    "http": HttpSettings,
    "folder": FolderSettings,
}


def settings_from(stored: dict[str, Any]) -> Any:
    """The typed settings, from what a connection stores and a job is given: its keys, and `kind`."""
    return KINDS[stored["kind"]].model_validate({key: value for key, value in stored.items() if key != "kind"})

"""The settings of each kind of connection. Forms, the API and the drivers all follow these."""

import re
from operator import not_
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.documents import Part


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


class Settings(Part):
    label: ClassVar[str]
    secret_keys: ClassVar[tuple[str, ...]] = ()
    # The keys that decide who receives the secrets.
    destination_keys: ClassVar[tuple[str, ...]] = ()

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
    tls: Literal["prefer", "require", "verify", "disable"] = Field(
        "prefer",
        title="TLS",
        description="`prefer` encrypts if the server can. `verify` also checks its certificate and name.",
    )
    ca_certificate: Certificate = Field(
        "", title="CA certificate", description="For `verify`, unless a public authority signed the server's."
    )
    moved_from: Annotated[Line, _spelled(r"|.+:\d+/.+", "Write it like `old-host:5432/shop`.")] = Field(
        "",
        title="Moved from",
        description="Its first `host:port/database`, if the same data has moved here. Incremental jobs then go on.",
        exclude_if=not_,
    )

    @model_validator(mode="after")
    def _certificate_is_used(self) -> Self:
        if self.ca_certificate and self.tls != "verify":
            raise ValueError("A CA certificate counts only when TLS is `verify`.")
        return self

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
    access_key_id: Line = Field("", title="Access key ID", description="Leave it empty for a public bucket.")
    secret_access_key: SecretText = Field("", title="Secret access key", repr=False)
    session_token: SecretText = Field("", title="Session token", description="For temporary keys.", repr=False)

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

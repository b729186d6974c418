from typing import Any, get_args

from django import forms
from pydantic.fields import FieldInfo

from jobsite.core.web.forms import Form, SecretField, TextField
from transformations.connections.documents import SETTINGS_KEYS, document_of
from transformations.connections.drivers.database_urls import without_secrets
from transformations.connections.drivers.settings import KINDS, usual_tls
from transformations.connections.models import Connection

DEVELOPMENT = [
    ("same", "Same as production"),
    ("own", "Settings of their own"),
    ("none", "None: previews and such runs cannot read through it"),
]


class DatabaseUrlField(forms.CharField):
    def prepare_value(self, value: str | None) -> str:
        """One with a password in it is refused, and must not come back in the page."""
        return without_secrets(value or "")


class ConnectionForm(Form):
    """Its fields for a kind's settings come from that kind's document."""

    display_name = forms.CharField(label="Name")
    description = TextField(label="Description", required=False)
    max_runs = forms.IntegerField(
        label="Runs at once",
        required=False,
        help_text="Further runs that use it wait in the queue. Empty for no limit.",
    )
    development = forms.ChoiceField(
        label="What do previews read?",
        help_text="Their stages never write outside Jobsite, but code can do whatever these settings allow.",
        choices=DEVELOPMENT,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose one. Without settings, no preview can read through this connection."},
    )

    fault_fields = {"name": "display_name", "kind": "display_name", "development_settings": "development"}

    def __init__(
        self, kind: str, connection: Connection | None, is_admin: bool, initial: dict[str, Any], **options: Any
    ) -> None:
        super().__init__(initial=initial, **options)
        self.kind, self.label, self.settings = kind, KINDS[kind].label, KINDS[kind]
        stored = document_of(connection)["secrets_set"] if connection else []
        self.show_when = {f"{part}__ca_certificate": f"{part}__tls=,verify,verify-ca" for part in SETTINGS_KEYS}  # type: ignore[misc]
        for part in SETTINGS_KEYS:
            for key, setting in self.settings.model_fields.items():
                if key in ("role_arn", "writable") and not is_admin:
                    continue
                field = self.fields[f"{part}__{key}"] = self._field(key, setting)
                if f"{part}.{key}" in stored:
                    field.widget.attrs["placeholder"] = "Stored. Leave it empty to keep it."
                    removal = forms.BooleanField(
                        label=f"Remove the stored {str(setting.title).lower()}", required=False
                    )
                    self.fields[f"{part}__remove_{key}"] = removal

    @staticmethod
    def initial_for(connection: Connection) -> dict[str, Any]:
        development = "same" if connection.same_in_development else "own" if connection.development_settings else "none"
        document = document_of(connection)
        for stored in filter(None, map(document.get, SETTINGS_KEYS)):
            if "tls" in stored and stored["tls"] == usual_tls(stored["host"]):
                stored["tls"] = ""
        return document | {"display_name": str(connection), "development": development}

    def _field(self, key: str, setting: FieldInfo) -> forms.Field:
        initial = None if setting.is_required() else setting.default
        shown: dict[str, Any] = {"label": setting.title, "help_text": setting.description or "", "required": False}
        if key == "private_key":
            return SecretField(rows=4, **shown)
        if key in self.settings.secret_keys:
            return SecretField(
                widget=forms.PasswordInput({"autocomplete": "new-password", "hx-preserve": True}), **shown
            )
        if key == "tls":
            choices = [
                ("", "Automatic: verify, except on loopback"),
                *((each, each) for each in get_args(setting.annotation)),
            ]
            return forms.ChoiceField(choices=choices, **shown)
        if key in ("ca_certificate", "host_key"):
            return TextField(rows=5 if key == "ca_certificate" else 2, **shown)
        if self.kind == "sqlalchemy" and key in ("url", "moved_from"):
            return DatabaseUrlField(**shown)
        types: dict[Any, type[forms.Field]] = {bool: forms.BooleanField, int: forms.IntegerField}
        return types.get(setting.annotation, forms.CharField)(initial=initial, **shown)

    @property
    def parts(self) -> dict[str, list[forms.BoundField]]:
        return {part: [field for field in self if field.name.startswith(f"{part}__")] for part in SETTINGS_KEYS}

    def document(self) -> dict[str, Any]:
        document = self.nested_data
        for part in SETTINGS_KEYS:
            typed = document[part]
            removed = {key: "" for key in self.settings.secret_keys if typed.pop(f"remove_{key}", False)}
            if "tls" in typed:
                typed |= self._tls(part, typed)
            document[part] = removed | {key: value for key, value in typed.items() if value not in ("", None)}
        development = document.pop("development")
        if development != "own":
            document["development_settings"] = None
        return document | {"kind": self.kind, "same_in_development": development == "same"}

    def _tls(self, part: str, typed: dict[str, Any]) -> dict[str, str]:
        tls, certificate = typed["tls"], typed["ca_certificate"]
        # A stored `prefer` may never have been chosen, so it does not move to another host.
        if tls == "prefer" == self.initial.get(f"{part}__tls") and f"{part}__host" in self.changed_data:
            tls = ""
        tls = tls or ("verify" if certificate else usual_tls(typed["host"]))
        return {"tls": tls, "ca_certificate": certificate if tls.startswith("verify") else ""}

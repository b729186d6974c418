from typing import Any

from django.db import models

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import Resource
from jobsite.core.faults import Invalid
from transformations.connections.drivers.settings import KINDS, Settings, settings_from


class Connection(Resource):
    """A database, bucket, SFTP or web server, or folder outside Jobsite."""

    rid_service = "connections"

    service = models.CharField("kind", max_length=16, choices=[(name, kind.label) for name, kind in KINDS.items()])
    settings = EncryptedField()
    development_settings = EncryptedField(null=True)
    same_in_development = models.BooleanField(default=False)
    max_runs = models.PositiveIntegerField(null=True, help_text="How many runs may use it at once.")

    @property
    def address(self) -> str:
        return settings_from(self.settings).address

    @property
    def needs_admin(self) -> bool:
        return any(each.needs_admin for each in self._all_settings)

    @property
    def is_unverified(self) -> bool:
        return any(each.caution for each in self._all_settings)

    @property
    def _all_settings(self) -> list[Settings]:
        return [settings_from(stored) for stored in (self.settings, self.development_settings) if stored]

    def settings_for(self, *, production: bool) -> dict[str, Any]:
        if production or self.same_in_development:
            return self.settings
        if self.development_settings is None:
            raise Invalid(
                f"The connection `{self.name}` has no development settings, which previews and branch runs use.",
                hint="An owner of the project can add them under Connections, or choose Same as production there.",
            )
        return self.development_settings

    def supply(self, *, production: bool) -> dict[str, Any]:
        """What a confined process gets: the settings, with short-lived keys in place of a role."""
        stored = self.settings_for(production=production)
        if not stored.get("role_arn"):
            return stored
        from transformations.connections.roles import borrowed_keys  # botocore takes long to import

        return {key: value for key, value in stored.items() if key != "role_arn"} | borrowed_keys(settings_from(stored))


def secrets_in(settings: dict[str, Any]) -> list[str]:
    """What must be masked in the output of a process that gets these."""
    values = [settings[key] for key in KINDS[settings["kind"]].secret_keys if settings.get(key)]
    if settings.get("secret_options"):
        values += [value for _, value in settings_from(settings).options]
    # A token is as secret without the `Bearer` before it.
    return values + settings.get("header_value", "").split(maxsplit=1)[1:]

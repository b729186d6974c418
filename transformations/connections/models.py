from typing import Any

from django.db import models

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models import Resource
from jobsite.core.faults import Invalid


class Connection(Resource):
    rid_service = "connections"

    settings = EncryptedField()
    development_settings = EncryptedField(null=True)
    same_in_development = models.BooleanField(default=False)

    def settings_for(self, *, production: bool) -> dict[str, Any]:
        if production or self.same_in_development:
            return self.settings
        if self.development_settings is None:
            raise Invalid(
                f"The connection `{self.name}` has no development settings.",
                hint="An owner of the project can give it some, or set them to be the same as in production.",
            )
        return self.development_settings

    def secret_values(self, *, production: bool) -> list[str]:
        """What must be masked in a run's log."""
        return [value for key, value in self.settings_for(production=production).items() if key == "password"]

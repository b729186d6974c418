from django.db import models
from django.urls import reverse

from jobsite.core.access.encryption import EncryptedField
from jobsite.core.access.models.resources import Resource
from jobsite.core.faults import Invalid


class Secret(Resource):
    rid_service = "secrets"

    value = EncryptedField()
    development_value = EncryptedField(null=True)
    same_in_development = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        assert self.project is not None
        return reverse("secrets", args=[self.project.name])

    def value_for(self, *, production: bool) -> str:
        if production or self.same_in_development:
            if not self.value:
                raise Invalid(f"The secret `{self.name}` has no value yet.", hint="An owner of the project can set it.")
            return self.value
        if self.development_value is None:
            raise Invalid(
                f"The secret `{self.name}` has no development value.",
                hint="An owner of the project can give it one, or set it to be the same as in production.",
            )
        return self.development_value

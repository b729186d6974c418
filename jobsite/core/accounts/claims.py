"""What an identity provider says about someone, and how far each provider's word goes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.conf import settings

_GOOGLE = ("https://accounts.google.com", "accounts.google.com")
_GMAIL = ("gmail.com", "googlemail.com")
# Entra has no `email_verified`. It says instead whether the address is at a domain that the tenant has proved to own.
_VERIFIED = ("email_verified", "xms_edov")


@dataclass(frozen=True)
class Claims:
    """A provider vouches for `iss` and `sub`. People often choose the rest themselves."""

    values: Mapping[str, Any]

    @classmethod
    def of(cls, id_token: Mapping[str, Any], userinfo: Mapping[str, Any], access_token: Mapping[str, Any]) -> Self:
        # An address and the word that it is verified must come from the same answer.
        older, newer = sorted([userinfo, id_token], key=lambda answer: any(key in answer for key in _VERIFIED))
        of_address = {key: newer.get(key) for key in ("email", *_VERIFIED)}
        values = {**older, **newer, **of_address, "iss": id_token["iss"]}
        # Unless it is told otherwise, Keycloak puts roles in the access token alone.
        is_of_same_user = all(access_token.get(key) == id_token[key] for key in ("iss", "sub"))
        if is_of_same_user and _groups_claim(values) is None:
            values[settings.OIDC_GROUPS_CLAIM] = _groups_claim(access_token)
        return cls(values)

    @property
    def identity(self) -> dict[str, Any]:
        return {"issuer": self.values["iss"], "subject": self.values["sub"]}

    @property
    def verified_email(self) -> str:
        email = self.values.get("email")
        word = next((self.values[key] for key in _VERIFIED if self.values.get(key) is not None), None)
        if not (str(word).lower() in ("true", "1") and isinstance(email, str) and re.fullmatch(r"[!-~]{3,254}", email)):
            return ""
        return email if self._organisation(email) else ""

    @property
    def domains(self) -> set[str]:
        """That of the address and that of the account's organisation. A rule for domains has to allow both."""
        email = self.verified_email
        return {_domain_of(email), self._organisation(email)} if email else set()

    def _organisation(self, email: str) -> str:
        """A personal Google account can carry any address that its holder could once read. It has no `hd`."""
        claim = settings.OIDC_DOMAIN_CLAIM or ("hd" if self.values["iss"] in _GOOGLE else "")
        if not claim or (claim == "hd" and _domain_of(email) in _GMAIL):
            return _domain_of(email)
        return str(self.values.get(claim) or "").lower()

    @property
    def groups(self) -> set[str]:
        found = _groups_claim(self.values)
        names = found if isinstance(found, list) else [found]
        return {group.removeprefix("/") for group in names if isinstance(group, str)}

    @property
    def withholds_groups(self) -> bool:
        """Past 200 groups Entra lists none, and only says that there are some."""
        elsewhere, claim = self.values.get("_claim_names"), settings.OIDC_GROUPS_CLAIM
        is_elsewhere = isinstance(elsewhere, Mapping) and claim in elsewhere
        return not self.groups and (is_elsewhere or (claim == "groups" and bool(self.values.get("hasgroups"))))

    @property
    def wished_name(self) -> str:
        wish = str(self.values.get("preferred_username") or self.values.get("email") or "").partition("@")[0]
        return re.sub(r"[^A-Za-z0-9.+_-]+", "-", wish).lstrip(".+_-")[:100] or "user"


def _domain_of(email: str) -> str:
    return email.rpartition("@")[2].lower()


def _groups_claim(values: Mapping[str, Any]) -> Any:
    return _at(values, settings.OIDC_GROUPS_CLAIM)


def _at(values: Any, path: str) -> Any:
    """A path such as `realm_access.roles`. Its keys may themselves hold dots, as a URL or a client's id does."""
    if not isinstance(values, Mapping):
        return None
    if path in values:
        return values[path]
    below = (_at(values[key], path[len(key) + 1 :]) for key in values if path.startswith(f"{key}."))
    return next((found for found in below if found is not None), None)

"""Which passwords are too easy to guess. Django asks this wherever one is set."""

import re
import string
from functools import cache
from typing import Any

from django.contrib.auth.password_validation import CommonPasswordValidator
from django.core.exceptions import ValidationError

PASSWORD_RULE = "At least 8 characters, and not a common password."
_DECORATION = string.digits + string.punctuation + " "
# A year and a mark.
_SHORT_DECORATION = 5
_LOOKALIKES = str.maketrans("@4310$5", "aaeioss")
_FEWEST_DIFFERENT = 4
_FEWEST_DIGITS = 16


class NotGuessable:
    def validate(self, password: str, user: Any = None) -> None:
        if reason := _weakness(password.lower().strip(), user):
            advice = "A few unrelated words make a good one."
            raise ValidationError(f"This password {reason}. {advice}", "password_too_common")

    def get_help_text(self) -> str:
        return PASSWORD_RULE


def _weakness(password: str, user: Any) -> str:
    if len(set(password)) < _FEWEST_DIFFERENT:
        return "has too few different characters"
    core = password.strip(_DECORATION)
    words = {core, core.translate(_LOOKALIKES), re.sub(r"^(.+?) ?\1$", r"\1", core)} - {""}
    is_barely_decorated = len(password) - len(core) <= _SHORT_DECORATION
    if password in _common() or "password" in words or (is_barely_decorated and words & _common()):
        return "is too common"
    if password.isdecimal() and len(password) < _FEWEST_DIGITS:
        return "is only a short number"
    names = [user.username, user.email, user.email.partition("@")[0]] if user else []
    if words & {name.lower().strip(_DECORATION) for name in ["jobsite", *names]}:
        return "is too close to the name of the account or the site"
    return ""


@cache
def _common() -> set[str]:
    return CommonPasswordValidator().passwords

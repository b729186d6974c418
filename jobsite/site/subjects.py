from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from django.conf import settings


def subject_modules(name: str) -> list[ModuleType]:
    """The module of that name from each subject that has one."""
    return [import_module(path) for subject in settings.SUBJECTS if find_spec(path := f"{subject}.{name}")]

from tests.site.furnished import furnished  # noqa: F401

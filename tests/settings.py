"""The product's settings, in a home of this process's own. tests/database.py creates it."""

import os
import tempfile

os.environ["JOBSITE_HOME"] = f"{tempfile.gettempdir()}/jobsite-tests-{os.getpid()}"
os.environ["JOBSITE_SECRET_KEY"] = "for the tests only"
for inherited in ("DATABASE_URL", "JOBSITE_DATA", "JOBSITE_URL"):
    os.environ.pop(inherited, None)

from jobsite.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# So that a page makes the same queries whenever it is asked for.
CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
# Otherwise each test client would begin by listing all static files.
WHITENOISE_AUTOREFRESH = True

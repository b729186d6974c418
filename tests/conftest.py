from importlib.util import find_spec

pytest_plugins = [
    name for name in ("tests.database", "tests.cast", "tests.running_site", "tests.chromium") if find_spec(name)
]

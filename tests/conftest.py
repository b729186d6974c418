pytest_plugins = [
    "tests.database",
    "tests.cast",
    "tests.running_site",
    "tests.chromium",
    "tests.servers",
    "tests.shippers",
    "tests.jobs_by_hand",
    "tests.jobs_on_site",
]

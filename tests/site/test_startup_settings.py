import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_settings_page_names_exactly_the_variables_that_are_read():
    settings = (CHECKOUT / "jobsite/settings.py").read_text()
    read = {f"JOBSITE_{name}" for name in re.findall(r'\b_[a-z_]+\(\s*"([A-Z_]+)"', settings)}
    for file in (CHECKOUT / "jobsite/core/home.py", *CHECKOUT.glob("jobsite/site/**/*.py")):
        read.update(re.findall(r'"(JOBSITE_[A-Z_]+|DATABASE_URL)"', file.read_text()))
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", (CHECKOUT / "docs/settings.md").read_text(), re.MULTILINE)) == read

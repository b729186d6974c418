"""The Containerfile and the Compose file name only what the product has."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from django.urls import reverse

from jobsite.core import java
from jobsite.core.variables import SECTIONS
from jobsite.site.cli import parser
from jobsite.site.startup import OLDEST_POSTGRES

ROOT = Path(__file__).parents[2]
IMAGE, COMPOSE, PAGE = (
    (ROOT / name).read_text() for name in ("Containerfile", "compose.yaml", "docs/operations/container.md")
)
SERVICES = yaml.safe_load(COMPOSE)["services"]
PARTS = [SERVICES["site"], SERVICES["worker"]]
SETTINGS = {variable.prefix + variable.name for section in SECTIONS.values() for variable in section}


def instruction(name):
    return re.findall(rf"^{name} (.*)", IMAGE, re.MULTILINE)[-1]


def test_the_settings_exist():
    assert set(re.findall(r"JOBSITE_\w+", IMAGE + COMPOSE + PAGE)) <= SETTINGS
    assert {name for part in PARTS for name in part["environment"]} <= SETTINGS


def test_the_page_lists_what_compose_takes_from_the_user():
    assert set(re.findall(r"\$\{(\w+)", COMPOSE)) == set(re.findall(r"`([A-Z_]+)`(?:,| \|)", PAGE))


def test_the_commands_exist_and_listen_on_the_port_that_is_published():
    assert json.loads(instruction("ENTRYPOINT"))[-1] == "jobsite"
    parser().parse_args(SERVICES["worker"]["command"])
    for command in (json.loads(instruction("CMD")), SERVICES["site"]["command"]):
        options = parser().parse_args(command)
        assert (options.host, str(options.port)) == ("0.0.0.0", instruction("EXPOSE"))
    assert SERVICES["site"]["ports"] == [f"127.0.0.1:8000:{options.port}"]
    assert f":{options.port}{reverse('health')}'" in SERVICES["site"]["healthcheck"]["test"][-1]


@pytest.mark.parametrize("name", ["POSTGRES_PASSWORD", "JOBSITE_SECRET_KEY", "JOBSITE_ADMIN_PASSWORD"])
def test_no_secret_has_a_default(name):
    values = [service["environment"][name] for service in SERVICES.values() if name in service["environment"]]
    assert values
    assert all(re.fullmatch(rf"\$\{{{name}:(\?.*|-)\}}", value) for value in values)
    assert name not in IMAGE


def test_the_parts_share_their_data_but_not_their_homes():
    home, data = instruction("VOLUME"), PARTS[0]["environment"]["JOBSITE_DATA"]
    site, worker = (dict(volume.split(":")[::-1] for volume in part["volumes"]) for part in PARTS)
    assert f"JOBSITE_HOME={home} " in IMAGE
    assert site[data] == worker[data]
    assert site[home] != worker[home]
    assert {home, data} <= set(re.search(r"install --directory --owner jobsite .*", IMAGE)[0].split())
    assert not instruction("USER").startswith(("0", "root"))


def test_compose_leaves_the_drain_to_jobsite(settings):
    for part in PARTS:
        seconds = 60 * int(part["stop_grace_period"].removesuffix("m"))
        assert seconds > int(part["environment"]["JOBSITE_DRAIN_SECONDS"]) + 2 * settings.STOP_GRACE_SECONDS


def test_java_and_postgresql_are_supported():
    assert re.search(r"openjdk-(\d+)", IMAGE)[1] in java.SUPPORTED
    assert int(SERVICES["database"]["image"].removeprefix("postgres:")) >= OLDEST_POSTGRES


def test_the_build_gets_what_the_package_is_made_of_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in lines
    assert {line[1:] for line in lines if line.startswith("!")} == needed | {"pyproject.toml", "constraints.txt"}

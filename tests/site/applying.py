"""Applying files in this process."""

import pytest
import yaml

from jobsite.site.cli import main
from jobsite.site.client.sources import Sources


class Files:
    """What the command does, without the network."""

    def __init__(self, client, folder):
        self.client, self.file = client, folder / "project.yaml"

    def post(self, text, project="sales", variables="", **query):
        self.file.write_text(text)
        (values := self.file.with_name("values.yaml")).write_text(variables)
        self.sources = Sources([str(self.file)], [str(values)])
        assert self.sources.problems == []
        return self.client.post(f"/projects/{project}/apply", self.sources.body, query_params=query)

    def apply(self, text, **options):
        reply = self.post(text, **options)
        assert reply.status_code == 200, reply.text
        self.result = reply.json()
        self.warnings = {warning["field"]: warning["message"] for warning in self.result["warnings"]}
        return {(change["action"], change["name"]) for change in self.result["changes"]}

    def errors(self, text, status=422, **options):
        reply = self.post(text, **options)
        assert reply.status_code == status, reply.text
        return sorted((self.sources.place_of(error)[1], error["message"]) for error in reply.json()["errors"])

    def export(self, project="sales"):
        return self.client.get(f"/projects/{project}/export").text


@pytest.fixture
def files_of(api, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-value")
    return lambda user: Files(api(user), tmp_path)


@pytest.fixture
def files(files_of, owner):
    owner.creates_projects = True
    owner.save()
    return files_of(owner)


def scripts(**jobs):
    return yaml.dump({"jobs": {name: {"type": "script", "code": "true"} | keys for name, keys in jobs.items()}})


@pytest.fixture
def jobsite(monkeypatch, capfd):
    def command(*arguments):
        return (main(list(map(str, arguments))), *capfd.readouterr())

    monkeypatch.setenv("no_proxy", "*")
    return command

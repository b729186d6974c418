"""The script of a dbt job. It runs in the job's own environment, which has dbt and nothing of Jobsite.

It reads the project, builds what is asked for, and leaves an account of both in the file that the request names.
"""

import hashlib
import json
import os
import shutil
import ssl
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

TABLES = ("model", "seed", "snapshot")
TESTS = ("test", "unit_test")


def write_profile(request: dict[str, Any], project: Path, folder: Path) -> None:
    import yaml

    if not (described := project / "dbt_project.yml").is_file():
        raise SystemExit(f"The repository has no `{described}`. Give the project's folder as `dbt.folder`.")
    given = request["connection"]
    # dbt takes `{{` in a profile for a template, and keeps such a variable out of its logs.
    os.environ["DBT_ENV_SECRET_JOBSITE"] = given["password"]
    output = {key: given[key] for key in ("host", "port", "user")} | {"type": "postgres", "dbname": given["database"]}
    output |= {"password": "{{ env_var('DBT_ENV_SECRET_JOBSITE') }}", "schema": request["schema"]}
    output |= {"threads": request["threads"], "sslmode": "verify-full" if given["tls"] == "verify" else given["tls"]}
    if given["tls"].startswith("verify"):
        (own := folder / "authority.pem").write_text(given["ca_certificate"])
        output["sslrootcert"] = str(own) if given["ca_certificate"] else ssl.get_default_verify_paths().cafile
    name = (yaml.safe_load(described.read_bytes()) or {}).get("profile", "default")
    profile = {name: {"target": request["target"], "outputs": {request["target"]: output}}}
    (folder / "profiles.yml").write_text(json.dumps(profile))


class Project:
    def __init__(self, request: dict[str, Any], folder: Path) -> None:
        self.request, self.root, self.manifest = request, Path(request["folder"]), None
        write_profile(request, self.root, folder)
        os.environ.update(DBT_PROFILES_DIR=str(folder), DBT_TARGET_PATH=str(folder / "target"))
        os.environ.update(DBT_PROJECT_DIR=str(self.root.absolute()), DBT_SEND_ANONYMOUS_USAGE_STATS="false")
        if any((self.root / name).exists() for name in ("packages.yml", "dependencies.yml")):
            self.invoke("deps")
        manifest = self.manifest = self.invoke("parse").result
        self.nodes = {**manifest.nodes, **manifest.sources, **manifest.unit_tests}
        self.choice = [word for key in ("select", "exclude") if request[key] for word in (f"--{key}", request[key])]
        listed = self.invoke(
            "--log-level", "none", "ls", *self.choice, "--output", "json", "--output-keys", "unique_id"
        )
        chosen = (json.loads(line)["unique_id"] for line in listed.result)
        self.chosen = [key for key in chosen if key in self.nodes and self.kind(key) in (*TABLES, *TESTS)]
        macros = [
            each.macro_sql for each in manifest.macros.values() if each.package_name == manifest.metadata.project_name
        ]
        self.common = str([macros, (self.root / "dbt_project.yml").read_text(), request["vars"], sys.argv[1:]])

    def invoke(self, *arguments: str, may_fail: bool = False) -> Any:
        from dbt.cli.main import dbtRunner

        ended = dbtRunner(manifest=self.manifest).invoke([*arguments, "--vars", json.dumps(self.request["vars"])])
        if ended.exception or not (ended.success or may_fail):
            raise SystemExit(" ".join(str(ended.exception or "dbt failed.").split()))
        return ended

    def kind(self, key: str) -> str:
        return str(self.nodes[key].resource_type)

    def is_table(self, key: str) -> bool:
        return self.kind(key) == "source" or (self.kind(key) in TABLES and not self.nodes[key].is_ephemeral)

    def parents(self, key: str) -> list[str]:
        """The tables that it reads, also through ephemeral models."""
        found = [each for each in getattr(self.nodes[key], "depends_on_nodes", ()) if each in self.nodes]
        return sorted({each for one in found for each in ([one] if self.is_table(one) else self.parents(one))})

    def tested(self, key: str) -> list[str]:
        attached = getattr(self.nodes[key], "attached_node", None)
        return [attached] if attached and self.is_table(attached) else self.parents(key)

    def digest(self, key: str) -> str:
        """It changes with the code, also that of an ephemeral model which the node takes in."""
        node = self.nodes[key]
        inner = [
            each for each in getattr(node, "depends_on_nodes", ()) if each in self.nodes and not self.is_table(each)
        ]
        facts = [self.common, getattr(node, "checksum", None), node.config, *map(self.digest, inner)]
        return hashlib.sha256(str(facts).encode()).hexdigest()[:16]

    def due(self) -> list[str]:
        """Of the chosen nodes, those that the run is for, less what an earlier try has done and nothing has spoiled."""
        only, done, changed = self.request["only"], self.request["done"], set(self.request["changed"])
        wanted = [key for key in self.chosen if only is None or self._is_for(key, set(only))]
        while more := {k for k in wanted if done.get(k) != self.digest(k) or changed & {*self.parents(k)}} - changed:
            changed |= more
        return [key for key in wanted if key in changed]

    def _is_for(self, key: str, tables: set[str]) -> bool:
        if self.kind(key) not in TESTS:
            return key in tables
        sources = {each for table in tables if table in self.nodes for each in self.parents(table)}
        sources = {each for each in sources if self.kind(each) == "source"}
        # A test of two models waits until both have been made.
        unmade = set(self.parents(key)).intersection(self.chosen) - tables - set(self.request["made"])
        return not unmade and not (tables | sources).isdisjoint(self.tested(key))

    def build(self, due: list[str]) -> list[Any]:
        if not due:
            return []
        choice = self.choice
        if self.request["only"] is not None or self.request["done"]:
            choice = ["--indirect-selection", "empty", "--select", *map(self._selector, due)]
        return list(self.invoke("build", *choice, *sys.argv[1:], may_fail=True).result)

    def _selector(self, key: str) -> str:
        """A name alone would also select a folder of that name."""
        node = self.nodes[key]
        return f"fqn:{'.'.join(node.fqn)},resource_type:{self.kind(key)},file:{Path(node.original_file_path).name}"

    def described(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        found = {}
        for key in keys:
            node, is_test = self.nodes[key], self.kind(key) in TESTS
            found[key] = {"name": node.name, "kind": self.kind(key), "description": node.description}
            found[key] |= {
                "parents": self.tested(key) if is_test else self.parents(key),
                "is_chosen": key in self.chosen,
            }
            if self.is_table(key):
                found[key]["table"] = f"{node.schema}.{node.identifier}"
            if key in self.chosen:
                found[key]["digest"] = self.digest(key)
        return found


def result_of(result: Any) -> dict[str, Any]:
    return {
        "id": result.node.unique_id,
        "status": str(result.status),
        "seconds": result.execution_time,
        "message": " ".join((result.message or "").split())[:1000],
        "failures": result.failures or 0,
        "rows": max(result.adapter_response.get("rows_affected") or 0, 0),
        "query": getattr(result.node, "compiled_code", None) or "",
    }


def main(request: dict[str, Any], folder: Path) -> dict[str, Any]:
    account: dict[str, Any] = {}
    try:
        project = Project(request, folder)
        own = [key for key in project.chosen if project.is_table(key) or project.kind(key) in TESTS]
        account["nodes"] = project.described({*own, *(each for key in own for each in project.parents(key))})
        if not own:
            raise SystemExit("The selector chooses no model and no test.")
        if not request["is_survey"]:
            account["due"] = [key for key in project.due() if key in own]
            account["results"] = list(map(result_of, project.build(account["due"])))
    except SystemExit as stop:
        account["error"] = str(stop.code)[:2000]
    for name in ("run_results.json", "manifest.json"):
        if (folder / "target" / name).exists():
            shutil.copy(folder / "target" / name, os.environ["JOBSITE_ARTIFACTS"])
    return account


if __name__ == "__main__":
    asked = Path(os.environ["JOBSITE_DBT_REQUEST"])
    given = json.loads(asked.read_bytes())
    Path(given["account"]).write_text(json.dumps(main(given, asked.parent)))

"""The Job Editor of Python, PySpark and Script Executor jobs."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from django import forms

from jobs.definitions.checks import FOREIGN_KEYS
from jobs.definitions.documents import Dbt, ForEach, Input, Output, Workflow
from jobs.pages.forms.params import ParamsField, text_of, value_of
from jobsite.core.access.models import Project, Role, Secret, User
from jobsite.core.web.forms import CodeField, TextField
from jobsite.core.web.job_forms import NamesField, Rows, RowsField, SavingForm, offer
from transformations.connections.models import Connection

EXAMPLES = {
    "python": """\
def main(ctx):
    print("Running for", ctx.logical_time, "with", ctx.params)

    # With an input `orders` and an output `large-orders`:
    # import pandas as pd
    # orders = pd.read_parquet(ctx.inputs["orders"])
    # orders[orders.amount > 100].to_parquet(ctx.outputs["large-orders"] / "rows.parquet")
""",
    "pyspark": """\
def main(ctx):
    squares = ctx.spark.range(5).selectExpr("id", "id * id as square")
    squares.show()

    # With an output `squares`:
    # squares.write.mode("overwrite").parquet(str(ctx.outputs["squares"]))
""",
    "script": """\
set -euo pipefail

echo "Running for $JOBSITE_LOGICAL_DATE"
""",
}


_TIME_KEYS = ("from_time", "to_time")
_RANGES = {"day": ("${midnight(-1d)}", "${midnight}"), "period": ("${period_start(-1)}", "${period_start}")}
_SOURCES = {"inline": "Code", "git": "Git repository", "checkout": "Code in a Git checkout", "dbt": "dbt project"}


class LinesField(TextField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class ItemsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return text_of(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return value_of("items", "json", text) if text.startswith("[") else text


class InputsField(RowsField):
    columns = ("dataset", "read", "first", "last")

    def rows_of(self, saved: list[Any]) -> Iterator[dict[str, str]]:
        for port in saved:
            read = Input(dataset=port) if isinstance(port, str) else Input(**port)
            kind = "new" if read.incremental else "range" if read.partitions else "one" if read.partition else "all"
            kind = "follow" if kind == "new" and read.when_changed == "start_over" else kind
            first, last = read.keys or ("", "")
            yield {"dataset": read.dataset, "read": kind, "first": first, "last": last if read.partitions else ""}

    def value_of(self, rows: Rows) -> list[Any]:
        return [self._port(name, row) for row in rows if (name := row["dataset"].strip())]

    def _port(self, name: str, row: dict[str, str]) -> Any:
        first, last = (row[key].strip() or "${logical_period}" for key in ("first", "last"))
        parts: dict[str, dict[str, Any]] = {
            "new": {"incremental": True},
            "follow": {"incremental": True, "when_changed": "start_over"},
            "one": {"partition": first},
            "range": {"partitions": {"from": first, "to": last}},
        }
        return {"dataset": name, **parts[row["read"]]} if row["read"] in parts else name


class OutputsField(RowsField):
    columns = ("dataset", "mode", "partition", "keys", "order_by", "delete_when")

    def prepare_value(self, value: Any) -> Rows:
        """In other modes the key's box is hidden, and holds only a proposal."""
        rows = super().prepare_value(value)
        return Rows(row if row["mode"] == "partition" else row | {"partition": ""} for row in rows)

    def rows_of(self, saved: list[Any]) -> Iterator[dict[str, str]]:
        for port in saved:
            write = Output(dataset=port) if isinstance(port, str) else Output(**port)
            mode = "latest" if write.mode == "snapshot" and write.latest_only else write.mode
            texts = {key: getattr(write, key) or "" for key in ("partition", "order_by", "delete_when")}
            yield texts | {
                "dataset": write.dataset,
                "mode": "history" if write.history else mode,
                "keys": _line(write.keys),
            }

    def value_of(self, rows: Rows) -> list[Any]:
        return [self._port(name, row) for row in rows if (name := row["dataset"].strip())]

    def _port(self, name: str, row: dict[str, str]) -> Any:
        mode, key = row["mode"], row["partition"]
        if mode in ("merge", "history"):
            texts = {each: row[each].strip() or None for each in ("order_by", "delete_when")}
            return {
                "dataset": name,
                "mode": "merge",
                "keys": _names(row["keys"]),
                "history": mode == "history",
                **texts,
            }
        if mode == "snapshot":
            return name
        if mode == "latest":
            return {"dataset": name, "latest_only": True}
        return {"dataset": name, "mode": mode, "partition": key if mode == "partition" and key else None}


class LogstoresField(RowsField):
    columns = ("logstore", "read", "from_time", "to_time", "fields")

    def rows_of(self, saved: list[dict[str, Any]]) -> Iterator[dict[str, str]]:
        for read in saved:
            times = {key: read[key] or "" for key in _TIME_KEYS}
            otherwise = "range" if any(times.values()) else "all"
            kind = next((name for name, ends in _RANGES.items() if ends == tuple(times.values())), otherwise)
            named = {"logstore": read["logstore"], "fields": _line(read["fields"])}
            yield named | times | {"read": "new" if read["incremental"] else kind}

    def value_of(self, rows: Rows) -> list[dict[str, Any]]:
        return [self._read(name, row) for row in rows if (name := row["logstore"].strip())]

    def _read(self, name: str, row: dict[str, str]) -> dict[str, Any]:
        ranges = {**_RANGES, "range": [row[key].strip() or None for key in _TIME_KEYS]}
        times = dict(zip(_TIME_KEYS, ranges.get(row["read"], ()), strict=False))
        return {"logstore": name, **times, "incremental": row["read"] == "new", "fields": _names(row["fields"])}


def _line(names: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(names)
    return line.getvalue()


def _names(line: str) -> list[str]:
    try:
        return [name.strip() for name in next(csv.reader([line], skipinitialspace=True)) if name.strip()]
    except csv.Error:
        raise forms.ValidationError("List the names on one line, with commas between them.") from None


def _text(label: str, placeholder: str = "", help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def _source_of(workflow: dict[str, Any]) -> str:
    if workflow.get("dbt"):
        return "dbt"
    if not workflow["git"]:
        return "inline"
    return "checkout" if workflow["code"] and not workflow["git"]["path"] else "git"


class WorkflowForm(SavingForm):
    source = forms.ChoiceField(choices=_SOURCES, widget=forms.RadioSelect)
    code = CodeField("python", rows=26, required=False)
    git__url = _text("Repository URL", "https://git.example.com/team/etl.git")
    git__ref = _text("Branch, tag or commit", help_text="Empty means the repository's default branch.")
    git__path = _text("File to run", "jobs/load.py", "From the repository's root.")
    git__secret = forms.TypedChoiceField(
        label="Secret",
        required=False,
        empty_value=None,
        help_text="For a private repository: a token, `user:password`, or an SSH private key.",
    )
    dbt__connection = forms.ChoiceField(label="Connection", required=False, help_text="The profile is written from it.")
    dbt__schema = _text("Schema", "public", "For the models.")
    dbt__select = _text("Selector", "tag:nightly", "As for `dbt build --select`. Empty means everything.")
    dbt__exclude = _text("Exclude")
    dbt__folder = _text("Folder", help_text="That of `dbt_project.yml`, unless it is the repository's root.")
    dbt__threads = forms.IntegerField(label="Threads", required=False, initial=Dbt.model_fields["threads"].default)
    arguments = _text(
        "Arguments",
        "Such as: --date ${logical_date}",
        "As on a command line. It takes `${logical_date}`, `${logical_date(-1d)}`, a parameter as `${name}`, "
        "and the folders `${input(name)}` and `${output(name)}`.",
    )
    interpreter = _text("Interpreter", help_text="Such as `bash`, `python` or `Rscript`.")
    engine = forms.ChoiceField(
        choices={"embedded": "Automatic", "spark": "Apache Spark"},
        help_text="PySpark code always runs on Apache Spark. Automatic keeps it on the worker's machine; "
        "choosing Apache Spark uses the node pool's cluster, if it has one.",
    )
    requirements = LinesField(required=False, help_text="Python packages, one a line, such as `requests>=2.32`.")
    params = ParamsField(label="Parameters")
    for_each__items = ItemsField(
        label="Run for each item of",
        required=False,
        widget=forms.TextInput({"placeholder": '["north", "south"] or upstream.list-shops', "spellcheck": "false"}),
        help_text="A list, or the list that another job returns. Each item gets a run of its own.",
    )
    for_each__param = forms.CharField(
        label="As the parameter", required=False, initial=ForEach.model_fields["param"].default
    )
    for_each__parallel = forms.IntegerField(
        label="At once", required=False, initial=ForEach.model_fields["parallel"].default
    )
    inputs = InputsField(label="Inputs")
    outputs = OutputsField(label="Outputs", help_text="A new name creates a dataset.")
    logstores = LogstoresField(label="Logstores")
    secrets = NamesField("Secrets", "Choose secrets")
    connections = NamesField("Connections", "Choose connections")
    pure = forms.BooleanField(
        label="Depends only on its inputs",
        required=False,
        help_text="A build may then skip it while its inputs, parameters and code are unchanged.",
    )
    note = forms.CharField(label="Note on this version", required=False, max_length=200)
    branch = _text("Save on a new branch", help_text="Leave it empty to save where you are.")

    def __init__(self, *, initial: dict[str, Any], user: User, project: Project, **options: Any) -> None:
        job_type = initial["type"]
        shown = {"source": _source_of(initial)}
        if not initial["git"] and initial["code"] is None:
            shown["code"] = EXAMPLES[job_type]
        super().__init__(initial=initial | shown, **options)
        for key in FOREIGN_KEYS[job_type]:
            self.fields.pop(key, None)
        if job_type == "script" and "python" not in initial["interpreter"]:
            self.fields["code"].widget.attrs["data-code"] = "sh"
        secrets = Secret.objects.permitted(user, Role.EDITOR).filter(project=project).order_by("name")
        connections = Connection.objects.permitted(user, Role.EDITOR).filter(project=project).order_by("name")
        secret_names = list(secrets.values_list("name", flat=True))
        offer(self["secrets"], secret_names)
        offer(self["git__secret"], ["", *secret_names])
        offer(self["dbt__connection"], connections.filter(service="postgresql").values_list("name", flat=True))
        if job_type != "script":
            self.fields["source"].choices = {key: label for key, label in _SOURCES.items() if key != "dbt"}  # type: ignore[attr-defined]
        offer(self["connections"], connections.values_list("name", flat=True))

    def workflow(self, draft: bool) -> dict[str, Any]:
        """A draft keeps all that it had. Otherwise, what this type or source would ignore is left out."""
        typed = self.nested_data
        kept = self.initial if draft else {"type": self.initial["type"]}
        workflow = {key: value for key, value in {**kept, **typed}.items() if key in Workflow.model_fields}
        for_each = {key: value for key, value in typed["for_each"].items() if value not in ("", None)}
        workflow["for_each"] = for_each if "items" in for_each else None
        dbt = {key: value for key, value in typed["dbt"].items() if value not in ("", None)}
        workflow["dbt"] = dbt if typed["source"] == "dbt" else None
        if typed["source"] == "dbt":
            workflow |= {"git": typed["git"] | {"path": ""}, "code": None}
        elif typed["source"] == "inline":
            workflow["git"] = None
        elif typed["source"] == "checkout":
            workflow["git"] = typed["git"] | {"path": ""}
        elif not draft:
            workflow["code"] = self.initial["code"] and None
        return workflow | {"draft": draft}

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from django import forms

from jobsite.core.web.forms import Form
from jobsite.core.web.job_forms import Rows, RowsField
from transformations.checks import Check


class DatasetForm(Form):
    display_name = forms.CharField(required=False)
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 4}))


class TableForm(Form):
    external__connection = forms.ChoiceField(label="Connection")
    external__table = forms.CharField(label="Table", help_text="Its name, or `schema.name`.")
    display_name = forms.CharField(label="Name (Optional)", required=False, help_text="By default that of the table.")


class ChecksField(RowsField):
    columns = ("name", "kind", "severity", "columns", "value")

    def rows_of(self, saved: list[dict[str, Any]]) -> Iterator[dict[str, str]]:
        for check in map(Check.model_validate, saved):
            columns, value = check.not_null or check.unique, check.failing_rows
            if accepted := check.accepted_values:
                columns, value = [accepted.column], _text_of(accepted.values)
            elif reference := check.references:
                columns, value = [reference.column], ".".join(filter(None, [reference.dataset, reference.to]))
            elif check.row_count_change:
                value = f"{check.row_count_change:g}"
            named = {"name": check.name, "kind": check.kind, "severity": check.severity}
            yield named | {"columns": _text_of(columns), "value": value}

    def value_of(self, rows: Rows) -> list[dict[str, Any]]:
        return [self._check(row) for row in rows if any(row[key].strip() for key in ("name", "columns", "value"))]

    def _check(self, row: dict[str, str]) -> dict[str, Any]:
        kind, columns, value = row["kind"], _listed(row["columns"]), row["value"].strip().replace("\r\n", "\n")
        name = row["name"].strip() or " ".join([*map(str, columns), kind.replace("_", " ")])
        setting: Any = (
            columns if kind in ("not_null", "unique") else value.rstrip("% ") if kind == "row_count_change" else value
        )
        if kind in ("accepted_values", "references"):
            if len(columns) != 1:
                raise forms.ValidationError(f"`{name}` takes one column.")
            dataset, _, to = value.partition(".")
            rest = {"values": _listed(value)} if kind == "accepted_values" else {"dataset": dataset, "to": to or None}
            setting = {"column": columns[0], **rest}
        return {"name": name, "severity": row["severity"], kind: setting}


def _text_of(values: list[Any]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(values)
    text = line.getvalue()
    return text if "\n" not in text and not text.startswith("[") and _listed(text) == values else json.dumps(values)


def _listed(text: str) -> list[Any]:
    """With commas between them, or as JSON."""
    try:
        if text.lstrip().startswith("["):
            return json.loads(text)
        return [
            cell.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row if cell.strip()
        ]
    except (ValueError, csv.Error, RecursionError):
        raise forms.ValidationError(f"`{text[:80]}` is not a list. Put commas between the values.") from None


class ChecksForm(Form):
    checks = ChecksField(label="Checks")
    fresh_within__column = forms.CharField(label="Column with the time", required=False)
    fresh_within__seconds = forms.FloatField(label="Warn when its newest is older than (seconds)", required=False)

    def document(self) -> dict[str, Any]:
        typed = self.nested_data
        return typed | {"fresh_within": typed["fresh_within"] if any(typed["fresh_within"].values()) else None}

from typing import Any

from django import forms

from jobsite.core.web.forms import CodeField, Form, SearchSelectMultiple, TextField


class QueryForm(Form):
    query = CodeField("sql", rows=6, help_text="One SELECT, in DuckDB's dialect. The table is called dataset.")


class _Columns(forms.MultipleChoiceField):
    """The script offers those of the answer, which the server has not seen."""

    def valid_value(self, value: str) -> bool:
        return True


class WorkbenchForm(Form):
    show_when = {
        "chart__x": "chart__type=bar,line,pie",
        "chart__y": "chart__type",
        "chart__series": "chart__type=bar,line",
    }

    query = CodeField("sql", rows=8, label="Query")
    chart__type = forms.ChoiceField(
        label="Show as",
        choices=[
            ("", "Table"),
            ("bar", "Bar chart"),
            ("line", "Line chart"),
            ("pie", "Pie chart"),
            ("number", "One number"),
        ],
        required=False,
    )
    chart__x = forms.CharField(label="Labels", required=False, strip=False, widget=forms.Select)
    chart__y = _Columns(label="Values", required=False, widget=SearchSelectMultiple({"placeholder": "The numbers"}))
    chart__series = forms.CharField(label="Split by", required=False, strip=False, widget=forms.Select)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, blank in (("chart__x", "The first column"), ("chart__y", None), ("chart__series", "Nothing")):
            given = (self[name].value(), self[name].initial)
            names = dict.fromkeys(each for value in given for each in (value if isinstance(value, list) else [value]))
            self.fields[name].widget.choices = [("", blank)] * bool(blank) + [(each, each) for each in names if each]

    def document(self) -> dict[str, Any]:
        typed = self.nested_data
        return typed | {"chart": typed["chart"] if typed["chart"]["type"] else None}


class LabelsForm(Form):
    display_name = forms.CharField(label="Name")
    description = TextField(required=False)
    pinned = forms.BooleanField(label="Pin it to the project's overview", required=False)


class NewQueryForm(LabelsForm, WorkbenchForm):
    """It carries along what the SQL page holds."""

    show_when = {}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in WorkbenchForm.base_fields:
            self.fields[name].widget = self.fields[name].hidden_widget()


class ComparisonForm(Form):
    old = forms.CharField(label="Compare with", required=False, widget=forms.Select)
    keys = forms.MultipleChoiceField(label="Rows are identified by", required=False, widget=SearchSelectMultiple)

import pytest
from django import forms
from pytest_django.asserts import assertHTMLEqual

from jobsite.core.faults import Fault, Forbidden, Invalid
from jobsite.core.web.forms import CodeField, Form, PairsField, SearchSelect, SearchSelectMultiple


class Sample(Form):
    display_name = forms.CharField(required=False)
    schedule__cron = forms.CharField(required=False)
    params = PairsField(required=False)
    code = CodeField("python", required=False)

    fault_fields = {"name": "display_name"}


def refused(*faults, kind=Invalid):
    form = Sample({"display_name": "Typed"})
    assert form.is_valid()
    with form.catching():
        raise kind.of(faults)
    return form


@pytest.mark.parametrize(
    ("path", "field"),
    [("name", "display_name"), ("schedule.cron", "schedule__cron"), ("params.region.0", "params"), ("x.y", "__all__")],
)
def test_a_fault_lands_on_the_nearest_field(path, field):
    assert list(refused(Fault("Wrong.", path)).errors) == [field]


def test_a_fault_shows_its_hint_and_stays_text_and_the_form_keeps_what_was_typed():
    page = str(refused(Fault("No `<b>`.", "name", hint="Try <i>.")))
    assert "No <code>&lt;b&gt;</code>. Try &lt;i&gt;." in page
    assert 'value="Typed"' in page


def test_a_missing_right_is_a_fields_error_only_if_it_names_one():
    assert list(refused(Fault("Not yours.", "params"), kind=Forbidden).errors) == ["params"]
    with pytest.raises(Forbidden):
        refused(Fault("Not yours."), kind=Forbidden)


def test_a_document_survives_a_trip_through_a_form(rf):
    document = {"display_name": "A", "schedule": {"cron": "* * * * *"}, "params": {"a": "1=2"}, "code": "  x\ny\n"}
    shown = Sample.of(rf.get("/"), document)
    posted = Sample.of(rf.post("/", {field.name: field.value().replace("\n", "\r\n") for field in shown}))
    assert posted.is_valid()
    assert posted.nested_data == document


@pytest.mark.parametrize("text", ["region", "=east", "a=1\na=2"])
def test_pairs_that_would_lose_something_are_refused(text):
    assert list(Sample({"params": text}).errors) == ["params"]


@pytest.mark.parametrize(
    ("quick", "plain", "value"),
    [(SearchSelect, forms.Select, None), (SearchSelectMultiple, forms.SelectMultiple, ['"><b>', 1])],
)
def test_a_search_select_has_the_markup_that_django_would_write(quick, plain, value):
    choices = [("", "Choose"), ('"><b>', "<i>&"), ('A "group"', [(1, "one"), (2, "two")])]
    attrs = {"id": "id_name", "disabled": True, "placeholder": '"<'}
    expected = plain({"data-search": ""}, choices).render("name", value, attrs)
    assertHTMLEqual(quick(choices=choices).render("name", value, attrs), expected)

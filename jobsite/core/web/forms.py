"""Forms collect what was typed. Checking it is left to the document and the action that the API uses too."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from typing import Any, ClassVar, Self, cast

from django import forms
from django.db.models import Model
from django.http import HttpRequest
from django.utils import timezone

from jobsite.core.faults import Fault, Forbidden, NotFound, Refusal
from jobsite.core.web.conflicts import Edit


class StyledField(forms.BoundField):
    template_name = "core/forms/field.html"
    # After a conflict: someone else has changed it, and this user has not.
    shows_saved = False

    def value(self) -> Any:
        return self.field.prepare_value(self.initial) if self.shows_saved else super().value()

    @property
    def shown_when(self) -> str:
        return getattr(self.form, "show_when", {}).get(self.name, "")

    def build_widget_attrs(self, attrs: dict[str, Any], widget: forms.Widget | None = None) -> dict[str, Any]:
        widget = widget or self.field.widget
        if isinstance(widget, forms.CheckboxInput | forms.RadioSelect):
            css = "form-check-input"
        else:
            css = "form-select" if isinstance(widget, forms.Select) else "form-control"
        classes = [css, widget.attrs.get("class"), "is-invalid" if self.errors else ""]
        return {**super().build_widget_attrs(attrs, widget), "class": " ".join(filter(None, classes))}


class Form(forms.Form):
    """A field named `a__b` stands for the document's `a.b`."""

    template_name = "core/forms/form.html"
    bound_field_class = StyledField
    # The browser would block the form over a required field that is hidden.
    use_required_attribute = False

    # A fault's path -> the field that shows it, where the two are named differently.
    fault_fields: ClassVar[dict[str, str]] = {}
    # A field -> the condition under which it is shown, such as `type=python,script`.
    show_when: ClassVar[dict[str, str]] = {}

    edit: Edit | None = None
    # Off for a request that only tries out what was typed.
    is_saving = True

    @classmethod
    def of(
        cls,
        request: HttpRequest,
        initial: Mapping[str, Any] | None = None,
        *,
        editing: Model | None = None,
        **options: Any,
    ) -> Self:
        """`editing` is the saved thing whose values `initial` has. A save from an old view of it is then a conflict."""
        if request.method == "POST":
            options |= {"data": request.POST, "files": request.FILES}
        form = cls(initial=dict(_flattened(initial or {})), **options)
        form.edit = Edit(form, editing) if editing else None
        return form

    @property
    def inner_forms(self) -> Iterable[forms.Form]:
        """Those that are shown and saved as parts of this one."""
        return ()

    def full_clean(self) -> None:
        super().full_clean()
        if self.edit and self.edit.is_conflict:
            self.add_error(None, forms.ValidationError("This has changed since you opened it.", "conflict"))
            for field in self.edit.taken_over:
                cast(StyledField, field).shows_saved = True

    @property
    def nested_data(self) -> dict[str, Any]:
        document: dict[str, Any] = {}
        for name, value in self.cleaned_data.items():
            *parents, key = name.split("__")
            part = document
            for parent in parents:
                part = part.setdefault(parent, {})
            part[key] = value
        return document

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Show what the action refuses as this form's errors."""
        try:
            yield
        except Refusal as refusal:
            if isinstance(refusal, Forbidden | NotFound) and not any(fault.field for fault in refusal.faults):
                raise
            for fault in refusal.faults:
                self.add_fault(fault)

    def add_fault(self, fault: Fault) -> None:
        path = fault.field.split(".") if fault.field else []
        for length in range(len(path), 0, -1):
            name = self.fault_fields.get(".".join(path[:length]), "__".join(path[:length]))
            if name in self.fields and not self[name].is_hidden:
                return self.add_error(name, str(fault))
        return self.add_error(None, f"`{fault.field}`: {fault}" if fault.field else str(fault))


def _flattened(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        yield f"{prefix}{key}", value
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}__")


class SearchSelect(forms.Select):
    template_name = "core/parts/search_select.html"

    def __init__(self, attrs: dict[str, Any] | None = None, **options: Any) -> None:
        super().__init__({"data-search": "", **(attrs or {})}, **options)


class SearchSelectMultiple(SearchSelect, forms.SelectMultiple):
    pass


class CodeEditor(forms.Textarea):
    def __init__(self, mode: str = "text", rows: int = 16, attrs: dict[str, Any] | None = None) -> None:
        # On Back, a browser would refill the hidden field, but not the editor that stands for it.
        own = {"data-code": mode, "rows": rows, "spellcheck": "false", "autocomplete": "off"}
        super().__init__(own | (attrs or {}))


class TextField(forms.CharField):
    """Text of several lines. Browsers send line ends as CR LF, which would make every save a change."""

    def __init__(self, rows: int = 2, **options: Any) -> None:
        super().__init__(**{"widget": forms.Textarea({"rows": rows}), **options})

    def to_python(self, value: Any) -> Any:
        return super().to_python(value and value.replace("\r\n", "\n"))


class CodeField(TextField):
    def __init__(self, mode: str = "text", rows: int = 16, **options: Any) -> None:
        super().__init__(**{"widget": CodeEditor(mode, rows), "strip": False, **options})


class PairsField(TextField):
    """A mapping, typed as one `key=value` a line."""

    def __init__(self, rows: int = 3, **options: Any) -> None:
        attrs = {"rows": rows, "class": "font-monospace", "placeholder": "key=value", "spellcheck": "false"}
        super().__init__(**{"widget": forms.Textarea(attrs), **options})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, Mapping) else value

    def clean(self, value: Any) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for line in filter(str.strip, super().clean(value).split("\n")):
            key, equals, item = map(str.strip, line.partition("="))
            if not (key and equals):
                raise forms.ValidationError(f"Write `{line[:80]}` as `key=value`.")
            if key in pairs:
                raise forms.ValidationError(f"`{key[:80]}` is given twice.")
            pairs[key] = item
        return pairs


class UtcTimeField(forms.DateTimeField):
    """Whatever the user's zone, so that a saved form means the same to everyone. Its label has to say UTC."""

    def __init__(self, **options: Any) -> None:
        super().__init__(widget=forms.DateTimeInput({"type": "datetime-local", "step": 1}), **options)

    def prepare_value(self, value: Any) -> Any:
        with timezone.override(UTC):
            return super().prepare_value(value)

    def to_python(self, value: Any) -> Any:
        with timezone.override(UTC):
            return super().to_python(value)


class PasswordField(forms.CharField):
    def __init__(self, autocomplete: str = "new-password", **options: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": autocomplete, "hx-preserve": True})
        super().__init__(widget=widget, strip=False, **options)


class SecretField(TextField):
    """Never sent back to the browser. When HTMX shows the form again, the browser keeps what was typed."""

    def __init__(self, rows: int = 2, **options: Any) -> None:
        attrs = {"rows": rows, "class": "font-monospace", "autocomplete": "off", "spellcheck": "false"}
        widget = forms.Textarea({**attrs, "hx-preserve": True})
        super().__init__(**{"widget": widget, "strip": False, "required": False, **options})

    def prepare_value(self, value: Any) -> str:
        return ""

    def to_python(self, value: Any) -> Any:
        # The line end after a pasted password is an accident; that after a key file is part of it.
        text = super().to_python(value)
        return text if "\n" in text.rstrip("\n") else text.rstrip("\n")

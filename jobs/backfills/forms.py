from django import forms

from jobs.backfills.plans import BackfillDocument
from jobsite.core.web.forms import Form

_DAY = forms.DateInput({"type": "date"}, "%Y-%m-%d")


class BackfillForm(Form):
    start = forms.DateField(label="First day", widget=_DAY)
    end = forms.DateField(label="Last day", widget=_DAY)
    parallel = forms.IntegerField(
        label="Runs at once",
        initial=BackfillDocument.model_fields["parallel"].default,
        widget=forms.NumberInput({"min": 1}),
        help_text="Scheduled runs, and those started by hand, go first.",
    )
    downstream = forms.BooleanField(label="Also run what is downstream", required=False)

    def document(self) -> BackfillDocument:
        return BackfillDocument.checked(self.cleaned_data)

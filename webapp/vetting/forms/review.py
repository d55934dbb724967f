from django import forms

from benchmark.catalog import KNOWN_ISSUES
from webapp.core.edit_forms import EditForm
from webapp.vetting.criteria import CHECKLIST
from webapp.vetting.forms.fields import Paragraphs


class ApprovalForm(forms.Form):
    round = forms.IntegerField(widget=forms.HiddenInput)
    confirmed = forms.MultipleChoiceField(
        label="I have confirmed that",
        choices=list(CHECKLIST.items()),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    note = Paragraphs(required=False)


class OverrideForm(forms.Form):
    check = forms.CharField(max_length=60, widget=forms.HiddenInput)
    checked_at = forms.CharField(max_length=60, widget=forms.HiddenInput)
    reason = Paragraphs(label="Reason to accept it all the same")


class KnownIssueForm(EditForm):
    kind = forms.ChoiceField(
        label="Known issue",
        required=False,
        choices=[("", "None"), *((kind, f"{kind}: {text}") for kind, text in KNOWN_ISSUES.items())],
    )
    note = forms.CharField(
        max_length=500, required=False, help_text="Shown with it, wherever the competition is."
    )

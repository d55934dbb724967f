"""Choosing competitions in a form."""

from typing import Any

from django import forms
from django.template.defaultfilters import filesizeformat

from graders.limits import MAX_SUBMISSION_BYTES
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import open_versions


def label_of(version: CompetitionVersion) -> str:
    number = f", version {version.number}" * (version.number > 1)
    return version.competition.title + number + version.known_issue_suffix


class CompetitionFileForm(forms.Form):
    """A submission, and the open competition that it is for."""

    competition = forms.ChoiceField()
    file = forms.FileField(
        label="Submission file",
        help_text=f"A CSV, plain, gzipped or zipped, up to {filesizeformat(MAX_SUBMISSION_BYTES)}.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._versions = {version.key: version for version in open_versions()}
        choices = [(key, label_of(version)) for key, version in self._versions.items()]
        self.fields["competition"] = forms.ChoiceField(
            choices=[("", "Choose one"), *choices],
            help_text="Only competitions whose data is installed are listed.",
        )

    def clean_competition(self) -> CompetitionVersion:
        return self._versions[self.cleaned_data["competition"]]

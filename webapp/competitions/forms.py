"""Choosing a competition, from the open ones or by its address on Kaggle."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.template.defaultfilters import filesizeformat

from benchmark import kaggle
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import open_versions


def version_label(version: CompetitionVersion) -> str:
    number = f", version {version.number}" * (version.number > 1)
    return (
        version.competition.title
        + number
        + ", corrected" * version.is_corrected
        + version.known_issue_suffix
    )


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
        choices = [(key, version_label(version)) for key, version in self._versions.items()]
        self.fields["competition"] = forms.ChoiceField(
            choices=[("", "Choose one"), *choices],
            help_text="Only competitions whose data is installed are listed.",
        )

    def clean_competition(self) -> CompetitionVersion:
        return self._versions[self.cleaned_data["competition"]]


def parse_kaggle_slug(address: str) -> str:
    try:
        return kaggle.parse_slug(address)
    except kaggle.KaggleError as error:
        raise ValidationError({"address": str(error)}) from None


def parse_fetchable_slug(address: str) -> str:
    """Like `parse_kaggle_slug`, but also refuses if this site cannot fetch from Kaggle."""
    if obstacle := kaggle.why_unavailable():
        raise ValidationError(obstacle)
    return parse_kaggle_slug(address)

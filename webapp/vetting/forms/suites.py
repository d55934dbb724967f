from typing import Any

from django import forms
from django.db.models import BooleanField, ExpressionWrapper, Q

from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import listed_versions
from webapp.vetting.forms.fields import Paragraphs


class VersionsField(forms.ModelMultipleChoiceField[CompetitionVersion]):
    def label_from_instance(self, version: CompetitionVersion) -> str:
        notes = [
            f"version {version.number}" * (version.number > 1),
            f"known issue: {version.known_issue}" * bool(version.known_issue),
            "data not installed" * (not version.is_installed),
        ]
        said = "; ".join(filter(None, notes))
        return version.competition.title + (f" ({said})" if said else "")


class SuiteForm(forms.Form):
    id = forms.RegexField(
        r"^[a-z0-9][a-z0-9-]*\Z",
        max_length=100,
        strip=True,
        help_text="For addresses and the API.",
        error_messages={"invalid": "Use lower-case letters, digits and hyphens."},
    )
    title = forms.CharField(max_length=200)
    description = Paragraphs(required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        current = listed_versions().filter(retired_at=None)
        installed_first = ExpressionWrapper(Q(data__isnull=True), BooleanField())
        self.fields["versions"] = VersionsField(
            current.order_by(installed_first, "competition__title", "number"),
            label="Competitions",
            widget=forms.CheckboxSelectMultiple,
            help_text="One version of each. The list cannot be changed afterwards.",
        )

    def clean_versions(self) -> list[CompetitionVersion]:
        return list(self.cleaned_data["versions"])

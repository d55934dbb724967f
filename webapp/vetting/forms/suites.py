from typing import Any

from django import forms

from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import listed_versions
from webapp.vetting.forms.fields import Paragraphs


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
    versions = forms.ModelMultipleChoiceField(
        listed_versions().filter(retired_at=None).order_by("competition__title", "number"),
        error_messages={"required": "Choose at least one competition."},
    )

    def clean_versions(self) -> list[CompetitionVersion]:
        return list(self.cleaned_data["versions"])

    def groups(self) -> list[tuple[str, list[tuple[CompetitionVersion, bool]]]]:
        """Every version that can be chosen, and whether it is."""
        ticked = set(map(str, self["versions"].value() or []))
        field: Any = self.fields["versions"]
        listed = [(version, str(version.pk) in ticked) for version in field.queryset]
        return [
            (title, [each for each in listed if each[0].is_installed == is_installed])
            for title, is_installed in (("Open for entries", True), ("Data not installed", False))
        ]

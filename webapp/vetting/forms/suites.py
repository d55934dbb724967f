from typing import Any

from django import forms

from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import listed_versions
from webapp.vetting.forms.fields import Paragraphs, as_choices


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
        current = listed_versions().filter(retired_at=None).order_by("competition__title", "number")
        self._versions = {str(version.pk): version for version in current}
        self.fields["versions"] = forms.MultipleChoiceField(
            choices=as_choices(list(self._versions)),
            error_messages={
                "required": "Choose at least one competition.",
                "invalid_choice": "One of the chosen versions is retired, or does not exist.",
            },
        )

    def clean_versions(self) -> list[CompetitionVersion]:
        return [self._versions[pk] for pk in self.cleaned_data["versions"]]

    def groups(self) -> list[tuple[str, list[tuple[CompetitionVersion, bool]]]]:
        """Every version that can be chosen, and whether it is."""
        ticked = set(map(str, self["versions"].value() or []))
        listed = [(version, pk in ticked) for pk, version in self._versions.items()]
        return [
            (title, [each for each in listed if each[0].is_installed == is_installed])
            for title, is_installed in (("Open for entries", True), ("Data not installed", False))
        ]

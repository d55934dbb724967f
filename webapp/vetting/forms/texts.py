"""A draft's facts and descriptions."""

from typing import Any

from django import forms

from webapp.competitions.models import Competition, Complexity
from webapp.core.edit_forms import EditForm
from webapp.entries.models.agent import web_address
from webapp.vetting.drafts import EDITABLE_FACTS
from webapp.vetting.forms.fields import Paragraphs
from webapp.vetting.models import Draft

MAX_DESCRIPTION_CHARACTERS = 200_000


class FactsForm(EditForm):
    competition_id = forms.RegexField(
        r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        label="Id",
        max_length=100,
        strip=True,
        help_text="For addresses and the API. Use Kaggle's slug if there is one.",
        error_messages={"invalid": "Use letters, digits, hyphens and underscores."},
    )
    changes = Paragraphs(
        label="What changes in this version", required=False, help_text="Visitors will read this."
    )
    mended_issue = forms.ChoiceField(label="The known issue", required=False)
    title = forms.CharField(max_length=200)
    category = forms.CharField(
        max_length=60,
        required=False,
        widget=forms.TextInput(attrs={"list": "categories", "autocomplete": "off"}),
    )
    complexity = forms.ChoiceField(
        choices=[("", "Not judged yet"), *Complexity.choices],
        required=False,
        help_text="The time that an experienced engineer needs for a sensible solution, without "
        "training: low is under 2 hours, and high is over 10.",
    )
    licence = forms.CharField(max_length=200, required=False, help_text="That of the data.")
    source_url = forms.URLField(
        label="Link to its source",
        max_length=200,
        required=False,
        assume_scheme="https",
        validators=[web_address],
    )
    is_downloadable = forms.BooleanField(
        label="The licence lets visitors download the public files", required=False
    )

    def __init__(self, *args: Any, draft: Draft | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        base = draft.based_on if draft else None
        for name in ["competition_id", "complexity"] if base else ["changes"]:
            del self.fields[name]
        if base and (issue := base.competition.known_issue):
            choices = [("", "This version has it too"), (issue, f"It is free of “{issue}”")]
            self.fields["mended_issue"].choices = choices  # type: ignore[attr-defined]
        else:
            del self.fields["mended_issue"]
        if draft:
            self.show_row(draft)


class PublishedFactsForm(FactsForm):
    def __init__(self, *args: Any, competition: Competition, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields = {name: self.fields[name] for name in ("seen", *EDITABLE_FACTS)}
        self.show_row(competition)


class DescriptionForm(EditForm):
    description = Paragraphs(
        max_length=MAX_DESCRIPTION_CHARACTERS,
        rows=18,
        code=True,
        help_text="In Markdown. Agents get it as description.md, and it must be enough to solve "
        "the task: the goal, the metric, the files and the submission's format.",
    )
    obfuscated_description = Paragraphs(
        max_length=MAX_DESCRIPTION_CHARACTERS,
        rows=18,
        code=True,
        required=False,
        help_text="The same task, without the names that would let a model recall solutions.",
    )

    def __init__(self, *args: Any, draft: Draft, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.show_row(draft)

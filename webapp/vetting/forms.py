"""The forms outside the draft wizard, and the fields that the wizard shares."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import Count, F, Q, QuerySet
from django.template.defaultfilters import filesizeformat

from benchmark import catalog, kaggle
from benchmark.catalog import KNOWN_ISSUES
from graders.units import describe_bytes
from webapp.competitions.models import Competition, CompetitionVersion, Complexity
from webapp.competitions.selectors import versions_for_listing
from webapp.core import forms as core
from webapp.core.forms import EditForm
from webapp.entries.models.agent import validate_web_url
from webapp.vetting.drafts import EDITABLE_FACTS
from webapp.vetting.models import Candidate, CandidateState, Draft

MAX_REASON_CHARACTERS = 2000


class TextareaField(core.MultilineField):
    def __init__(
        self,
        *,
        max_length: int = MAX_REASON_CHARACTERS,
        rows: int = 2,
        code: bool = False,
        **kwargs: Any,
    ) -> None:
        attrs = {"rows": rows} | ({"class": "code", "spellcheck": "false"} if code else {})
        super().__init__(max_length=max_length, widget=forms.Textarea(attrs), **kwargs)


class KaggleAddressField(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(label="Competition on Kaggle", max_length=300, **kwargs)
        self.help_text = "Its address, or the slug in that address."


class ReasonForm(forms.Form):
    reason = TextareaField()


def as_choices(names: list[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


class MetaKaggleForm(forms.Form):
    file = forms.FileField(
        label="Competitions.csv",
        help_text=f"From the Meta Kaggle data set, plain or zipped, up to "
        f"{filesizeformat(kaggle.MAX_COMPETITIONS_BYTES)}. Unfinished and community "
        "competitions are left out. A newer file keeps your decisions.",
    )


class ProposalForm(forms.Form):
    address = KaggleAddressField()
    title = forms.CharField(max_length=200, required=False)
    argument = TextareaField(label="Why it would make a good task", rows=4)


class RejectionForm(forms.Form):
    candidates = forms.ModelMultipleChoiceField(
        Candidate.objects.only("pk"), error_messages={"required": "Tick the ones to reject."}
    )
    reason = forms.CharField(
        max_length=MAX_REASON_CHARACTERS, error_messages={"required": "Give a reason."}
    )


class CandidateFilter(forms.Form):
    q = forms.CharField(label="Words", max_length=200, required=False)
    state = forms.ChoiceField(choices=[*CandidateState.choices, ("any", "Any")], required=False)
    segment = forms.ChoiceField()
    teams = forms.IntegerField(
        label="Teams, at least", min_value=0, max_value=10**6, required=False
    )
    since = forms.IntegerField(
        label="Ended in or after", min_value=1900, max_value=2999, required=False
    )
    proposed = forms.BooleanField(label="Proposed by users", required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        segments = Candidate.objects.exclude(segment="").values_list("segment", flat=True)
        choices = [("", "Any"), *as_choices(list(segments.order_by("segment").distinct()))]
        self.fields["segment"] = forms.ChoiceField(label="Kind", choices=choices, required=False)

    def candidates(self) -> QuerySet[Candidate]:
        """Proposed candidates come first, then the newest. Invalid filters are ignored."""
        self.is_valid()
        filters = self.cleaned_data
        state = filters.get("state") or CandidateState.OPEN
        conditions = {
            "state": None if state == "any" else state,
            "segment": filters.get("segment"),
            "teams__gte": filters.get("teams"),
            "deadline__year__gte": filters.get("since"),
            "backers__gt": 0 if filters.get("proposed") else None,
        }
        matches = Candidate.objects.defer("description").alias(backers=Count("proposals"))
        matches = matches.filter(**{key: v for key, v in conditions.items() if v not in (None, "")})
        for word in filters.get("q", "").split()[:10]:
            texts = ("slug", "title", "subtitle", "metric")
            matches = matches.filter(
                Q(*((f"{name}__icontains", word) for name in texts), _connector=Q.OR)
            )
        return matches.order_by("-backers", F("deadline").desc(nulls_last=True), "pk")


class FactsForm(EditForm):
    needed_for_review: tuple[str, ...] = ("category", "complexity", "licence", "changes")

    competition_id = forms.RegexField(
        r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        label="Id",
        max_length=100,
        strip=True,
        help_text="For addresses and the API. Use Kaggle's slug if there is one.",
        error_messages={"invalid": "Use letters, digits, hyphens and underscores."},
    )
    changes = TextareaField(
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
        validators=[validate_web_url],
    )
    is_downloadable = forms.BooleanField(
        label="The licence lets visitors download the public files", required=False
    )

    def __init__(self, *args: Any, draft: Draft | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.needed_for_review:
            self.fields[name].need = "needed for review"  # type: ignore[attr-defined]
        base = draft.based_on if draft else None
        for name in ["competition_id", "complexity"] if base else ["changes"]:
            del self.fields[name]
        if base and (issue := base.competition.known_issue):
            choices = [("", "This version has it too"), (issue, f"It is free of “{issue}”")]
            self.fields["mended_issue"].choices = choices  # type: ignore[attr-defined]
        else:
            del self.fields["mended_issue"]
        if draft:
            self.set_current_from(draft)


class PublishedFactsForm(FactsForm):
    needed_for_review = ()

    def __init__(self, *args: Any, competition: Competition, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields = {name: self.fields[name] for name in ("seen", *EDITABLE_FACTS)}
        self.set_current_from(competition)


class KnownIssueForm(EditForm):
    kind = forms.ChoiceField(
        label="Known issue",
        required=False,
        choices=[("", "None"), *((kind, f"{kind}: {text}") for kind, text in KNOWN_ISSUES.items())],
    )
    note = forms.CharField(
        max_length=500, required=False, help_text="Shown with it, wherever the competition is."
    )


def _preparation_choices() -> list[tuple[str, list[tuple[str, str]]]]:
    def with_size(title: str, ids: Iterable[str]) -> str:
        size_gb = sum(catalog.competitions()[id_].size_gb or 0 for id_ in ids)
        return f"{title} (about {describe_bytes(round(size_gb * 1e9))})" if size_gb else title

    suites = [(id_, with_size(each.title, each.versions)) for id_, each in catalog.suites().items()]
    competitions = [(id_, with_size(id_, [id_])) for id_ in catalog.competitions()]
    return [("Suites", suites), ("Competitions", competitions)]


class PreparationForm(forms.Form):
    name = forms.ChoiceField(
        label="Suite or competition", choices=_preparation_choices, initial="mlebench-lite"
    )
    corrected = forms.BooleanField(
        label="Make the corrected version of those that have one", required=False
    )


class SuiteForm(forms.Form):
    id = forms.RegexField(
        r"^[a-z0-9][a-z0-9-]*\Z",
        max_length=100,
        strip=True,
        help_text="For addresses and the API.",
        error_messages={"invalid": "Use lower-case letters, digits and hyphens."},
    )
    title = forms.CharField(max_length=200)
    description = TextareaField(required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        current = (
            versions_for_listing().filter(retired_at=None).order_by("competition__title", "number")
        )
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
        """The versions that can be chosen, in titled groups, each with whether it is selected."""
        selected = set(map(str, self["versions"].value() or []))
        rows = [(version, pk in selected) for pk, version in self._versions.items()]
        return [
            (title, [each for each in rows if each[0].is_installed == is_installed])
            for title, is_installed in (("Open for entries", True), ("Data not installed", False))
        ]

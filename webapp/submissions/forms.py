"""The forms that make or change an entry."""

from typing import Any

from django import forms
from django.template.defaultfilters import filesizeformat

from benchmark import unpacking
from webapp.accounts.fields import team_field
from webapp.accounts.models import User
from webapp.competitions.forms import CompetitionFileForm, version_label
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.competitions.selectors import open_versions, versions_for_listing
from webapp.core.forms import EditForm, MultilineField, MultipleFileField
from webapp.entries.models import DISCLOSURE_FIELDS, SHARING_FIELDS, Agent, Entry, Track
from webapp.entries.models.track import MAX_TIME_LIMIT_S, Availability
from webapp.entries.tracks import get_default_track
from webapp.submissions.launching import (
    MAX_BUDGET_TOKENS,
    MAX_BUDGET_USD,
    MAX_PAID_RETRIES,
    MAX_SEEDS,
)
from webapp.workers.queue import QueueState


class NewEntryForm(forms.Form):
    """A form that ends with the fields for whose the entry is, and whether it is private."""

    def __init__(self, *args: Any, user: User | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if user and user.team_ids:
            self.fields["team"] = team_field(user)
        self.fields["private"] = forms.BooleanField(
            label="Keep it private until I publish it",
            required=False,
            help_text="Reviewers can still see it, and your public entries say that it exists.",
        )


class SubmissionForm(NewEntryForm, CompetitionFileForm):
    name = forms.CharField(
        label="Entry name",
        max_length=100,
        widget=forms.TextInput(attrs={"list": "entry-names", "autocomplete": "off"}),
        help_text="Uploads under one name make one entry. Each further upload to a competition "
        "is a further seed, never a replacement. One that is refused for its format is free.",
    )
    field_order = ["competition", "name", "file"]


class ArchiveForm(NewEntryForm):
    name = forms.CharField(label="Entry name", max_length=100)
    file = forms.FileField(
        label="Archive",
        help_text=f"A zip, tar or tar.gz, up to {filesizeformat(unpacking.MAX_ARCHIVE_BYTES)}.",
    )


class ReportsForm(forms.Form):
    name = forms.CharField(label="Entry name", max_length=100)
    reports = MultipleFileField(
        label="Grading reports",
        help_text="Up to 100 JSON files of 16 MB each. In the order of their names, a "
        "competition's first result is seed 1, its second seed 2, and so on.",
    )


class DisclosuresForm(EditForm, forms.ModelForm[Entry]):
    class Meta:
        model = Entry
        fields = [*DISCLOSURE_FIELDS, *SHARING_FIELDS]
        field_classes = dict.fromkeys(DISCLOSURE_FIELDS, MultilineField)
        widgets = {name: forms.Textarea({"rows": 2}) for name in DISCLOSURE_FIELDS}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.set_current_from(self.instance)


def _track_field(architecture: str) -> "forms.ModelChoiceField[Track]":
    """The listed tracks, with those that no worker can serve set apart at the end."""
    field = forms.ModelChoiceField(
        Track.objects.exclude(availability=Availability.CLOSED), initial=get_default_track().pk
    )
    served: list[tuple[str, str]] = []
    unserved: list[tuple[str, str]] = []
    queue, listed = QueueState(), Track.objects.filter(availability=Availability.LISTED)
    for track in listed.order_by("-is_default", "pk"):
        group = unserved if queue.why_unserved(track, architecture) else served
        group.append((track.pk, f"{track.title} ({track.pk})"))
    groups = {"Can run here": served, "No worker can serve these now": unserved}
    field.choices = [(title, choices) for title, choices in groups.items() if choices]
    return field


class LaunchForm(NewEntryForm):
    name = forms.CharField(label="Entry name", max_length=100)
    suite = forms.ModelChoiceField(Suite.objects.all())
    competitions = forms.MultipleChoiceField()
    seeds = forms.IntegerField(
        min_value=1,
        max_value=MAX_SEEDS,
        initial=3,
        help_text="Runs per competition, which all count. Under 3, the entry is provisional.",
    )
    track = forms.ModelChoiceField(Track.objects.all())
    time_limit_s = forms.IntegerField(
        label="Time limit in seconds",
        required=False,
        min_value=1,
        max_value=MAX_TIME_LIMIT_S,
        help_text="Operators only: replaces the track's limit, and shows on the entry.",
    )

    budget_usd = forms.FloatField(
        label="Model budget in US dollars",
        required=False,
        min_value=0,
        max_value=MAX_BUDGET_USD,
        help_text="For each run. Once it is spent, calls are refused. Empty is no limit.",
    )
    budget_tokens = forms.IntegerField(
        label="Model budget in tokens",
        required=False,
        min_value=0,
        max_value=MAX_BUDGET_TOKENS,
        help_text="Likewise, for input and output together.",
    )
    paid_retries = forms.IntegerField(
        label="Retries that I will pay for",
        required=False,
        min_value=0,
        max_value=MAX_PAID_RETRIES,
        help_text="If we lose an attempt that has spent some of its budget, the run can begin "
        "again only with a new one. Each retry lets a run spend its budget once more.",
    )
    obfuscated = forms.BooleanField(
        label="Obfuscated descriptions",
        required=False,
        help_text="The agent gets texts that do not say where a task comes from.",
    )

    def __init__(self, *args: Any, user: User, agent: Agent | None = None, **kwargs: Any) -> None:
        super().__init__(*args, user=user, **kwargs)
        if agent and agent.team_id in user.team_ids:  # it runs for that team
            del self.fields["team"]
        self.fields["track"] = _track_field(agent.architecture if agent else "")
        self._versions = {version.key: version for version in open_versions()}
        closed = versions_for_listing().exclude(
            pk__in=[each.pk for each in self._versions.values()]
        )
        self.fields["suite"] = forms.ModelChoiceField(
            Suite.objects.exclude(versions__in=closed),
            required=False,
            empty_label="None: the competitions ticked below",
            help_text="Only suites whose competitions are all open are listed.",
        )
        self.fields["competitions"] = forms.MultipleChoiceField(
            choices=[(key, version_label(version)) for key, version in self._versions.items()],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
        if not user.is_staff:
            del self.fields["time_limit_s"]

    def clean(self) -> None:
        if self.cleaned_data.get("suite") and self.cleaned_data.get("competitions"):
            self.add_error("competitions", "Untick these, or choose no suite above.")

    def clean_competitions(self) -> list[CompetitionVersion]:
        return [self._versions[key] for key in self.cleaned_data["competitions"]]

    def clean_paid_retries(self) -> int:
        return self.cleaned_data["paid_retries"] or 0

    def clean_seeds(self) -> range:
        return range(1, self.cleaned_data["seeds"] + 1)

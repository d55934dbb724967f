from typing import Any

from django import forms
from django.db.models import Count, F, Q, QuerySet
from django.template.defaultfilters import filesizeformat

from benchmark import kaggle
from webapp.vetting.forms.fields import MAX_REASON_CHARACTERS, KaggleAddress, Paragraphs, as_choices
from webapp.vetting.models import Candidate, CandidateState


class MetaKaggleForm(forms.Form):
    file = forms.FileField(
        label="Competitions.csv",
        help_text=f"From the Meta Kaggle data set, plain or zipped, up to "
        f"{filesizeformat(kaggle.MAX_COMPETITIONS_BYTES)}. Unfinished and community "
        "competitions are left out. A newer file keeps your decisions.",
    )


class ProposalForm(forms.Form):
    address = KaggleAddress()
    title = forms.CharField(max_length=200, required=False)
    argument = Paragraphs(label="Why it would make a good task", rows=4)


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
        """Proposed ones first, then the newest. A value that is not valid filters nothing."""
        self.is_valid()
        asked = self.cleaned_data
        state = asked.get("state") or CandidateState.OPEN
        conditions = {
            "state": None if state == "any" else state,
            "segment": asked.get("segment"),
            "teams__gte": asked.get("teams"),
            "deadline__year__gte": asked.get("since"),
            "backers__gt": 0 if asked.get("proposed") else None,
        }
        found = Candidate.objects.defer("description").alias(backers=Count("proposals"))
        found = found.filter(**{key: v for key, v in conditions.items() if v not in (None, "")})
        for word in asked.get("q", "").split()[:10]:
            texts = ("slug", "title", "subtitle", "metric")
            found = found.filter(
                Q(*((f"{name}__icontains", word) for name in texts), _connector=Q.OR)
            )
        return found.order_by("-backers", F("deadline").desc(nulls_last=True), "pk")

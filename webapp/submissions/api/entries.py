"""Entries: listing, launching, estimating, changing and cancelling them. Also tracks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts.services import current_user
from webapp.api.idempotency import idempotent
from webapp.boards.selectors import count_other_entries, listed_other_entries
from webapp.competitions.models import Suite
from webapp.competitions.selectors import find_version
from webapp.core.api import JSONParser, validate_input
from webapp.entries.models import (
    DISCLOSURE_FIELDS,
    SHARING_FIELDS,
    Agent,
    Entry,
    Run,
    RunState,
    Track,
)
from webapp.entries.models.entry import AMENDED_HINT
from webapp.entries.models.track import MAX_TIME_LIMIT_S, OPEN_NETWORK_HINT
from webapp.entries.selectors import count_amendments, visible_agents, visible_entries
from webapp.quotas.hours import get_charge
from webapp.quotas.models import Unit
from webapp.submissions import launching, lifecycle, sharing
from webapp.submissions.api.filters import EntryListFilter, TrackFilter
from webapp.submissions.api.uploads import NewEntrySerializer
from webapp.workers.queue import QueueState

MAX_COMPETITIONS = 500
UNSERVED_HELP = "Why no worker can serve the track, so that runs would wait. Empty if one can."


@extend_schema_field(
    {"oneOf": [{"type": "integer"}, {"type": "array", "items": {"type": "integer"}}]}
)
class SeedsField(serializers.Field[Sequence[int], Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Sequence[int]:
        if isinstance(data, list):
            seed = serializers.IntegerField(min_value=0, max_value=launching.MAX_SEED)
            return [seed.run_validation(each) for each in data]
        count = serializers.IntegerField(min_value=1, max_value=launching.MAX_SEEDS)
        return range(1, count.run_validation(data) + 1)


class EntryChangesSerializer(serializers.ModelSerializer[Entry]):
    class Meta:
        model = Entry
        fields = [*DISCLOSURE_FIELDS, *SHARING_FIELDS]


class TargetsSerializer(serializers.Serializer[Any]):
    suite = serializers.SlugField(required=False, allow_null=True, max_length=100)
    competitions = serializers.ListField(
        child=serializers.RegexField(r"^[-a-zA-Z0-9_]{1,100}(@[0-9]{1,4})?$"),
        default=list,
        max_length=MAX_COMPETITIONS,
        help_text="Ids, each with an optional version: `id@2`.",
    )

    def validate_suite(self, pk: str | None) -> Any:
        return pk and _get_or_refuse(Suite, pk)

    def validate_competitions(self, ids: list[str]) -> list[Any]:
        try:
            return [find_version(*key.split("@")) for key in ids]
        except Http404 as error:
            raise serializers.ValidationError(str(error)) from None


class LaunchSerializer(NewEntrySerializer, TargetsSerializer):
    agent = serializers.IntegerField()
    name = serializers.CharField(required=False, max_length=100, help_text="Default: the agent's.")
    seeds = SeedsField(default=(1, 2, 3), help_text="A count n, for 1 to n; or the seeds.")
    track = serializers.SlugField(required=False, allow_null=True, max_length=60)
    time_limit_s = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=1,
        max_value=MAX_TIME_LIMIT_S,
        help_text="Shorter than the track's. Only operators may give a longer one.",
    )
    obfuscated = serializers.BooleanField(default=False)
    budget_usd = serializers.FloatField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=launching.MAX_BUDGET_USD,
        help_text="For each run's model calls.",
    )
    budget_tokens = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=launching.MAX_BUDGET_TOKENS,
        help_text="For each run, input and output together.",
    )
    paid_retries = serializers.IntegerField(
        default=0,
        min_value=0,
        max_value=launching.MAX_PAID_RETRIES,
        help_text="How many more budgets a run may spend, if we lose attempts that had spent some.",
    )

    def get_fields(self) -> dict[str, Any]:
        changeable = EntryChangesSerializer().get_fields()
        return {**super().get_fields(), **{name: changeable[name] for name in DISCLOSURE_FIELDS}}

    def validate_agent(self, pk: int) -> Agent:
        agent = visible_agents(self.context["request"].user).filter(pk=pk).first()
        if agent is None:
            raise serializers.ValidationError(f"You have no agent {pk}.")
        return agent

    def validate_track(self, pk: str | None) -> Any:
        return pk and _get_or_refuse(Track, pk)


def to_launch(request: Request, data: dict[str, Any]) -> launching.Launch:
    versions = data.pop("competitions")
    disclosures = {name: data.pop(name, "") for name in DISCLOSURE_FIELDS}
    return launching.Launch(
        owner=current_user(request), versions=versions, disclosures=disclosures, **data
    )


def _get_or_refuse(model: type[Suite | Track], pk: str) -> Any:
    found = model.objects.filter(pk=pk).first()
    if found is None:
        raise serializers.ValidationError(f"There is no {model._meta.verbose_name} {pk}.")
    return found


class EstimateSerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField()
    time_limit_s = serializers.IntegerField()
    unit = serializers.ChoiceField(Unit.choices, source="cost.unit")
    hours = serializers.FloatField(
        source="cost.hours", help_text="At most: time that is not used is refunded."
    )
    team = serializers.IntegerField(source="team.pk", allow_null=True, help_text="Who would pay.")
    hours_left = serializers.FloatField(
        source="left.hours", allow_null=True, help_text="Null if you need no granted hours."
    )
    payer = serializers.CharField(
        source="payer.username", allow_null=True, help_text="Whose keys would pay for model calls."
    )
    is_short = serializers.BooleanField(help_text="Whether it would be refused for its cost.")
    track = serializers.CharField(source="track.pk")
    unserved = serializers.CharField(help_text=UNSERVED_HELP)
    budget_usd = serializers.FloatField(
        allow_null=True, help_text="The model budgets of all the runs together. Null without any."
    )


class RunCountsSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        return {state: serializers.IntegerField() for state in RunState.values}


def count_states(states: Iterable[str]) -> dict[str, int]:
    counts = Counter(states)
    return {state: counts[state] for state in RunState.values}


class EntrySerializer(serializers.ModelSerializer[Entry]):
    owner = serializers.CharField(source="owner.username", allow_null=True, default=None)
    team = serializers.CharField(source="team.name", allow_null=True, default=None)
    scores_hidden = serializers.BooleanField(source="is_sealed")
    runs: "serializers.PrimaryKeyRelatedField[Run]" = serializers.PrimaryKeyRelatedField(
        many=True, read_only=True
    )
    run_counts = serializers.SerializerMethodField(help_text="Its runs, by state.")
    team_id = serializers.IntegerField(allow_null=True)
    open_network = serializers.BooleanField(source="has_open_network", help_text=OPEN_NETWORK_HINT)
    amended = serializers.BooleanField(source="is_amended", help_text=AMENDED_HINT)
    overrides = serializers.DictField(
        child=serializers.CharField(), help_text="The settings that its sweep gave its agent."
    )

    class Meta:
        model = Entry
        fields = [
            "id", "name", "owner", "provenance", "description", "agent", "suite", "track",
            "time_limit_s", "hardware", "scaffold", "model", "source_url", "cost_usd",
            "is_unpriced", "budget_usd", "budget_tokens", "is_obfuscated", "dated", "is_undated",
            "caveat", "created_at", "runs", "team", "is_private", "is_hidden", "scores_hidden",
            *DISCLOSURE_FIELDS, *SHARING_FIELDS, "run_counts", "team_id", "paid_retries",
            "instructions_source", "open_network", "amended", "sweep", "sweep_size", "overrides",
        ]  # fmt: skip

    @extend_schema_field(RunCountsSerializer)
    def get_run_counts(self, entry: Entry) -> dict[str, int]:
        return count_states(run.state for run in entry.runs.all())


class OthersSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField(help_text="By the same people, on any of its competitions.")
    unlisted = serializers.IntegerField(help_text="Those of them that are private or hidden.")
    listed = serializers.ListField(
        child=serializers.IntegerField(), help_text="The ids of the newest public ones."
    )


class ChargeSerializer(serializers.Serializer[Any]):
    unit = serializers.ChoiceField(Unit.choices, source="used.unit")
    reserved = serializers.FloatField(source="reserved.hours")
    used = serializers.FloatField(source="used.hours")
    refunded = serializers.FloatField(source="refunded.hours")


class EntryDetailSerializer(EntrySerializer):
    other_entries = serializers.SerializerMethodField()
    spent_usd = serializers.FloatField(
        allow_null=True, help_text="On model calls, in all its attempts. Null if it is unknown."
    )
    image_digest = serializers.CharField(source="agent.digest", allow_null=True)
    hours = serializers.SerializerMethodField(
        help_text="What it costs of granted hours, if any. For its team and operators."
    )

    replaced_runs = serializers.SerializerMethodField(help_text="How many reruns have replaced.")
    added_runs = serializers.SerializerMethodField(help_text="How many were added after launch.")

    class Meta(EntrySerializer.Meta):
        fields = [
            *EntrySerializer.Meta.fields,
            "replaced_runs",
            "added_runs",
            "other_entries",
            "image_digest",
            "hours",
            "spent_usd",
        ]

    def get_replaced_runs(self, entry: Entry) -> int:
        return count_amendments(entry)["replaced_runs"] if entry.is_amended else 0

    def get_added_runs(self, entry: Entry) -> int:
        return count_amendments(entry)["added_runs"] if entry.is_amended else 0

    @extend_schema_field(OthersSerializer)
    def get_other_entries(self, entry: Entry) -> dict[str, Any]:
        return {
            **count_other_entries(entry),
            "listed": [each.pk for each in listed_other_entries(entry)],
        }

    @extend_schema_field(ChargeSerializer(allow_null=True))
    def get_hours(self, entry: Entry) -> dict[str, Any] | None:
        request = self.context.get("request")
        charge = get_charge(entry) if request and entry.is_managed_by(request.user) else None
        return ChargeSerializer(charge).data if charge else None


class TrackSerializer(serializers.ModelSerializer[Track]):
    unserved = serializers.SerializerMethodField(help_text=UNSERVED_HELP)

    class Meta:
        model = Track
        fields = [
            "id", "title", "gpus", "gpu_model", "cpus", "memory_mb", "disk_mb", "shm_mb", "pids",
            "time_limit_s", "snapshot_interval_s", "network", "availability", "is_default",
            "unserved",
        ]  # fmt: skip

    @cached_property
    def queue(self) -> QueueState:
        return QueueState()

    def get_unserved(self, track: Track) -> str:
        return self.queue.why_unserved(track)


class VisibleEntries(generics.GenericAPIView[Entry]):
    parser_classes = [JSONParser]

    def get_queryset(self) -> QuerySet[Entry]:
        runs = Prefetch("runs", Run.objects.only("entry_id", "state"))
        return visible_entries(self.request.user).prefetch_related(runs)


@extend_schema_view(get=extend_schema(summary="List entries"))
class EntryList(VisibleEntries, generics.ListAPIView[Entry]):
    serializer_class = EntrySerializer
    filterset_class = EntryListFilter

    @extend_schema(
        summary="Launch an agent",
        description="A run for each competition and seed. Give `suite` or `competitions`.",
        request=LaunchSerializer,
        responses={201: EntrySerializer},
    )
    @idempotent(among=visible_entries)
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        launch = to_launch(request, validate_input(LaunchSerializer, request.data, request))
        entry = launching.launch_entry(**vars(launch))
        return Response(EntrySerializer(entry).data, status=201)


class LaunchEstimate(APIView):
    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]

    @extend_schema(
        summary="Preview the cost of a launch",
        request=LaunchSerializer,
        responses=EstimateSerializer,
    )
    def post(self, request: Request) -> Response:
        """Takes what `POST entries/` takes, and launches nothing."""
        launch = to_launch(request, validate_input(LaunchSerializer, request.data, request))
        return Response(EstimateSerializer(launching.estimate_launch(launch)).data)


@extend_schema_view(get=extend_schema(summary="Get an entry"))
class EntryDetail(VisibleEntries, generics.RetrieveAPIView[Entry]):
    serializer_class = EntryDetailSerializer

    @extend_schema(summary="Change an entry", request=EntryChangesSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Its disclosures, or what it shares. For its team."""
        entry, data = (
            self.get_object(),
            validate_input(EntryChangesSerializer, request.data, request),
        )
        sharing.update_entry(user=current_user(request), entry=entry, **data)
        return self.get(request)


class EntryPublish(VisibleEntries):
    @extend_schema(summary="Publish an entry", request=None, responses=EntryDetailSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Put a private entry on the boards, for good."""
        sharing.publish_entry(user=current_user(request), entry=self.get_object())
        return Response(EntryDetailSerializer(self.get_object(), context={"request": request}).data)


class EntryCancel(VisibleEntries):
    @extend_schema(summary="Cancel an entry's runs", request=None, responses=EntryDetailSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """All that are queued or running, if any. Each counts as no medal.

        For its team and operators.
        """
        entry = self.get_object()
        entry.require_manager(request.user)
        lifecycle.cancel_entry(entry)
        return Response(EntryDetailSerializer(self.get_object(), context={"request": request}).data)


@extend_schema(summary="List tracks")
class TrackList(generics.ListAPIView[Track]):
    serializer_class = TrackSerializer
    filterset_class = TrackFilter
    queryset = Track.objects.all()

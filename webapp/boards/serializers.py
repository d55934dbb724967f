from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from benchmark.pairing import Outlook
from webapp.boards.comparison import HAND_PICKED_HINT, MAX_COMPARED
from webapp.boards.leaderboards import (
    DEFAULT_SORT,
    FIGURES,
    MAX_VALUE_CHARACTERS,
    PADDING,
    SORTS,
    SuiteRow,
    time_limit_s,
)
from webapp.boards.models import CompetitionStanding
from webapp.core.validation import MAX_ID
from webapp.entries.models import Provenance
from webapp.entries.models.entry import AMENDED_HINT
from webapp.entries.models.track import OPEN_NETWORK_HINT

OUTLOOKS = [each.value for each in Outlook]


def _filter_text(help_text: str | None = None) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_VALUE_CHARACTERS, help_text=help_text
    )


def _open_network(source: str | None = None) -> serializers.BooleanField:
    return serializers.BooleanField(source=source, help_text=OPEN_NETWORK_HINT)


class BoardQuery(serializers.Serializer[Any]):
    provenance = serializers.ChoiceField(Provenance.choices, required=False, allow_blank=True)
    track = _filter_text()
    scaffold = _filter_text()
    model = _filter_text()
    open_source = serializers.BooleanField(required=False)
    hours = _filter_text("The time allowed for each run, such as 24.")
    hardware = _filter_text("Whole words of it, such as A100.")

    def validate_hours(self, hours: str) -> str:
        if hours and not time_limit_s(hours):
            raise serializers.ValidationError("Give a number of hours, such as 24.")
        return hours


class SuiteFilterQuery(BoardQuery):
    padded = serializers.ChoiceField(list(PADDING), required=False, allow_blank=True)


class SuiteBoardQuery(SuiteFilterQuery):
    sort = serializers.ChoiceField(SORTS, default=DEFAULT_SORT)


class CompetitionBoardQuery(BoardQuery):
    version = serializers.IntegerField(required=False, min_value=1, max_value=1000)


class PassAtKQuery(serializers.Serializer[Any]):
    suite = serializers.SlugField(
        required=False, max_length=100, help_text="Default: all of the entry's competitions."
    )


class CompareQuery(serializers.Serializer[Any]):
    entry = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        min_length=2,
        max_length=MAX_COMPARED,
        help_text="Repeat it. Each later entry is paired against the first.",
    )


class BreakdownQuery(serializers.Serializer[Any]):
    entry = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        min_length=1,
        max_length=MAX_COMPARED,
        help_text="Any entry that you may see, once it has ended. Repeat it for more.",
    )


class RateSerializer(serializers.Serializer[Any]):
    mean = serializers.FloatField()
    sem = serializers.FloatField(allow_null=True)


@extend_schema_field(RateSerializer)
class RateField(serializers.ReadOnlyField):
    """Stored in its final shape. A nested serializer for each would double a board's cost."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def bind(self, field_name: str, parent: serializers.BaseSerializer[Any]) -> None:
        self.source = f"standing.shown_rates.{field_name}"
        super().bind(field_name, parent)


class IntervalSerializer(serializers.Serializer[Any]):
    low = serializers.FloatField()
    high = serializers.FloatField()


class FullRateEstimateSerializer(IntervalSerializer):
    mean = serializers.FloatField()
    near_ceiling = serializers.BooleanField(
        help_text="Mini is nearly solved, so the real rate may lie above the interval."
    )


class BoardRowSerializer(serializers.Serializer[Any]):
    rank = serializers.IntegerField(allow_null=True)
    entry = serializers.IntegerField(source="standing.entry_id")
    name = serializers.CharField(source="standing.entry.name")
    owner = serializers.CharField(source="standing.entry.owner.username", allow_null=True)
    team = serializers.CharField(source="standing.entry.team.name", allow_null=True)
    provenance = serializers.ChoiceField(Provenance.choices, source="standing.entry.provenance")
    track = serializers.CharField(source="standing.entry.track_id", allow_null=True)
    scaffold = serializers.CharField(source="standing.entry.scaffold")
    model = serializers.CharField(source="standing.entry.model")
    complete = serializers.BooleanField(source="standing.is_complete")
    scores_hidden = serializers.BooleanField(
        source="standing.entry.is_sealed",
        help_text="Until all its runs have ended. Meanwhile, its figures are null.",
    )
    source_url = serializers.CharField(source="standing.entry.source_url")
    hardware = serializers.CharField(source="standing.entry.hardware")
    time_limit_s = serializers.IntegerField(source="standing.entry.time_limit_s", allow_null=True)
    cost_usd = serializers.FloatField(
        source="standing.entry.cost_usd", allow_null=True, help_text="Of a run's model calls."
    )
    dated = serializers.DateField(source="standing.entry.dated")
    is_undated = serializers.BooleanField(
        source="standing.entry.is_undated", help_text="If so, `dated` is the day of its import."
    )
    open_network = _open_network("standing.entry.has_open_network")
    test_feedback = serializers.BooleanField(
        source="standing.entry.test_feedback",
        help_text="Its agent had feedback from the test set, so it is listed last, with no rank.",
    )
    amended = serializers.BooleanField(source="standing.entry.is_amended", help_text=AMENDED_HINT)
    sweep_size = serializers.IntegerField(
        source="standing.entry.sweep_size",
        allow_null=True,
        help_text="How many entries were launched with it as a sweep, itself included.",
    )

    def to_representation(self, row: Any) -> dict[str, Any]:
        """DRF's own asks of each step of each path whether it is a mapping or a method."""
        shown = {}
        for name, steps, convert in self._readers:
            value = row
            for step in steps:
                value = value.get(step) if isinstance(value, dict) else getattr(value, step)
                if value is None:
                    break
            shown[name] = None if value is None else convert(value)
        return shown

    @cached_property
    def _readers(self) -> list[tuple[str, list[str], Callable[[Any], Any]]]:
        fields = self.fields.items()
        return [(name, field.source_attrs, field.to_representation) for name, field in fields]


class SuiteRowSerializer(BoardRowSerializer):
    best_rank = serializers.IntegerField(allow_null=True)
    worst_rank = serializers.IntegerField(allow_null=True)
    verified_rank = serializers.IntegerField(
        allow_null=True, help_text="Among the verified entries, if it is one."
    )
    seeds = serializers.SerializerMethodField(
        help_text="0 for a published entry that has no counts."
    )
    note = serializers.CharField(
        source="standing.note",
        help_text="Of a published entry: why it cannot be tested, or how its counts differ from "
        "its figure.",
    )
    provisional = serializers.BooleanField(source="standing.is_provisional")
    padded = serializers.BooleanField(source="standing.padded")
    made = RateField()
    valid = RateField()
    above_median = RateField()
    bronze = RateField()
    silver = RateField()
    gold = RateField()
    any_medal = RateField()
    interval = serializers.SerializerMethodField(help_text="The 95% interval of `any_medal`.")
    percentile = RateField()
    low = RateField(help_text="Any medal, within this complexity.")
    medium = RateField()
    high = RateField()
    estimated_full_rate = FullRateEstimateSerializer(
        source="standing.estimated_full_rate",
        allow_null=True,
        help_text="Only on mlebench-mini: an estimate of `any_medal` on all 75 competitions, with "
        "its 95% interval. It is no result, and is never ranked.",
    )

    def get_seeds(self, row: SuiteRow) -> int:
        return row.standing.seeds or 0

    @extend_schema_field(IntervalSerializer(allow_null=True))
    def get_interval(self, row: SuiteRow) -> dict[str, float | None] | None:
        return row.standing.shown_interval or None


class PlacingSerializer(serializers.Serializer[Any]):
    best = serializers.IntegerField(help_text="The rank lies from `best` to `worst`.")
    worst = serializers.IntegerField()
    teams = serializers.IntegerField()
    percentile = serializers.FloatField(help_text="The share of teams equalled or beaten.")


class CompetitionRowSerializer(BoardRowSerializer):
    best_score = serializers.FloatField(source="standing.best_score", allow_null=True)
    median_score = serializers.FloatField(source="standing.median_score", allow_null=True)
    medal = serializers.SerializerMethodField()
    seeds = serializers.IntegerField(source="standing.runs")
    scored_seeds = serializers.IntegerField(source="standing.shown_scored_runs", allow_null=True)
    medals = serializers.IntegerField(source="standing.shown_medals", allow_null=True)
    place = PlacingSerializer(source="standing.placing", allow_null=True)

    def get_medal(self, row: Any) -> str | None:
        return str(row.standing.medal) or None


def _finding_fields(measure: str, *, allow_null: bool) -> dict[str, Any]:
    """The fields that a pairing has for medals, and again for percentile."""
    number = partial(serializers.FloatField, allow_null=allow_null)
    count = partial(serializers.IntegerField, allow_null=allow_null)
    return {
        "difference": number(help_text=f"Its {measure} less the first entry's."),
        "low": number(help_text="The ends of the difference's 95% interval."),
        "high": number(),
        "ahead": count(help_text="On how many competitions."),
        "level": count(),
        "behind": count(),
        "outlook": serializers.ChoiceField(
            OUTLOOKS,
            allow_null=allow_null,
            help_text="Whether the difference is clear or, if not, what more seeds would do.",
        ),
        "more_seeds": count(allow_null=True, help_text="With `more_seeds`: about how many."),
        "chance": count(
            allow_null=True,
            help_text="The percent chance that they settle it or, with `never`, that any do.",
        ),
        "verdict": serializers.CharField(),
        "advice": serializers.CharField(help_text="The outlook in words, or why it is null."),
    }


class PairingSerializer(serializers.Serializer[Any]):
    entry = serializers.IntegerField()
    name = serializers.CharField()
    reference = serializers.IntegerField(help_text="The first entry.")
    reference_name = serializers.CharField()
    competitions = serializers.IntegerField(help_text="How many all the entries share.")
    note = serializers.CharField(help_text="How a published entry's counts differ from its figure.")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields() | _finding_fields("rate of any medal", allow_null=False)
        for name, field in _finding_fields("mean percentile", allow_null=True).items():
            fields[f"percentile_{name}"] = field
        for side in ("", "reference_"):
            fields |= {
                f"{side}any_medal": serializers.FloatField(help_text="Over those competitions."),
                f"{side}percentile": serializers.FloatField(allow_null=True),
                f"{side}seeds": serializers.IntegerField(),
                f"{side}padded": serializers.BooleanField(),
                f"{side}open_network": _open_network(),
                f"{side}private": serializers.BooleanField(),
                f"{side}amended": serializers.BooleanField(help_text=AMENDED_HINT),
                f"{side}hand_picked": serializers.BooleanField(help_text=HAND_PICKED_HINT),
            }
        return fields


class PointSerializer(serializers.Serializer[Any]):
    k = serializers.IntegerField()
    value = serializers.FloatField()


class CornerSerializer(serializers.Serializer[Any]):
    at_s = serializers.IntegerField(help_text="Seconds since each run's start.")
    value = serializers.FloatField(help_text="The rate of any medal from then on.")


class CellSerializer(serializers.Serializer[Any]):
    competition = serializers.CharField()
    category = serializers.CharField()
    complexity = serializers.CharField()
    known_issue = serializers.CharField()
    entry = serializers.IntegerField()
    name = serializers.CharField()
    medals = serializers.IntegerField()
    seeds = serializers.IntegerField(help_text="Those that the entry's rates count.")
    median_score = serializers.FloatField(allow_null=True)
    open_network = _open_network()
    percentile = serializers.FloatField(allow_null=True, help_text="The mean over those seeds.")


class CategoryRateSerializer(serializers.Serializer[Any]):
    category = serializers.CharField()
    competitions = serializers.IntegerField()
    entry = serializers.IntegerField()
    any_medal = serializers.FloatField(help_text="A percentage.")
    open_network = _open_network()


class PlaceSerializer(serializers.Serializer[Any]):
    place = serializers.IntegerField()
    score = serializers.FloatField()


class StandingSerializer(SuiteRowSerializer):
    suite = serializers.CharField(source="standing.suite_id")


class EntryRatesSerializer(SuiteRowSerializer):
    competitions = serializers.SerializerMethodField(help_text="How many the rates are over.")

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        facts = ("entry", "competitions", "seeds", "provisional", "padded", "complete")
        return {name: fields[name] for name in (*facts, "scores_hidden", "interval", *FIGURES)}

    def get_competitions(self, row: SuiteRow) -> int:
        standing = row.standing
        if standing.suite_id:
            return standing.suite.versions.count()
        return standing.entry.runs.originals().counted().values("version").distinct().count()


class ResultSerializer(serializers.ModelSerializer[CompetitionStanding]):
    competition = serializers.CharField(source="version.competition_id")
    version = serializers.IntegerField(source="version.number")
    complete = serializers.BooleanField(source="is_complete")
    seeds = serializers.IntegerField(source="runs")
    scored_seeds = serializers.IntegerField(source="shown_scored_runs", allow_null=True)
    medals = serializers.IntegerField(source="shown_medals", allow_null=True)
    medal = serializers.SerializerMethodField(help_text="That of the best score.")

    class Meta:
        model = CompetitionStanding
        fields = [
            "competition", "version", "complete", "seeds", "scored_seeds", "medals", "best_score",
            "median_score", "medal",
        ]  # fmt: skip

    def get_medal(self, standing: CompetitionStanding) -> str | None:
        return standing.medal or None

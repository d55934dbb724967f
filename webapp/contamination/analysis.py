"""An entry's normalised scores against one model's familiarity, competition by competition."""

from dataclasses import dataclass

from django.http import Http404

from benchmark.contamination.correlation import (
    Correlation,
    NoCorrelation,
    NormalisedScore,
    can_normalise,
    correlate,
    normalise_scores,
)
from webapp.boards.results import EntryResults
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import versions_for_listing
from webapp.contamination.models import Familiarity, MeasuredModel
from webapp.entries.models import Entry

NO_SETTLED_RUNS = "No run has been judged"
NO_SAMPLE_SCORE = "The sample submission's score is not known"
NO_SCALE = "The sample submission already reaches gold"
UNMEASURED = "Not measured with this model"


@dataclass(frozen=True)
class Row:
    version: CompetitionVersion
    familiarity: Familiarity | None
    runs: int  # finished or cancelled
    score: NormalisedScore | None
    left_out: str  # why it is not plotted, if it is not


@dataclass(frozen=True)
class Point:
    version: CompetitionVersion
    familiarity: float
    score: float


class Analysis:
    """The correlation, and a row for each competition. An unknown `model_name` raises `Http404`.

    The model defaults to the entry's own, if that was measured.
    """

    def __init__(self, entry: Entry, model_name: str | None = None) -> None:
        self.entry = entry
        self.models = list(MeasuredModel.objects.all())
        self.model = self._find_model(model_name)
        self.rows = _rows(entry, self.model)
        self.points = [
            Point(row.version, row.familiarity.value, row.score.mean)
            for row in self.rows
            if row.familiarity and row.score
        ]
        self.correlation: Correlation | None = None
        try:
            self.correlation = correlate(
                [point.familiarity for point in self.points], [point.score for point in self.points]
            )
            self.conclusion = _conclusion(self.correlation)
        except NoCorrelation as error:
            self.conclusion = (
                str(error) if self.model else "No model has been measured on this site."
            )

    @property
    def is_own_model(self) -> bool:
        return self.model is not None and self._is_declared(self.model)

    def _is_declared(self, model: MeasuredModel) -> bool:
        """Whether the entry names this model, with or without its publisher."""
        name = model.name.casefold()
        return self.entry.model.strip().casefold() in (name, name.split("/", 1)[-1] or name)

    def _find_model(self, name: str | None) -> MeasuredModel | None:
        if not name:
            return min(self.models, key=lambda each: not self._is_declared(each), default=None)
        for model in self.models:
            if model.name == name:
                return model
        raise Http404("No model of that name has been measured.")


def _rows(entry: Entry, model: MeasuredModel | None) -> list[Row]:
    """A row for each competition, on its lowest-numbered version, the most familiar first."""
    results = EntryResults(entry)
    versions: dict[str, CompetitionVersion] = {}
    for version in versions_for_listing().filter(pk__in=results.versions):
        versions.setdefault(version.competition_id, version)
    measured = {each.competition_id: each for each in model.familiarities.all()} if model else {}
    rows = [
        _row(
            version,
            measured.get(competition_id),
            [run.score for run in results.by_version[version.pk] if run.is_settled],
        )
        for competition_id, version in versions.items()
    ]
    return sorted(rows, key=lambda row: -row.familiarity.value if row.familiarity else 1)


def _row(
    version: CompetitionVersion, familiarity: Familiarity | None, scores: list[float | None]
) -> Row:
    sample, gold, score = version.sample_score, version.gold, None
    if sample is None:
        left_out = NO_SAMPLE_SCORE
    elif not can_normalise(sample=sample, gold=gold, lower_is_better=version.lower_is_better):
        left_out = NO_SCALE
    elif not scores:
        left_out = NO_SETTLED_RUNS
    else:
        score = normalise_scores(scores, sample=sample, gold=gold)
        left_out = "" if familiarity else UNMEASURED
    return Row(version, familiarity, len(scores), score, left_out)


def _conclusion(correlation: Correlation) -> str:
    if not correlation.is_clear:
        return (
            "There is no clear link between familiarity and this entry's scores. That does not "
            f"rule out contamination: the true r could be as high as {correlation.high:.2f}."
        )
    if correlation.r > 0:
        return (
            "This entry scores higher on the more familiar competitions. Contamination would look "
            "like this, but so would well-known competitions being easier."
        )
    return (
        "This entry scores lower on the more familiar competitions, "
        "which is the opposite of what contamination would cause."
    )

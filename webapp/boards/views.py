from dataclasses import dataclass

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from webapp.boards import selectors
from webapp.boards.charts import MAX_CURVES, pass_at_k_chart
from webapp.boards.selectors import CompetitionRow, Curve
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.competitions.selectors import downloadable_files, find_version, listed_versions
from webapp.entries.models import Provenance


@dataclass(frozen=True)
class MedalLine:
    line: str
    score: float


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    suite = selectors.front_suite()
    if suite is None:
        raise Http404
    return _suite_board(request, suite)


@require_safe
def suite_board(request: HttpRequest, pk: str) -> HttpResponse:
    return _suite_board(request, get_object_or_404(Suite, pk=pk))


@require_safe
def competition_board(request: HttpRequest, pk: str) -> HttpResponse:
    version = find_version(pk, request.GET.get("version"))
    rows = selectors.competition_rows(version, provenance=_provenance(request))
    context = {
        "competition": version.competition,
        "version": version,
        "versions": listed_versions().filter(competition_id=pk),
        "rows": _with_medal_lines(rows, version),
        "has_entries": bool(rows),
        "files": downloadable_files(version),
        **_filter_context(request),
    }
    return render(request, "boards/competition.html", context)


def _suite_board(request: HttpRequest, suite: Suite) -> HttpResponse:
    rows = selectors.suite_rows(suite, provenance=_provenance(request))
    ranked = [row.standing for row in rows if row.rank]
    curves = [Curve(each.entry.name, each.pass_at_k) for each in ranked[:MAX_CURVES]]
    context = {
        "suite": suite,
        "suites": Suite.objects.all(),
        "versions": listed_versions().filter(suites=suite).order_by("competition__title"),
        "rows": rows,
        "mixes_limits": len({(each.entry.track_id, each.entry.time_limit_s) for each in ranked})
        > 1,
        "curves": curves,
        "chart": pass_at_k_chart(curves),
        "has_more_curves": len(ranked) > len(curves),
        **_filter_context(request),
    }
    return render(request, "boards/suite.html", context)


def _provenance(request: HttpRequest) -> str:
    chosen = request.GET.get("provenance", "")
    return chosen if chosen in Provenance.values else ""


def _filter_context(request: HttpRequest) -> dict[str, object]:
    return {"provenance": _provenance(request), "provenances": Provenance.choices}


def _with_medal_lines(
    rows: list[CompetitionRow], version: CompetitionVersion
) -> list[CompetitionRow | MedalLine]:
    """Each line stands below the last ranked entry that reached it."""
    thresholds, sign = version.thresholds, 1 if version.lower_is_better else -1
    lines = [MedalLine(name, getattr(thresholds, name)) for name in ("gold", "silver", "bronze")]
    ranked: list[CompetitionRow | MedalLine] = [row for row in rows if row.rank]

    def position(row: CompetitionRow | MedalLine) -> float:
        return sign * (row.score if isinstance(row, MedalLine) else row.best_score or 0)

    # The sort is stable: a tie wins a medal, but is not above the median.
    merged = sorted([*ranked, *lines], key=position)
    medalled = sum(position(row) < sign * thresholds.median for row in merged)
    at = max(medalled, merged.index(lines[-1]) + 1)
    merged.insert(at, MedalLine("median", thresholds.median))
    return [*merged, *(row for row in rows if not row.rank)]

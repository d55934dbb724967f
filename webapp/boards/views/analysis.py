"""The charts of a suite, and the comparison of its entries."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from webapp.boards import exports
from webapp.boards.charts import breakdowns, trends
from webapp.boards.charts.pass_at_k import pass_at_k_chart
from webapp.boards.charts.timeline import timeline_chart
from webapp.boards.comparison import MAX_COMPARED, Comparison
from webapp.boards.curves import Curve
from webapp.boards.filters import EntryFilter
from webapp.boards.limits import limits_warning
from webapp.boards.models import Standing
from webapp.boards.suite_board import SuiteBoard
from webapp.boards.timelines import timeline_of
from webapp.boards.views.context import chosen_entry_ids, filter_context, suite_context, too_many
from webapp.competitions.models import Suite
from webapp.core.exports import export

DEFAULT_CHARTED = 5
HEAT_MAP_ROWS = 30


@require_safe
def suite_charts(request: HttpRequest, pk: str) -> HttpResponse:
    suite = get_object_or_404(Suite, pk=pk)
    chosen, asked = EntryFilter.from_query(request.GET), chosen_entry_ids(request)
    ranked = _ranked(SuiteBoard(suite, chosen))
    picked = [ranked[pk] for pk in asked if pk in ranked][:MAX_COMPARED]
    everyone = list(ranked.values())
    shown = picked or everyone[:DEFAULT_CHARTED]
    if file := export(request, f"{pk}-pass-at-k", lambda: exports.pass_at_k_rows(shown)):
        return file
    context = {
        **suite_context(suite),
        **filter_context(chosen, suite.standings.all()),
        "candidates": everyone,
        "shown": shown,
        "shown_ids": [each.entry_id for each in shown],
        "warning": too_many(asked),
    }
    if shown:
        comparison = Comparison(suite, shown)
        curves = [Curve(each.entry.name, each.pass_at_k) for each in shown]
        heated = [each.entry for each in picked or everyone[:HEAT_MAP_ROWS]]
        context |= {
            "limits_warning": limits_warning([each.entry for each in picked or everyone]),
            "curves": curves,
            "exports_curves": True,
            "heat_map_rows": len(heated) if not picked and len(everyone) > len(heated) else None,
            "chart": pass_at_k_chart(curves),
            "heat_map": breakdowns.heat_map(
                heated, [row.version for row in comparison.competitions]
            ),
            "by_complexity": breakdowns.by_complexity(comparison),
            "by_category": breakdowns.by_category(comparison),
            "timeline": timeline_chart(timeline_of(each.entry, suite) for each in shown),
            "by_date": trends.by_date(everyone),
            "by_hours": trends.by_hours(everyone),
            "by_cost": trends.by_cost(everyone),
        }
    return render(request, "boards/charts.html", context)


@require_safe
def compare(request: HttpRequest, pk: str) -> HttpResponse:
    suite = get_object_or_404(Suite, pk=pk)
    ranked, asked = _ranked(SuiteBoard(suite)), chosen_entry_ids(request)
    shown = [ranked[pk] for pk in asked or list(ranked)[:2] if pk in ranked][:MAX_COMPARED]
    absent = [str(pk) for pk in asked if pk not in ranked][:MAX_COMPARED]
    context = {
        **suite_context(suite),
        "candidates": ranked.values(),
        "shown": shown,
        "shown_ids": [each.entry_id for each in shown],
        "warning": f"Not ranked on this suite, so left out: entry {', '.join(absent)}."
        if absent
        else too_many(asked),
    }
    if shown:
        comparison = Comparison(suite, shown)
        if request.GET.get("table") == "differences":
            file = export(request, f"{pk}-differences", lambda: exports.pairing_rows(comparison))
        else:
            file = export(request, f"{pk}-compared", lambda: exports.comparison_rows(comparison))
        if file:
            return file
        pairings = comparison.pairings()
        context |= {
            "pairings": pairings,
            "differences": [pairing.difference for pairing in pairings],
            "rows": sorted(comparison.competitions, key=lambda row: -row.spread),
            "limits_warning": limits_warning([each.entry for each in shown]),
        }
    return render(request, "boards/compare.html", context)


def _ranked(board: SuiteBoard) -> dict[int, Standing]:
    return {row.standing.entry_id: row.standing for row in board if row.rank}

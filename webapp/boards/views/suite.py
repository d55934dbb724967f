from dataclasses import dataclass

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from webapp.boards import exports
from webapp.boards.charts.pass_at_k import pass_at_k_chart
from webapp.boards.charts.style import MAX_SERIES
from webapp.boards.curves import Curve
from webapp.boards.filters import EntryFilter
from webapp.boards.limits import limits_warning
from webapp.boards.suite_board import FIGURES, RATES, SuiteBoard, front_suite
from webapp.boards.views.context import PAGE_ROWS, filter_context, suite_context
from webapp.competitions.models import Complexity, Suite
from webapp.core.exports import export
from webapp.core.listing import page_of


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    order: str  # for aria-sort; empty unless the board is sorted by it
    next_sort: str


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    suite = front_suite()
    if suite is None:
        raise Http404
    return _board_page(request, suite)


@require_safe
def suite_board(request: HttpRequest, pk: str) -> HttpResponse:
    return _board_page(request, get_object_or_404(Suite, pk=pk))


def _board_page(request: HttpRequest, suite: Suite) -> HttpResponse:
    chosen = EntryFilter.from_query(request.GET)
    board = SuiteBoard(suite, chosen, request.GET.get("sort", ""))
    if file := export(request, suite.pk, lambda: exports.suite_rows(board)):
        return file

    context = suite_context(suite)
    parts = [name for name in Complexity.values if name in context["complexities"]]
    by_complexity = len(parts) > 1 and request.GET.get("view") != "rates"
    keys = [*parts, "any_medal", "percentile"] if by_complexity else RATES
    if len(parts) <= 1:
        keys = [*keys, "percentile"]
    titles = {**FIGURES, "any_medal": "All"} if by_complexity else FIGURES

    page = page_of(request, board, PAGE_ROWS)
    ranked = [row.standing for row in page if row.rank]
    curves = [Curve(each.entry.name, each.pass_at_k) for each in ranked[:MAX_SERIES]]
    context |= {
        **filter_context(chosen, suite.standings.all()),
        "page": page,
        "name_column": _column("name", "Entry", board.sort),
        "columns": [_column(key, titles[key], board.sort) for key in keys],
        "keys": keys,
        "decimals": 2 if by_complexity else 1,  # as in upstream's table, which that view mirrors
        "has_views": len(parts) > 1,
        "by_complexity": by_complexity,
        "shows_bars": by_complexity or len(parts) <= 1,
        "limits_warning": limits_warning([row.standing.entry for row in page]),
        "curves": curves,
        "chart": pass_at_k_chart(curves),
        "has_more_curves": len(board) > len(curves),
    }
    return render(request, "boards/suite.html", context)


def _column(key: str, title: str, sort: str) -> Column:
    order = {key: "ascending", f"-{key}": "descending"}.get(sort, "")
    ascends_next = order == "descending" or (key == "name" and not order)
    return Column(key, title, order, key if ascends_next else f"-{key}")

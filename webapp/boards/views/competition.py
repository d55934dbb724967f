from functools import lru_cache

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.boards import exports
from webapp.boards.charts.field import field_chart
from webapp.boards.competition_board import CompetitionBoard
from webapp.boards.filters import EntryFilter
from webapp.boards.limits import limits_warning
from webapp.boards.views.context import PAGE_ROWS, filter_context
from webapp.competitions.selectors import downloadable_files, find_version, listed_versions
from webapp.core.exports import export
from webapp.core.listing import page_of
from webapp.core.templatetags.formatting import markdown

# A long description takes more time to render than the rest of its page.
_rendered = lru_cache(maxsize=200)(markdown)


@require_safe
def competition_board(request: HttpRequest, pk: str) -> HttpResponse:
    version = find_version(pk, request.GET.get("version"))
    chosen = EntryFilter.from_query(request.GET)
    board = CompetitionBoard(version, chosen)
    if file := export(request, pk, lambda: exports.competition_rows(board)):
        return file
    page = page_of(request, board, PAGE_ROWS)
    rows = list(page)
    obfuscated = request.GET.get("description") == "obfuscated" and version.obfuscated_description
    context = {
        **filter_context(chosen, version.standings.all()),
        "competition": version.competition,
        "version": version,
        "versions": listed_versions().filter(competition_id=pk),
        "page": page,
        "rows": board.with_medal_lines((page.number - 1) * PAGE_ROWS, rows),
        "field_chart": field_chart(version, [row.standing for row in rows if row.rank]),
        "limits_warning": limits_warning([row.standing.entry for row in rows]),
        "files": downloadable_files(version),
        "description": _rendered(obfuscated or version.description),
        "is_obfuscated": bool(obfuscated),
    }
    return render(request, "boards/competition.html", context)

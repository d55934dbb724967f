from django.http import FileResponse, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.competitions import downloads, selectors
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.core.listing import Row, export_table, get_search_query


@require_safe
def competition_list(request: HttpRequest) -> HttpResponse:
    suites = list(Suite.objects.all())
    suite = next((each for each in suites if each.pk == request.GET.get("suite")), None)
    search = get_search_query(request)
    versions = selectors.search_versions(search, suite=suite)
    if file := export_table(request, "competitions", lambda: map(_export_row, versions)):
        return file
    context = {
        "suites": suites,
        "suite": suite,
        "search": search,
        "open": [version for version in versions if version.is_open],
        "closed": [each for each in versions if not (each.is_open or each.is_retired)],
        "retired": [version for version in versions if version.is_retired],
    }
    return render(request, "competitions/list.html", context)


@require_safe
def public_file(request: HttpRequest, pk: str, name: str) -> FileResponse:
    version = selectors.find_version(pk, request.GET.get("version"))
    return downloads.public_file_response(version, name)


@require_safe
def public_data(request: HttpRequest, pk: str) -> StreamingHttpResponse:
    version = selectors.find_version(pk, request.GET.get("version"))
    return downloads.public_data_response(version)


def _export_row(version: CompetitionVersion) -> Row:
    details = ("id", "title", "category", "complexity", "size_gb")
    figures = ("metric", "lower_is_better", "gold", "silver", "bronze", "median", "field_size")
    return {
        **{name: getattr(version.competition, name) for name in details},
        "known_issue": version.known_issue,
        "version": version.number,
        **{name: getattr(version, name) for name in figures},
        "open": version.is_open,
        "retired": version.is_retired,
    }

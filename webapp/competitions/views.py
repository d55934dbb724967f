import io
from pathlib import Path

from django.http import FileResponse, Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from benchmark.tar_streams import folder_as_tar
from webapp.competitions import selectors
from webapp.competitions.models import DESCRIPTION_FILE, CompetitionVersion, Suite
from webapp.core.exports import Row, export

MAX_SEARCH_CHARACTERS = 200


@require_safe
def competition_list(request: HttpRequest) -> HttpResponse:
    suites = list(Suite.objects.all())
    suite = next((each for each in suites if each.pk == request.GET.get("suite")), None)
    search = request.GET.get("q", "")[:MAX_SEARCH_CHARACTERS]
    versions = selectors.search_versions(search, suite=suite)
    if file := export(request, "competitions", lambda: map(_exported, versions)):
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
    path = selectors.downloadable_files(version).get(name)
    if path is None:
        raise Http404
    content = _replaced_files(version).get(path)
    file = path.open("rb") if content is None else io.BytesIO(content)
    return FileResponse(file, as_attachment=True, filename=name)


@require_safe
def public_data(request: HttpRequest, pk: str) -> StreamingHttpResponse:
    version = selectors.find_version(pk, request.GET.get("version"))
    if not selectors.downloadable_files(version):
        raise Http404
    headers = {"Content-Disposition": f'attachment; filename="{version.competition_id}.tar"'}
    blocks = folder_as_tar(
        version.data.public_dir, name=version.competition_id, replaced=_replaced_files(version)
    )
    return StreamingHttpResponse(blocks, content_type="application/x-tar", headers=headers)


def _replaced_files(version: CompetitionVersion) -> dict[Path, bytes]:
    text = version.data.covering_description
    return {version.data.public_dir / DESCRIPTION_FILE: text.encode()} if text else {}


def _exported(version: CompetitionVersion) -> Row:
    facts = ("id", "title", "category", "complexity", "size_gb")
    figures = ("metric", "lower_is_better", "gold", "silver", "bronze", "median", "field_size")
    return {
        **{name: getattr(version.competition, name) for name in facts},
        "known_issue": version.known_issue,
        "version": version.number,
        **{name: getattr(version, name) for name in figures},
        "open": version.is_open,
        "retired": version.is_retired,
    }

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.competitions import selectors


@require_safe
def competition_list(request: HttpRequest) -> HttpResponse:
    versions = [each.default_version for each in selectors.listed_competitions().order_by("title")]
    context = {
        "open": [version for version in versions if version.is_open],
        "closed": [version for version in versions if not version.is_open],
    }
    return render(request, "competitions/list.html", context)


@require_safe
def public_file(request: HttpRequest, pk: str, name: str) -> FileResponse:
    version = selectors.find_version(pk, request.GET.get("version"))
    path = selectors.downloadable_files(version).get(name)
    if path is None:
        raise Http404
    return FileResponse(path.open("rb"), as_attachment=True)

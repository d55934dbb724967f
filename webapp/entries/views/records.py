"""What a run leaves, for its owner and operators: log, submission, files and model calls."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from benchmark.kept_files import open_kept, sizes_by_name
from benchmark.transcripts import Transcript
from webapp.entries import downloads
from webapp.entries.models import Run
from webapp.entries.selectors import read_log
from webapp.entries.views.runs import managed_run

SHOWN_FILE_BYTES = 256 * 1024
FILES_ON_A_PAGE = 200
CALLS_ON_A_PAGE = 10


@dataclass(frozen=True)
class Preview:
    name: str
    size: int
    text: str | None  # None for a binary file

    @property
    def is_cut(self) -> bool:
        return self.size > SHOWN_FILE_BYTES


@login_required
@require_safe
def run_log(request: HttpRequest, pk: int) -> HttpResponse:
    log = read_log(managed_run(request, pk))
    return HttpResponse(log, content_type="text/plain; charset=utf-8")


@login_required
@require_safe
def run_submission(request: HttpRequest, pk: int) -> FileResponse:
    return downloads.submission(managed_run(request, pk))


@login_required
@require_safe
def run_kept_files(request: HttpRequest, pk: int) -> FileResponse:
    return downloads.kept_files(managed_run(request, pk))


@login_required
@require_safe
def run_transcript(request: HttpRequest, pk: int) -> FileResponse:
    return downloads.transcript(managed_run(request, pk))


@login_required
@require_safe
def browse_files(request: HttpRequest, pk: int) -> HttpResponseBase:
    run, name = managed_run(request, pk), request.GET.get("name")
    with downloads.opened(run.kept_files) as archive:
        sizes = sizes_by_name(archive)
    if name is None:
        page = Paginator(list(sizes.items()), FILES_ON_A_PAGE).get_page(request.GET.get("page"))
        return render(request, "entries/run_files.html", {"run": run, "page": page})
    if name not in sizes:
        raise Http404("This run kept no such file.")
    if "download" in request.GET:
        return FileResponse(
            open_kept(downloads.opened(run.kept_files), name),
            as_attachment=True,
            filename="".join(filter(str.isprintable, PurePosixPath(name).name)) or "file",
            content_type="application/octet-stream",
        )
    context = {"run": run, "file": Preview(name, sizes[name], _first_text(run, name))}
    return render(request, "entries/run_file.html", context)


@login_required
@require_safe
def browse_calls(request: HttpRequest, pk: int) -> HttpResponse:
    run = managed_run(request, pk)
    with downloads.opened(run.transcript) as file:
        transcript = Transcript(file)
        page = Paginator(range(len(transcript)), CALLS_ON_A_PAGE).get_page(request.GET.get("page"))
        calls = transcript.calls(max(page.start_index() - 1, 0), page.end_index())
    return render(request, "entries/run_calls.html", {"run": run, "page": page, "calls": calls})


def _first_text(run: Run, name: str) -> str | None:
    with downloads.opened(run.kept_files) as archive, open_kept(archive, name) as file:
        start = file.read(SHOWN_FILE_BYTES)
    return None if b"\0" in start else start.decode(errors="replace")

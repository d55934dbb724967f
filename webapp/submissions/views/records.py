"""What a run leaves: log, submission, files and model calls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from benchmark.kept_files import open_kept
from benchmark.sandbox.masking import masked_blocks
from graders.units import KIB
from webapp.core.listing import page_of
from webapp.entries.models import Run
from webapp.entries.reading import Reader, Record
from webapp.entries.selectors import visible_runs
from webapp.submissions import browsing, downloads

SHOWN_FILE_BYTES = 256 * KIB
FILES_ON_A_PAGE = 200
CALLS_ON_A_PAGE = 10

RecordView = Callable[[HttpRequest, Run, Reader], HttpResponseBase]


@dataclass(frozen=True)
class Preview:
    name: str
    size: int
    text: str | None  # None for a binary file

    @property
    def is_cut(self) -> bool:
        return self.size > SHOWN_FILE_BYTES


def reads(*any_of: Record) -> Callable[[RecordView], Callable[..., HttpResponseBase]]:
    def guard(view: RecordView) -> Callable[..., HttpResponseBase]:
        @require_safe
        @wraps(view)
        def guarded(request: HttpRequest, pk: int) -> HttpResponseBase:
            run = visible_runs(request.user).filter(pk=pk).first()
            if run and (reader := Reader(run.entry, request.user)).may_read(*any_of):
                return view(request, run, reader)
            if not request.user.is_authenticated:
                return redirect_to_login(request.get_full_path())
            raise PermissionDenied if run else Http404

        return guarded

    return guard


@reads(Record.LOGS)
def run_log(request: HttpRequest, run: Run, reader: Reader) -> HttpResponseBase:
    return browsing.whole_log(run, reader)


@reads(Record.SUBMISSION)
def run_submission(request: HttpRequest, run: Run, reader: Reader) -> HttpResponseBase:
    return downloads.submission(run, reader)


@reads(Record.CODE, Record.LOGS)
def run_kept_files(request: HttpRequest, run: Run, reader: Reader) -> HttpResponseBase:
    return downloads.kept_files(run, reader)


@reads(Record.TRANSCRIPTS)
def run_transcript(request: HttpRequest, run: Run, reader: Reader) -> HttpResponseBase:
    return downloads.transcript(run, reader)


@reads(Record.CODE, Record.LOGS)
def browse_files(request: HttpRequest, run: Run, reader: Reader) -> HttpResponseBase:
    name = request.GET.get("name")
    if name is None:
        sizes = browsing.kept_sizes(run, reader)
        page = page_of(request, list(sizes.items()), FILES_ON_A_PAGE)
        context = {"run": run, "page": page, "readable": reader.records}
        return render(request, "entries/run_files.html", context)
    size = browsing.size_of_kept(run, name, reader)
    if "download" in request.GET:
        return downloads.kept_file(run, name, reader)
    downloads.require_shown(run, name, reader)
    preview = Preview(name, size, _first_text(run, name, reader.secrets_to_mask()))
    return render(request, "entries/run_file.html", {"run": run, "file": preview})


@reads(Record.TRANSCRIPTS)
def browse_calls(request: HttpRequest, run: Run, reader: Reader) -> HttpResponse:
    with browsing.masked_transcript(run, reader) as transcript:
        page = page_of(request, range(len(transcript)), CALLS_ON_A_PAGE)
        calls = transcript.calls(max(page.start_index() - 1, 0), page.end_index())
    return render(request, "entries/run_calls.html", {"run": run, "page": page, "calls": calls})


def _first_text(run: Run, name: str, secrets: list[str]) -> str | None:
    with downloads.opened(run.kept_files) as archive, open_kept(archive, name) as file:
        start = next(masked_blocks(file, secrets), b"")[:SHOWN_FILE_BYTES]
    return None if b"\0" in start else start.decode(errors="replace")

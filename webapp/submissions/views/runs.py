from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from benchmark.sandbox.usage import Usage
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import KIB
from webapp.accounts.parties import belonging_to
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, is_asked, refusals_as_messages, refusals_on
from webapp.core.uploads import accepts_upload
from webapp.entries.models import Entry, Run
from webapp.entries.reading import Reader, Record
from webapp.entries.selectors import graded_elsewhere, shown_snapshots, visible_runs
from webapp.quotas.uploads import limits_of
from webapp.review.selectors import review_of_run
from webapp.submissions import services
from webapp.submissions.browsing import read_log
from webapp.submissions.forms import SubmissionForm
from webapp.workers.queue import position_of

SHOWN_LOG_BYTES = 64 * KIB


@accepts_upload(MAX_SUBMISSION_BYTES)
@login_required
def upload_submission(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form = form_for(request, SubmissionForm, user=user, initial=request.GET.dict())
    if form.is_valid():
        chosen = dict(form.cleaned_data)
        version = chosen.pop("competition")
        with refusals_on(form):
            return redirect(services.submit_file(owner=user, version=version, **chosen))
    entries = Entry.objects.filter(belonging_to(user), takes_uploads=True)
    context = {
        "form": form,
        "names": entries.values_list("name", flat=True),
        "limits": limits_of(user) if user.is_limited else None,
    }
    return render(request, "entries/upload_submission.html", context)


@require_safe
def run_page(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(visible_runs(request.user), pk=pk)
    entry = run.entry
    attempts = list(run.attempts.defer("log_tail"))
    usage = attempts[-1].usage if attempts else Usage()
    spent = Usage.spent_in(attempt.usage for attempt in attempts)
    reader = Reader(entry, request.user)
    readable = reader.records
    context = {
        "run": run,
        "position": position_of(run),
        "other_grades": graded_elsewhere(run),
        "attempts": attempts,
        "latest": attempts[-1] if attempts else None,
        "usage": usage,
        "spent": spent,
        # As pairs: in a template, `.items` would find a host that an agent had named "items".
        "models": sorted(spent.models.items()),
        "hosts": sorted(usage.hosts.items()),
        "snapshots": shown_snapshots(run),
        "is_manager": entry.is_managed_by(request.user),
        "is_own": entry.belongs_to(request.user),
        "is_insider": entry.is_open_to(request.user),
        "readable": readable,
        "is_live": not run.has_ended or entry.is_sealed,
        "log": read_log(run, reader, last_bytes=SHOWN_LOG_BYTES)
        if Record.LOGS in readable
        else None,
        **review_of_run(run, request.user),
    }
    return render(request, "entries/run.html", context)


@login_required
@require_POST
def cancel_run(request: HttpRequest, pk: int) -> HttpResponse:
    run = managed_run(request, pk)
    with refusals_as_messages(request):
        services.cancel_run(run)
    return redirect(run)


@login_required
@require_POST
def retry_run(request: HttpRequest, pk: int) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    run = managed_run(request, pk)
    with refusals_as_messages(request):
        (services.close_run if is_asked(request, "close") else services.retry_run)(run)
    return redirect(run)


def managed_run(request: HttpRequest, pk: int) -> Run:
    run = get_object_or_404(visible_runs(request.user), pk=pk)
    run.entry.require_manager(request.user)
    return run

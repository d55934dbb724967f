from collections.abc import Callable

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from benchmark.sandbox.usage import Usage
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_on
from webapp.core.uploads import accepts_upload
from webapp.entries import services
from webapp.entries.forms import SubmissionForm
from webapp.entries.models import Run
from webapp.entries.selectors import detailed_runs, graded_elsewhere, read_log
from webapp.workers.queue import position_of

SHOWN_LOG_BYTES = 64 * 1024


@accepts_upload(MAX_SUBMISSION_BYTES)
@login_required
def upload_submission(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form = SubmissionForm(initial=request.GET.dict())
    if request.method == "POST":
        form = SubmissionForm(request.POST, request.FILES)
    if form.is_valid():
        name, version, file = (form.cleaned_data[key] for key in ("name", "competition", "file"))
        with refusals_on(form):
            return redirect(services.submit_file(owner=user, name=name, version=version, file=file))
    names = user.entries.filter(takes_uploads=True).values_list("name", flat=True)
    return render(request, "entries/upload_submission.html", {"form": form, "names": names})


@require_safe
def run_page(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(detailed_runs(), pk=pk)
    is_manager = run.entry.is_managed_by(request.user)
    attempts = list(run.attempts.defer("log_tail"))
    usage = attempts[-1].usage if attempts else Usage()
    context = {
        "run": run,
        "position": position_of(run),
        "other_grades": graded_elsewhere(run),
        "attempts": attempts,
        "latest": attempts[-1] if attempts else None,
        "usage": usage,
        # As pairs: in a template, `.items` would find a host that an agent had named "items".
        "models": sorted(usage.models.items()),
        "hosts": sorted(usage.hosts.items()),
        "snapshots": run.snapshots.filter(is_graded=True),
        "is_manager": is_manager,
        "log": read_log(run, last_bytes=SHOWN_LOG_BYTES) if is_manager else None,
    }
    return render(request, "entries/run.html", context)


@login_required
@require_POST
def cancel_run(request: HttpRequest, pk: int) -> HttpResponse:
    return _act(request, services.cancel_run, managed_run(request, pk))


@login_required
@require_POST
def retry_run(request: HttpRequest, pk: int) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    return _act(request, services.retry_run, managed_run(request, pk))


def _act(request: HttpRequest, action: Callable[[Run], None], run: Run) -> HttpResponse:
    try:
        action(run)
    except ValidationError as error:
        messages.error(request, error.messages[0])
    return redirect(run)


def managed_run(request: HttpRequest, pk: int) -> Run:
    run = get_object_or_404(detailed_runs(), pk=pk)
    if not run.entry.is_managed_by(request.user):
        raise PermissionDenied
    return run

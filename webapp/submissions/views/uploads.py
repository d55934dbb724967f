"""The forms that upload a submission, an archive or grading reports."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRedirect

from benchmark.unpacking import MAX_ARCHIVE_BYTES
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.parties import belonging_to
from webapp.accounts.services import current_user
from webapp.core.forms import bind_form, errors_on_form
from webapp.core.validation import accepts_upload
from webapp.entries.models import Entry
from webapp.quotas.upload_limits import get_upload_limits
from webapp.submissions import archives, reports, uploading
from webapp.submissions.forms import ArchiveForm, ReportsForm, SubmissionForm


@accepts_upload(MAX_SUBMISSION_BYTES)
@login_required
def upload_submission(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = bind_form(request, SubmissionForm, user=user, initial=request.GET.dict())
    if form.is_valid():
        data = dict(form.cleaned_data)
        version = data.pop("competition")
        with errors_on_form(form):
            return redirect(uploading.submit_file(owner=user, version=version, **data))
    entries = Entry.objects.filter(belonging_to(user), takes_uploads=True)
    context = {
        "form": form,
        "names": entries.values_list("name", flat=True),
        "limits": get_upload_limits(user) if user.is_limited else None,
    }
    return render(request, "submissions/upload_submission.html", context)


@accepts_upload(MAX_ARCHIVE_BYTES)
@login_required
def upload_archive(request: HttpRequest) -> HttpResponse:
    form = bind_form(request, ArchiveForm, user=current_user(request))
    if form.is_valid():
        with errors_on_form(form):
            return redirect(
                archives.submit_archive(owner=current_user(request), **form.cleaned_data)
            )
    return render(request, "submissions/upload_archive.html", {"form": form})


@login_required
@require_safe
def archive_page(request: HttpRequest, pk: int) -> HttpResponse:
    archive = get_object_or_404(current_user(request).archives, pk=pk)
    if archive.entry is None:
        return render(request, "submissions/archive.html", {"archive": archive})
    url = archive.entry.get_absolute_url()
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


@accepts_upload(reports.MAX_REPORTS_BYTES)
@login_required
def upload_reports(request: HttpRequest) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    form = ReportsForm(request.POST, request.FILES) if request.method == "POST" else ReportsForm()
    if form.is_valid():
        with errors_on_form(form):
            entry, remarks = reports.submit_reports(**form.cleaned_data)
            for remark in remarks[:5]:
                messages.warning(request, remark)
            return redirect(entry)
    return render(request, "submissions/upload_reports.html", {"form": form})

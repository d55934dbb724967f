from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from webapp.core.exports import json_download
from webapp.core.forms import refusals_on
from webapp.core.uploads import accepts_upload
from webapp.entries.selectors import visible_entries
from webapp.submissions import services
from webapp.submissions.forms import ReportsForm
from webapp.submissions.reports import entry_report


@accepts_upload(services.MAX_REPORTS_BYTES)
@login_required
def upload_reports(request: HttpRequest) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    form = ReportsForm(request.POST, request.FILES) if request.method == "POST" else ReportsForm()
    if form.is_valid():
        with refusals_on(form):
            entry, remarks = services.submit_reports(**form.cleaned_data)
            for remark in remarks[:5]:
                messages.warning(request, remark)
            return redirect(entry)
    return render(request, "entries/upload_reports.html", {"form": form})


@require_safe
def download_report(request: HttpRequest, pk: int) -> HttpResponse:
    report = entry_report(get_object_or_404(visible_entries(request.user), pk=pk))
    return json_download(report, f"entry-{pk}_grading_report")

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRedirect

from benchmark.unpacking import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_on
from webapp.core.uploads import accepts_upload
from webapp.submissions import services
from webapp.submissions.forms import ArchiveForm


@accepts_upload(MAX_ARCHIVE_BYTES)
@login_required
def upload_archive(request: HttpRequest) -> HttpResponse:
    form = form_for(request, ArchiveForm, user=signed_in(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(services.submit_archive(owner=signed_in(request), **form.cleaned_data))
    return render(request, "entries/upload_archive.html", {"form": form})


@login_required
@require_safe
def archive_page(request: HttpRequest, pk: int) -> HttpResponse:
    archive = get_object_or_404(signed_in(request).archives, pk=pk)
    if archive.entry is None:
        return render(request, "entries/archive.html", {"archive": archive})
    url = archive.entry.get_absolute_url()
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)

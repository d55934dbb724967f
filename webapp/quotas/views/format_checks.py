from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_on
from webapp.core.uploads import accepts_upload
from webapp.quotas.format_checks import checks_of, submit_check
from webapp.quotas.forms import FormatCheckForm

SHOWN_CHECKS = 10


@accepts_upload(MAX_SUBMISSION_BYTES)
@login_required
def check_format(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    if request.method == "POST":
        form = FormatCheckForm(request.POST, request.FILES)
    else:
        form = FormatCheckForm(initial={"competition": request.GET.get("competition")})
    if form.is_valid():
        version, file = form.cleaned_data["competition"], form.cleaned_data["file"]
        with refusals_on(form):
            return redirect(submit_check(sender=user, version=version, file=file))
    context = {"form": form, "checks": checks_of(user)[:SHOWN_CHECKS]}
    return render(request, "quotas/check_format.html", context)


@login_required
@require_safe
def format_check_page(request: HttpRequest, pk: int) -> HttpResponse:
    check = get_object_or_404(checks_of(signed_in(request)), pk=pk)
    return render(request, "quotas/format_check.html", {"check": check})

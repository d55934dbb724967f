from django.contrib import messages
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.services import signed_in
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.core.forms import form_for, refusals_as_messages, refusals_on
from webapp.core.staff import staff_only
from webapp.entries.models import Entry
from webapp.vetting import suites
from webapp.vetting.forms.suites import SuiteForm


@staff_only
@require_safe
def suite_list(request: HttpRequest) -> HttpResponse:
    listed = Suite.objects.order_by("position", "id").annotate(
        size=Count("versions"), is_used=Exists(Entry.objects.filter(suite=OuterRef("pk")))
    )
    return render(request, "vetting/suites.html", {"listed": listed})


@staff_only
def new_suite(request: HttpRequest) -> HttpResponse:
    """`?from=SUITE` and `?version=ID` tick competitions beforehand."""
    model, wanted = request.GET.get("from"), request.GET.get("version")
    ticked = [
        pk
        for pk, suite_id in CompetitionVersion.objects.values_list("pk", "suites")
        if str(pk) == wanted or (model and suite_id == model)
    ]
    form = form_for(request, SuiteForm, initial={"versions": ticked})
    if form.is_valid():
        with refusals_on(form):
            return redirect(suites.build_suite(user=signed_in(request), **form.cleaned_data))
    return render(request, "vetting/new_suite.html", {"form": form})


@staff_only
@require_POST
def remove_suite(request: HttpRequest, pk: str) -> HttpResponse:
    suite = get_object_or_404(Suite, pk=pk)
    with refusals_as_messages(request):
        suites.remove_suite(user=signed_in(request), suite=suite)
        messages.success(request, f"{suite.title} is removed.")
    return redirect("staff-suites")

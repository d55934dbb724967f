"""The pages for one's own quotas, format checks, and the operators' grants."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import GIB
from webapp.accounts.models import Team, User
from webapp.accounts.services import current_user
from webapp.competitions.forms import CompetitionFileForm
from webapp.core.forms import bind_form, errors_on_form
from webapp.core.listing import PAGE_ROWS, get_search_query, paginate
from webapp.core.validation import accepts_upload
from webapp.core.views import staff_only
from webapp.quotas import grants
from webapp.quotas.format_checks import get_format_checks, submit_check
from webapp.quotas.forms import GrantForm, LimitsForm
from webapp.quotas.hours import get_balances
from webapp.quotas.models import Allowance, Grant, Unit
from webapp.quotas.overview import get_grants, get_overview

SHOWN_CHECKS = 10


@login_required
@require_safe
def quotas_page(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    context = {"overview": get_overview(user), "page": paginate(request, get_grants(user))}
    return render(request, "quotas/quotas.html", context)


@accepts_upload(MAX_SUBMISSION_BYTES)
@login_required
def check_format(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        form = CompetitionFileForm(request.POST, request.FILES)
    else:
        form = CompetitionFileForm(initial={"competition": request.GET.get("competition")})
    if form.is_valid():
        version, file = form.cleaned_data["competition"], form.cleaned_data["file"]
        with errors_on_form(form):
            return redirect(submit_check(sender=user, version=version, file=file))
    context = {"form": form, "checks": get_format_checks(user)[:SHOWN_CHECKS]}
    return render(request, "quotas/check_format.html", context)


@login_required
@require_safe
def format_check_page(request: HttpRequest, pk: int) -> HttpResponse:
    check = get_object_or_404(get_format_checks(current_user(request)), pk=pk)
    return render(request, "quotas/format_check.html", {"check": check})


@staff_only
def grants_page(request: HttpRequest) -> HttpResponse:
    """`?q=` narrows the page to the user and the team of that name."""
    name = get_search_query(request)
    user = User.objects.filter(username=name).first()
    team = Team.objects.filter(name__iexact=name).first()
    kind = "team" if team and not user else "user"
    grant_form = bind_form(request, GrantForm, "grant", initial={"name": name, "kind": kind})
    named = {"name": user.username} if user else {}
    limits_form = bind_form(
        request, LimitsForm, "limits", initial=named, current=_current_limits(user)
    )
    for form, apply in ((grant_form, _grant), (limits_form, _raise_limits)):
        if form.is_valid():
            with errors_on_form(form):
                sent = limits_form.whole() if form is limits_form else form.cleaned_data
                messages.success(request, apply(current_user(request), sent))
                return redirect(reverse("grants", query={"q": form.cleaned_data["name"]}))

    grants = Grant.objects.select_related("user", "team", "operator")
    allowances = Allowance.objects.select_related("user", "operator")
    if name:
        grants = grants.filter(Q(user__username=name) | Q(team__name__iexact=name))
        allowances = allowances.filter(user__username=name)
    context = {
        "search": name,
        "found_user": user,
        "overview": user and get_overview(user),
        "found_team": team,
        "team_hours": team and get_balances(team).values(),
        "grant_form": grant_form,
        "limits_form": limits_form,
        "page": paginate(request, grants),
        "allowances": allowances[:PAGE_ROWS],
        "most_allowances": PAGE_ROWS,
    }
    return render(request, "quotas/grants.html", context)


def _grant(operator: User, sent: dict[str, Any]) -> str:
    find = grants.find_team if sent["kind"] == "team" else grants.find_user
    hours = {unit: sent[f"{unit}_hours"] or 0 for unit in Unit}
    return grants.grant_hours(
        to=find(sent["name"]), hours=hours, operator=operator, note=sent["note"]
    )


def _raise_limits(operator: User, sent: dict[str, Any]) -> str:
    return grants.raise_limits(
        user=grants.find_user(sent["name"]),
        daily_uploads=sent["daily_uploads"],
        storage_bytes=sent["storage_gb"] and sent["storage_gb"] * GIB,
        operator=operator,
        note=sent["note"],
    )


def _current_limits(user: User | None) -> dict[str, object]:
    """Return the limits to fill the form with, so that raising one does not undo the other."""
    if user is None:
        return {}
    raised = user.allowances.first() or Allowance()
    storage_gb = raised.storage_bytes and raised.storage_bytes // GIB
    return {"daily_uploads": raised.daily_uploads, "storage_gb": storage_gb}

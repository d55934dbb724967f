from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from graders.units import GIB
from webapp.accounts.models import Team, User
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_on
from webapp.core.listing import PAGE_ROWS, page_of, search_in
from webapp.core.staff import staff_only
from webapp.quotas import granting
from webapp.quotas.costs import Unit
from webapp.quotas.forms import GrantForm, LimitsForm
from webapp.quotas.hours import balances_of
from webapp.quotas.models import Allowance, Grant
from webapp.quotas.overview import overview_of


@staff_only
def grants_page(request: HttpRequest) -> HttpResponse:
    """`?q=` narrows the page to the user and the team of that name."""
    name = search_in(request)
    user = User.objects.filter(username=name).first()
    team = Team.objects.filter(name__iexact=name).first()
    kind = "team" if team and not user else "user"
    grant_form = form_for(request, GrantForm, "grant", initial={"name": name, "kind": kind})
    named = {"name": user.username} if user else {}
    limits_form = form_for(request, LimitsForm, "limits", initial=named, current=_limits_now(user))
    for form, act in ((grant_form, _grant), (limits_form, _raise_limits)):
        if form.is_valid():
            with refusals_on(form):
                sent = limits_form.whole() if form is limits_form else form.cleaned_data
                messages.success(request, act(signed_in(request), sent))
                return redirect(reverse("grants", query={"q": form.cleaned_data["name"]}))

    grants = Grant.objects.select_related("user", "team", "operator")
    allowances = Allowance.objects.select_related("user", "operator")
    if name:
        grants = grants.filter(Q(user__username=name) | Q(team__name__iexact=name))
        allowances = allowances.filter(user__username=name)
    context = {
        "search": name,
        "found_user": user,
        "overview": user and overview_of(user),
        "found_team": team,
        "team_hours": team and balances_of(team).values(),
        "grant_form": grant_form,
        "limits_form": limits_form,
        "page": page_of(request, grants),
        "allowances": allowances[:PAGE_ROWS],
        "most_allowances": PAGE_ROWS,
    }
    return render(request, "quotas/grants.html", context)


def _grant(operator: User, sent: dict[str, Any]) -> str:
    find = granting.find_team if sent["kind"] == "team" else granting.find_user
    hours = {unit: sent[f"{unit}_hours"] or 0 for unit in Unit}
    return granting.grant_hours(
        to=find(sent["name"]), hours=hours, operator=operator, note=sent["note"]
    )


def _raise_limits(operator: User, sent: dict[str, Any]) -> str:
    return granting.raise_limits(
        user=granting.find_user(sent["name"]),
        daily_uploads=sent["daily_uploads"],
        storage_bytes=sent["storage_gb"] and sent["storage_gb"] * GIB,
        operator=operator,
        note=sent["note"],
    )


def _limits_now(user: User | None) -> dict[str, object]:
    """So that raising one limit does not undo the other."""
    if user is None:
        return {}
    raised = user.allowances.first() or Allowance()
    storage_gb = raised.storage_bytes and raised.storage_bytes // GIB
    return {"daily_uploads": raised.daily_uploads, "storage_gb": storage_gb}

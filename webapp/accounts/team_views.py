from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts import teams
from webapp.accounts.forms import InviteForm, TeamForm
from webapp.accounts.models import Team, User
from webapp.accounts.services import signed_in
from webapp.accounts.throttles import spend
from webapp.core.forms import form_for, refusals_as_messages, refusals_on
from webapp.core.listing import page_of

OWN_ACTIONS = {
    "accept": (teams.accept, "You have joined {team}."),
    "decline": (teams.decline, "You declined to join {team}."),
    "leave": (teams.leave, "You have left {team}."),
}
ADMINS_ACTIONS = {
    "withdraw": (teams.withdraw, "The invitation was withdrawn."),
    "remove": (teams.remove, "{user} was removed. Their model keys no longer pay for its runs."),
    "make-admin": (teams.make_admin, "{user} is an admin now."),
}


@login_required
def my_teams(request: HttpRequest) -> HttpResponse:
    user, form = signed_in(request), form_for(request, TeamForm)
    if form.is_valid():
        spend(request, "create_team")  # each try compares the name with every other
        with refusals_on(form):
            return redirect(teams.create_team(founder=user, name=form.cleaned_data["name"]))
    context = {
        "form": form,
        "memberships": user.memberships.select_related("team"),
        "invitations": user.invitations.select_related("team"),
    }
    return render(request, "accounts/teams.html", context)


@require_safe
def team(request: HttpRequest, pk: int) -> HttpResponse:
    return _team_page(request, get_object_or_404(Team, pk=pk), InviteForm())


@login_required
@require_POST
def invite(request: HttpRequest, pk: int) -> HttpResponse:
    team, form = get_object_or_404(Team, pk=pk), InviteForm(request.POST)
    teams.require_admin(team, signed_in(request))
    if form.is_valid():
        spend(request, "invite")
        with refusals_on(form):
            teams.invite(team=team, by=signed_in(request), username=form.cleaned_data["username"])
            messages.success(request, f"{form.cleaned_data['username']} is invited.")
            return redirect(team)
    return _team_page(request, team, form)


@login_required
@require_POST
def own_membership(request: HttpRequest, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    if request.POST.get("do") not in OWN_ACTIONS:
        raise BadRequest
    act, done = OWN_ACTIONS[request.POST["do"]]
    with refusals_as_messages(request):
        act(team=team, user=signed_in(request))
        messages.success(request, done.format(team=team))
    return redirect("teams")


@login_required
@require_POST
def member(request: HttpRequest, pk: int, user_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    teams.require_admin(team, signed_in(request))
    user = get_object_or_404(User, pk=user_id)
    if request.POST.get("do") not in ADMINS_ACTIONS:
        raise BadRequest
    act, done = ADMINS_ACTIONS[request.POST["do"]]
    with refusals_as_messages(request):
        act(team=team, by=signed_in(request), user=user)
        messages.success(request, done.format(user=user))
    return redirect(team)


def _team_page(request: HttpRequest, team: Team, form: InviteForm) -> HttpResponse:
    memberships = list(team.memberships.select_related("user"))
    own = next((each for each in memberships if each.user == request.user), None)
    entries = team.entries.visible_to(request.user)
    context = {
        "team": team,
        "own": own,
        "memberships": memberships,
        "invitations": team.invitations.select_related("user") if own else [],
        "page": page_of(request, entries),
        "form": form,
    }
    return render(request, "accounts/team.html", context)

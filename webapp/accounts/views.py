"""The pages for signing in, one's own account and teams, and the operators' list of people."""

from datetime import timedelta
from functools import wraps
from typing import Any

from allauth.socialaccount import views as social
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import BadRequest
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse, reverse_lazy
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts import email_addresses, people, services, teams
from webapp.accounts.forms import EmailForm, InviteForm, RoleForm, SignInForm, TeamForm, TokenForm
from webapp.accounts.models import Application, OutgoingEmail, Role, Team, User
from webapp.accounts.services import current_user, issue_token, set_notices
from webapp.accounts.throttles import AnyView, consume_rate_limit
from webapp.core.forms import bind_form, errors_as_messages, errors_on_form, is_action_posted
from webapp.core.listing import get_search_query, paginate
from webapp.core.views import staff_only

OWN_ACTIONS = {
    "accept": (teams.accept, "You have joined {team}."),
    "decline": (teams.decline, "You declined to join {team}."),
    "leave": (teams.leave, "You have left {team}."),
}
ADMIN_ACTIONS = {
    "withdraw": (teams.withdraw, "The invitation was withdrawn."),
    "remove": (teams.remove, "{user} was removed. Their model keys no longer pay for its runs."),
    "make-admin": (teams.make_admin, "{user} is an admin now."),
}
STUCK_AFTER = timedelta(minutes=5)
GROUPS = {
    "": ("Everyone", Q()),
    "waiting": ("Awaiting approval", Q(application=Application.WAITING)),
    "operators": ("Operators", Q(is_staff=True)),
    "reviewers": ("Reviewers", Q(is_reviewer=True, is_staff=False)),
    "inactive": ("Unable to sign in", Q(is_active=False)),
}


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"


class ChangePassword(SuccessMessageMixin[forms.Form], PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("account")
    success_message = "Your password was changed."

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        consume_rate_limit(request, "change_password")
        return super().post(request, *args, **kwargs)


@login_required
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form, new_token = TokenForm(request.POST or None), None
    if form.is_valid():
        with errors_on_form(form):
            new_token = issue_token(user=user, name=form.cleaned_data["name"])
            form = TokenForm()
    context = {
        "form": form,
        "new_token": new_token,
        "tokens": user.api_tokens.all(),
        "invitations": user.invitations.select_related("team"),
    }
    return render(request, "accounts/account.html", context)


@login_required
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    others = services.revoke_token(get_object_or_404(current_user(request).api_tokens, pk=pk))
    also = f", with {others:,} made with it" * bool(others)
    messages.success(request, f"The token was revoked{also}.")
    return redirect("account")


@login_required
@require_POST
def notices(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    set_notices(user=user, wanted="wants_notices" in request.POST)
    messages.success(request, f"Notices are {'on' if user.wants_notices else 'off'}.")
    return redirect("account")


@login_required
def email(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if is_action_posted(request, "cancel"):
        email_addresses.cancel_change(user)
        return redirect("account_email")
    form = EmailForm(request.POST or None, request=request, user=user)
    if form.is_valid():
        consume_rate_limit(request, "manage_email")
        email_addresses.change_address(request, user, form.cleaned_data["email"])
        return redirect("account_email")
    context = {"form": form, "pending": email_addresses.pending_address(user)}
    return render(request, "accounts/email.html", context)


def sign_up_with_github(request: HttpRequest) -> HttpResponseBase:
    consume_rate_limit(request, "signup")
    return social.signup(request)  # type: ignore[no-any-return]


def require_github(view: AnyView) -> AnyView:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponseBase:
        if not _has_github():
            raise Http404
        return view(request)

    return guarded


def sign_in_options(request: HttpRequest) -> dict[str, object]:
    """A context processor, since allauth's views draw some of these pages."""
    return {
        "signup_mode": settings.SIGNUP,
        "has_github": _has_github(),
        "has_mail_server": bool(settings.EMAIL_HOST),
    }


def _has_github() -> bool:
    return bool(settings.SOCIALACCOUNT_PROVIDERS["github"]["APPS"])


@login_required
def my_teams(request: HttpRequest) -> HttpResponse:
    user, form = current_user(request), bind_form(request, TeamForm)
    if form.is_valid():
        consume_rate_limit(request, "create_team")  # each try compares the name with every other
        with errors_on_form(form):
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
    teams.require_admin(team, current_user(request))
    if form.is_valid():
        consume_rate_limit(request, "invite")
        with errors_on_form(form):
            teams.invite(
                team=team, by=current_user(request), username=form.cleaned_data["username"]
            )
            messages.success(request, f"{form.cleaned_data['username']} is invited.")
            return redirect(team)
    return _team_page(request, team, form)


@login_required
@require_POST
def own_membership(request: HttpRequest, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    if request.POST.get("do") not in OWN_ACTIONS:
        raise BadRequest
    perform, message = OWN_ACTIONS[request.POST["do"]]
    with errors_as_messages(request):
        perform(team=team, user=current_user(request))
        messages.success(request, message.format(team=team))
    return redirect("teams")


@login_required
@require_POST
def member(request: HttpRequest, pk: int, user_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    teams.require_admin(team, current_user(request))
    user = get_object_or_404(User, pk=user_id)
    if request.POST.get("do") not in ADMIN_ACTIONS:
        raise BadRequest
    perform, message = ADMIN_ACTIONS[request.POST["do"]]
    with errors_as_messages(request):
        perform(team=team, by=current_user(request), user=user)
        messages.success(request, message.format(user=user))
    return redirect(team)


def _team_page(request: HttpRequest, team: Team, form: InviteForm) -> HttpResponse:
    memberships = list(team.memberships.select_related("user"))
    own = next((each for each in memberships if each.user == request.user), None)
    entries = team.entries.visible_to(request.user).select_related("track")
    context = {
        "team": team,
        "own": own,
        "memberships": memberships,
        "invitations": team.invitations.select_related("user") if own else [],
        "page": paginate(request, entries),
        "form": form,
    }
    return render(request, "accounts/team.html", context)


@staff_only
@require_safe
def people_list(request: HttpRequest) -> HttpResponse:
    search = get_search_query(request)
    show = request.GET.get("show", "")
    users = User.objects.filter(GROUPS.get(show, GROUPS[""])[1])
    users = users.filter(Q(username__icontains=search) | Q(email__icontains=search))
    page = paginate(request, users.order_by("-pk"))
    context = {
        "page": page,
        "rows": [(user, RoleForm(user=user)) for user in page],
        "search": search,
        "show": show,
        "groups": {name: title for name, (title, _) in GROUPS.items()},
        "roles": Role.choices,
        "waiting": User.objects.filter(application=Application.WAITING).count(),
        "stuck_mail": OutgoingEmail.objects.filter(
            created_at__lt=timezone.now() - STUCK_AFTER
        ).count(),
    }
    return render(request, "accounts/people.html", context)


@staff_only
@require_POST
def person(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    with errors_as_messages(request):
        messages.success(request, f"{user} was {_apply_action(request, user)}.")
    return redirect(reverse("people", query=request.GET))  # back to the same search and page


def _apply_action(request: HttpRequest, user: User) -> str:
    by, form = current_user(request), RoleForm(request.POST, user=user)
    match request.POST.get("do"):
        case "approve":
            people.approve(user=user, by=by)
            return "approved"
        case "decline":
            people.decline(user=user, by=by)
            return "declined"
        case "deactivate" | "reactivate" as action:
            people.set_active(user=user, is_active=action == "reactivate", by=by)
            return f"{action}d"
        case "save" if form.is_valid():
            current: dict[str, Any] = {"role": user.role, "has_quotas": user.has_quotas}
            people.set_role(user=user, by=by, **current | form.edits())
            return "saved"
    raise BadRequest

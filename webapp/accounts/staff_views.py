"""The operators' page of people."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts import people
from webapp.accounts.forms import RoleForm
from webapp.accounts.models import Application, OutgoingEmail, Role, User
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_as_messages
from webapp.core.listing import page_of, search_in
from webapp.core.staff import staff_only

STUCK_AFTER = timedelta(minutes=5)
GROUPS = {
    "": ("Everyone", Q()),
    "waiting": ("Awaiting approval", Q(application=Application.WAITING)),
    "operators": ("Operators", Q(is_staff=True)),
    "reviewers": ("Reviewers", Q(is_reviewer=True, is_staff=False)),
    "inactive": ("Unable to sign in", Q(is_active=False)),
}


@staff_only
@require_safe
def people_list(request: HttpRequest) -> HttpResponse:
    search = search_in(request)
    show = request.GET.get("show", "")
    users = User.objects.filter(GROUPS.get(show, GROUPS[""])[1])
    users = users.filter(Q(username__icontains=search) | Q(email__icontains=search))
    page = page_of(request, users.order_by("-pk"))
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
    with refusals_as_messages(request):
        messages.success(request, f"{user} was {_act(request, user)}.")
    return redirect(reverse("people", query=request.GET))  # back to the same search and page


def _act(request: HttpRequest, user: User) -> str:
    by, form = signed_in(request), RoleForm(request.POST, user=user)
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

"""Who may open the staff pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

View = Callable[..., HttpResponse]


def staff_only(view: View) -> View:
    return _only_for("is_staff", view)


def reviewers_only(view: View) -> View:
    """Operators are reviewers too."""
    return _only_for("can_review", view)


def _only_for(role: str, view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not getattr(request.user, role):
            raise PermissionDenied
        return view(request, **arguments)

    return login_required(guarded)

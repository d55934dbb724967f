"""What the staff pages share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse

PAGE_ROWS = 50
Form = TypeVar("Form", bound=BaseForm)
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


def is_asked(request: HttpRequest, action: str) -> bool:
    """A page with several forms tells them apart by a hidden `do`."""
    return request.method == "POST" and request.POST.get("do", "") == action


def form_for(request: HttpRequest, form: type[Form], action: str = "", **options: Any) -> Form:
    """Bound only if it is the one that was sent."""
    data, files = (request.POST, request.FILES) if is_asked(request, action) else (None, None)
    return form(data, files, auto_id=f"{action or 'id'}_%s", **options)


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a button that has no form to show them on."""
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))

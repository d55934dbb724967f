"""Signing in, and one's own account."""

from functools import wraps
from typing import Any

from allauth.socialaccount import views as social
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.accounts import addresses, services
from webapp.accounts.forms import EmailForm, SignInForm, TokenForm
from webapp.accounts.services import issue_token, set_notices, signed_in
from webapp.accounts.throttles import AnyView, spend
from webapp.core.forms import is_asked, refusals_on


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"


class ChangePassword(SuccessMessageMixin[forms.Form], PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("account")
    success_message = "Your password was changed."

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        spend(request, "change_password")
        return super().post(request, *args, **kwargs)


@login_required
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form, new_token = TokenForm(request.POST or None), None
    if form.is_valid():
        with refusals_on(form):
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
    others = services.revoke_token(get_object_or_404(signed_in(request).api_tokens, pk=pk))
    also = f", with {others:,} made with it" * bool(others)
    messages.success(request, f"The token was revoked{also}.")
    return redirect("account")


@login_required
@require_POST
def notices(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    set_notices(user=user, wanted="wants_notices" in request.POST)
    messages.success(request, f"Notices are {'on' if user.wants_notices else 'off'}.")
    return redirect("account")


@login_required
def email(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    if is_asked(request, "cancel"):
        addresses.cancel_change(user)
        return redirect("account_email")
    form = EmailForm(request.POST or None, request=request, user=user)
    if form.is_valid():
        spend(request, "manage_email")
        addresses.change_address(request, user, form.cleaned_data["email"])
        return redirect("account_email")
    context = {"form": form, "pending": addresses.pending_address(user)}
    return render(request, "accounts/email.html", context)


def sign_up_with_github(request: HttpRequest) -> HttpResponseBase:
    spend(request, "signup")
    return social.signup(request)  # type: ignore[no-any-return]


def if_github(view: AnyView) -> AnyView:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponseBase:
        if not _has_github():
            raise Http404
        return view(request)

    return guarded


def ways_in(request: HttpRequest) -> dict[str, object]:
    """A context processor, since allauth's views draw some of these pages."""
    return {
        "signup_mode": settings.SIGNUP,
        "has_github": _has_github(),
        "has_mail_server": bool(settings.EMAIL_HOST),
    }


def _has_github() -> bool:
    return bool(settings.SOCIALACCOUNT_PROVIDERS["github"]["APPS"])

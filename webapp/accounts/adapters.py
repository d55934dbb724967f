"""Adapters that make allauth follow this site's rules."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from webapp.accounts import people
from webapp.accounts.email_addresses import send_confirmation_email
from webapp.accounts.mail import send_email, with_link
from webapp.accounts.models import Application, User
from webapp.accounts.services import revoke_access
from webapp.accounts.throttles import client_address
from webapp.accounts.validators import check_new_username

INACTIVE_MESSAGES = {
    Application.UNVERIFIED: "Confirm your email address first, by the link that we sent to it.",
    Application.WAITING: "Your account awaits an operator's approval. You will get an email.",
    Application.DECLINED: "An operator declined your request for an account.",
    "": "An operator has deactivated this account.",
}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return bool(settings.SIGNUP != "closed")

    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def is_safe_url(self, url: str) -> bool:
        """Use Django's check, since allauth's raises on an address that cannot be parsed."""
        return url_has_allowed_host_and_scheme(url, self.request.get_host())

    def clean_username(self, username: str, shallow: bool = False) -> str:
        people.delete_expired_applicants()
        check_new_username(username)
        return username

    def save_user(
        self, request: HttpRequest, user: User, form: BaseForm, commit: bool = True
    ) -> User:
        user.is_active, user.application = False, Application.UNVERIFIED
        super().save_user(request, user, form, commit)
        return user

    def set_password(self, user: User, password: str) -> None:
        """Set it from an emailed link, and revoke the tokens that an intruder may have made."""
        had_password = user.has_usable_password()
        super().set_password(user, password)
        if had_password:
            revoke_access(user)

    def pre_login(self, request: HttpRequest, user: User, **options: Any) -> HttpResponse | None:
        """Runs after a sign-up, and for GitHub. Passwords go through `forms.SignInForm`."""
        if EmailAddress.objects.filter(user=user, verified=True).exists():
            people.mark_verified(user)  # GitHub may have vouched for the address
        if user.is_active:
            return None
        if user.application == Application.UNVERIFIED:
            send_confirmation_email(request, user, user.email)
            return redirect("account_email_verification_sent")
        messages.warning(request, INACTIVE_MESSAGES[user.application])
        return redirect("sign-in")

    @transaction.atomic
    def confirm_email(self, request: HttpRequest, email_address: EmailAddress) -> bool:
        user = email_address.user
        former = user.email
        if not super().confirm_email(request, email_address):
            return False
        people.mark_verified(user)
        if not user.is_active:
            messages.warning(request, INACTIVE_MESSAGES[user.application])
        if former and former.lower() != user.email.lower():
            body = (
                f"The account {user} now uses {user.email} instead of this address. "
                "If you did not do this, tell the site's operator."
            )
            send_email(former, "Your email address was changed", body)
        return True

    def send_confirmation_mail(
        self, request: HttpRequest, emailconfirmation: Any, signup: bool
    ) -> None:
        address = emailconfirmation.email_address
        body = (
            f"Someone gave this address for the account {address.user}. If it was not you, "
            f"do nothing. Otherwise, confirm it within "
            f"{settings.ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS} days:"
        )
        path = reverse("account_confirm_email", args=[emailconfirmation.key])
        send_email(address.email, "Confirm your email address", with_link(body, path))

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        body = (
            f"Someone asked for a new password for your account, {user}. If it was not you, "
            "do nothing. This link works once, for a day:"
        )
        path = reverse("account_reset_password_from_key", args=[context["uid"], context["key"]])
        send_email(user.email, "Choose a new password", with_link(body, path))


class GitHubAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> Any:
        """Keep only the address on the form, of all those that GitHub knows."""
        chosen = form.cleaned_data["email"]
        known = sociallogin.email_addresses
        sociallogin.email_addresses = [each for each in known if each.email.lower() == chosen]
        return super().save_user(request, sociallogin, form)

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Any:
        return super().populate_user(request, sociallogin, {**data, "name": ""})  # never shown

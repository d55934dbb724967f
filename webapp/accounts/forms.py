from typing import Any

from allauth.account import forms as allauth
from allauth.core import context
from allauth.socialaccount import forms as social
from django import forms
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webapp.accounts.adapters import INACTIVE_MESSAGES
from webapp.accounts.email_addresses import (
    send_account_exists_email,
    send_confirmation_email,
    users_with_address,
)
from webapp.accounts.models import Application, Role, User
from webapp.accounts.people import delete_applicant
from webapp.accounts.services import find_by_username
from webapp.accounts.throttles import throttle_password_guess
from webapp.accounts.validators import USERNAME_RULE
from webapp.core.forms import EditForm

MAX_EMAIL_CHARACTERS = 254
PASSWORD_RULE = "At least 8 characters, and not a common one."


class SignInForm(AuthenticationForm):
    """Extends Django's form, since allauth's renames `username` and ignores its case.

    Two accounts that an operator made may differ only in case, and each keeps its own name.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = "Username or email"
        self.fields["username"].max_length = MAX_EMAIL_CHARACTERS  # type: ignore[attr-defined]
        self.fields["username"].widget.attrs["maxlength"] = MAX_EMAIL_CHARACTERS

    def clean_username(self) -> str:
        """Find the account first, so that all its spellings share one limit on guesses."""
        typed: str = self.cleaned_data["username"]
        user = find_by_username(typed) or _find_by_address(typed)
        return user.username if user else typed

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request is not None
        with throttle_password_guess(self.request, self.cleaned_data["username"]):
            try:
                return super().clean()
            except ValidationError:
                user = self._inactive_user()
                if user is None:
                    raise
        if user.application == Application.UNVERIFIED:
            send_confirmation_email(self.request, user, user.email)
        raise ValidationError(INACTIVE_MESSAGES[user.application])

    def _inactive_user(self) -> User | None:
        """Only someone who knows the password is told why it does not let them in."""
        user = User.objects.filter(username=self.cleaned_data["username"], is_active=False).first()
        return user if user and user.check_password(self.cleaned_data["password"]) else None


def _find_by_address(email: str) -> User | None:
    """An unconfirmed address counts only if no account has confirmed it."""
    found = users_with_address(email)[:2] or User.objects.filter(email__iexact=email)[:2]
    return found[0] if len(found) == 1 else None


class AdminSignInForm(SignInForm, AdminAuthenticationForm):
    pass


class _PlainStyleForm(forms.Form):
    """Makes allauth's forms look like the site's others."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        hints = {"username": f"Shown on boards. {USERNAME_RULE}", "password1": PASSWORD_RULE}
        for name, field in self.fields.items():
            field.widget.attrs.pop("placeholder", None)
            field.help_text = hints.get(name, "")
            field.label = str(field.label).capitalize()


class _BaseSignUpForm(_PlainStyleForm):
    def validate_unique_email(self, value: str) -> str:
        if len(value) > MAX_EMAIL_CHARACTERS:
            raise ValidationError(f"An address has {MAX_EMAIL_CHARACTERS} characters at most.")
        return value

    def try_save(self, request: HttpRequest) -> tuple[User | None, HttpResponse | None]:
        email = self.cleaned_data["email"]
        if users_with_address(email).exists():
            make_password(self.cleaned_data.get("password1"))  # to take as long as a real sign-up
            send_account_exists_email(request, email)
            return None, redirect("account_email_verification_sent")
        try:
            return self.save(request), None  # type: ignore[attr-defined]
        except IntegrityError:  # the same form, sent twice at once
            return None, redirect("account_email_verification_sent")


class SignUpForm(_BaseSignUpForm, allauth.SignupForm):  # type: ignore[misc]
    def clean_username(self) -> Any:
        """Let someone who mistyped their address start again with the same name and password."""
        name = self.cleaned_data["username"]
        earlier = User.objects.filter(username=name, application=Application.UNVERIFIED).first()
        if earlier is None:
            return super().clean_username()
        with throttle_password_guess(context.request, name):
            if earlier.check_password(self.data.get("password1", "")):
                delete_applicant(earlier)
            return super().clean_username()


class GitHubSignUpForm(_BaseSignUpForm, social.SignupForm):  # type: ignore[misc]
    pass


class ResetPasswordForm(_PlainStyleForm, allauth.ResetPasswordForm):  # type: ignore[misc]
    def clean_email(self) -> str:
        """Find only confirmed addresses. allauth would also write to unconfirmed ones."""
        email: str = self.cleaned_data["email"]
        self.users = list(users_with_address(email))
        return email


class NewPasswordForm(_PlainStyleForm, allauth.ResetPasswordKeyForm):  # type: ignore[misc]
    pass


class EmailForm(forms.Form):
    email = forms.EmailField(label="New address", max_length=MAX_EMAIL_CHARACTERS)
    password = forms.CharField(
        label="Your password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, *args: Any, request: HttpRequest, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.request, self.user = request, user
        if not user.has_usable_password():
            del self.fields["password"]

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"].lower()
        validate_email(email)  # again: İ passes, and its lower case is two characters
        if email == self.user.email.lower():
            raise ValidationError("That is your address already.")
        return email

    def clean_password(self) -> None:
        """An address can reset the password, so an unattended browser must not change it."""
        with throttle_password_guess(self.request, self.user.username):
            if not self.user.check_password(self.cleaned_data["password"]):
                raise ValidationError("That is not your password.")


class TokenForm(forms.Form):
    name = forms.CharField(label="Token name", max_length=80, help_text="Where you will use it.")


class TeamForm(forms.Form):
    name = forms.CharField(label="Team name", max_length=60, help_text="Shown on boards.")


class InviteForm(forms.Form):
    username = forms.CharField(max_length=150, help_text="They join when they accept.")


class RoleForm(EditForm):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=Role)
    has_quotas = forms.BooleanField(required=False)

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, auto_id=False, **kwargs)
        self.set_current_from(user)

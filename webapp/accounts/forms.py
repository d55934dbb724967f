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

from webapp.accounts.adapters import WHY_NOT
from webapp.accounts.addresses import ask_to_confirm, holders_of, remind_of_account
from webapp.accounts.models import Application, Role, User
from webapp.accounts.names import USERNAME_RULE
from webapp.accounts.people import forget
from webapp.accounts.throttles import guessing_password
from webapp.core.edit_forms import EditForm

MAX_EMAIL_CHARACTERS = 254
PASSWORD_RULE = "At least 8 characters, and not a common one."


class SignInForm(AuthenticationForm):
    """Django's rather than allauth's, which renames `username` and ignores its case."""

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request is not None
        with guessing_password(self.request, self.cleaned_data["username"]):
            try:
                return super().clean()
            except ValidationError:
                user = self._inactive_user()
                if user is None:
                    raise
        if user.application == Application.UNVERIFIED:
            ask_to_confirm(self.request, user, user.email)
        raise ValidationError(WHY_NOT[user.application])

    def _inactive_user(self) -> User | None:
        """Only someone who knows the password is told why it does not let them in."""
        user = User.objects.filter(username=self.cleaned_data["username"], is_active=False).first()
        return user if user and user.check_password(self.cleaned_data["password"]) else None


class AdminSignInForm(SignInForm, AdminAuthenticationForm):
    pass


class _Plain(forms.Form):
    """allauth's forms, drawn like the site's others."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        hints = {"username": f"Shown on boards. {USERNAME_RULE}", "password1": PASSWORD_RULE}
        for name, field in self.fields.items():
            field.widget.attrs.pop("placeholder", None)
            field.help_text = hints.get(name, "")
            field.label = str(field.label).capitalize()


class _SigningUp(_Plain):
    def validate_unique_email(self, value: str) -> str:
        if len(value) > MAX_EMAIL_CHARACTERS:
            raise ValidationError(f"An address has {MAX_EMAIL_CHARACTERS} characters at most.")
        return value

    def try_save(self, request: HttpRequest) -> tuple[User | None, HttpResponse | None]:
        email = self.cleaned_data["email"]
        if holders_of(email).exists():
            make_password(self.cleaned_data.get("password1"))  # to take as long as a real sign-up
            remind_of_account(request, email)
            return None, redirect("account_email_verification_sent")
        try:
            return self.save(request), None  # type: ignore[attr-defined]
        except IntegrityError:  # the same form, sent twice at once
            return None, redirect("account_email_verification_sent")


class SignUpForm(_SigningUp, allauth.SignupForm):  # type: ignore[misc]
    def clean_username(self) -> Any:
        """Whoever mistyped their address starts again with the same name and password."""
        name = self.cleaned_data["username"]
        earlier = User.objects.filter(username=name, application=Application.UNVERIFIED).first()
        if earlier is None:
            return super().clean_username()
        with guessing_password(context.request, name):
            if earlier.check_password(self.data.get("password1", "")):
                forget(earlier)
            return super().clean_username()


class GitHubSignUpForm(_SigningUp, social.SignupForm):  # type: ignore[misc]
    pass


class ResetPasswordForm(_Plain, allauth.ResetPasswordForm):  # type: ignore[misc]
    def clean_email(self) -> str:
        """allauth would also write to an address that was never confirmed."""
        email: str = self.cleaned_data["email"]
        self.users = list(holders_of(email))
        return email


class NewPasswordForm(_Plain, allauth.ResetPasswordKeyForm):  # type: ignore[misc]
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
        with guessing_password(self.request, self.user.username):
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
        self.show_row(user)

from typing import Any, ClassVar

from allauth.account import admin as allauth
from allauth.socialaccount import admin as social
from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.http import HttpRequest

from webapp.accounts.forms import AdminSignInForm
from webapp.accounts.models import Membership, Team, User
from webapp.accounts.services import current_user, record_access_change
from webapp.accounts.teams import owns_anything
from webapp.accounts.validators import check_team_name, require_unlike_teams
from webapp.core.forms import EditForm

RIGHTS_FIELDS = ("is_active", "is_staff", "is_superuser")

admin.site.login_form = AdminSignInForm
# Edits to these would go round `User.email` and the settings.
admin.site.unregister(
    [allauth.EmailAddress, social.SocialAccount, social.SocialApp, social.SocialToken]
)


class _UsernameCheckForm(forms.ModelForm[User]):
    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        if "username" in self.changed_data and "username" in self.cleaned_data:
            require_unlike_teams(self.cleaned_data["username"])
        return cleaned


class NewUserForm(_UsernameCheckForm, AdminUserCreationForm[User]):
    pass


class UserForm(EditForm, _UsernameCheckForm, UserChangeForm[User]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        guarded = [
            name for name in (*RIGHTS_FIELDS, "is_reviewer", "has_quotas") if name in self.fields
        ]
        self.show({name: getattr(self.instance, name) for name in guarded})

    def clean(self) -> dict[str, Any] | None:
        if not self.errors:
            self.whole()
        return super().clean()


@admin.register(User)
class UserAdmin(auth.UserAdmin[User]):
    """No operator can take their own rights away here, so one always remains."""

    form, add_form = UserForm, NewUserForm
    list_display = ("username", "email", "role", "has_quotas", "is_active", "application")
    list_filter = ("is_staff", "is_reviewer", "has_quotas", "is_active", "application")
    fieldsets: ClassVar[Any] = (
        *(auth.UserAdmin.fieldsets or ()),
        ("Medalboard", {"fields": ("is_reviewer", "has_quotas", "application", "wants_notices")}),
        (None, {"fields": ("seen",), "classes": ["hidden"]}),
    )

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        is_applicant = obj and obj.application  # approved under People, which tells them
        return ("application", *(RIGHTS_FIELDS if is_applicant or obj == request.user else ()))

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        before = User.objects.filter(pk=obj.pk).first()
        super().save_model(request, obj, form, change)
        if before:
            record_access_change(before, by=current_user(request))
        if "email" in form.changed_data:  # links sent to earlier addresses stop working
            allauth.EmailAddress.objects.filter(user=obj).delete()


class TeamForm(forms.ModelForm[Team]):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if "name" in self.changed_data:
            check_team_name(name, of=self.instance)
        return name


class MembershipInline(admin.TabularInline[Membership, Team]):
    model = Membership
    autocomplete_fields = ("user",)
    extra = 0


@admin.register(Team)
class TeamAdmin(admin.ModelAdmin[Team]):
    form = TeamForm
    inlines = (MembershipInline,)
    list_display = ("name", "created_at")
    search_fields = ("name",)

    def has_delete_permission(self, request: HttpRequest, obj: Team | None = None) -> bool:
        return not (obj and owns_anything(obj)) and super().has_delete_permission(request, obj)

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.accounts.services import issue_token, signed_in
from webapp.core.forms import refusals_on


class TokenForm(forms.Form):
    name = forms.CharField(label="Token name", max_length=80, help_text="Where you will use it.")


class ChangePassword(SuccessMessageMixin[forms.Form], PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("account")
    success_message = "Your password was changed."


@login_required
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form, new_token = TokenForm(request.POST or None), None
    if form.is_valid():
        with refusals_on(form):
            new_token = issue_token(user=user, name=form.cleaned_data["name"])
            form = TokenForm()
    context = {"form": form, "new_token": new_token, "tokens": user.api_tokens.all()}
    return render(request, "accounts/account.html", context)


@login_required
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    get_object_or_404(signed_in(request).api_tokens, pk=pk).delete()
    messages.success(request, "The token was revoked.")
    return redirect("account")

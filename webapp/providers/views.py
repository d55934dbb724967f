from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_as_messages
from webapp.providers import services
from webapp.providers.models import AllowedHost, Provider


@login_required
@require_safe
def keys_page(request: HttpRequest) -> HttpResponse:
    saved = dict(signed_in(request).provider_keys.values_list("provider", "saved_at"))
    providers = Provider.objects.prefetch_related("offered")
    context = {
        "providers": [(provider, saved.get(provider.pk)) for provider in providers],
        "hosts": AllowedHost.objects.all(),
    }
    return render(request, "providers/keys.html", context)


@sensitive_post_parameters()
@login_required
@require_POST
def change_key(request: HttpRequest, pk: str) -> HttpResponse:
    user, provider = signed_in(request), get_object_or_404(Provider, pk=pk)
    if "remove" in request.POST:
        services.remove_key(owner=user, provider=provider)
        messages.success(request, f"Your key for {provider} was removed.")
        return redirect("model-keys")
    with refusals_as_messages(request):
        services.save_key(owner=user, provider=provider, key=request.POST.get("key", "").strip())
        messages.success(request, f"Your key for {provider} was saved.")
    return redirect("model-keys")

from collections import defaultdict

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from benchmark.sandbox.usage import ModelUsage, Usage
from webapp.accounts.services import current_user
from webapp.core.forms import errors_as_messages
from webapp.providers import services
from webapp.providers.models import AllowedHost, Provider
from webapp.providers.services import get_usage_by_entry

SHOWN_ENTRIES = 50


@login_required
@require_safe
def keys_page(request: HttpRequest) -> HttpResponse:
    saved = dict(current_user(request).provider_keys.values_list("provider", "saved_at"))
    providers = Provider.objects.prefetch_related("offered")
    by_entry = get_usage_by_entry(current_user(request))
    spent = Usage.spent_in(by_entry.values()).models
    used: defaultdict[Provider | None, ModelUsage] = defaultdict(ModelUsage)
    keyed_first = sorted(providers, key=lambda each: each.pk not in saved)
    for name, usage in spent.items():
        used[services.find_provider(name, keyed_first)] += usage
    context = {
        "providers": [(each, saved.get(each.pk), used[each]) for each in providers],
        "spending": list(by_entry.items())[:SHOWN_ENTRIES],
        "hosts": AllowedHost.objects.all(),
    }
    return render(request, "providers/keys.html", context)


@sensitive_post_parameters()
@login_required
@require_POST
def change_key(request: HttpRequest, pk: str) -> HttpResponse:
    user, provider = current_user(request), get_object_or_404(Provider, pk=pk)
    if "remove" in request.POST:
        services.remove_key(owner=user, provider=provider)
        messages.success(request, f"Your key for {provider} was removed.")
        return redirect("model-keys")
    with errors_as_messages(request):
        services.save_key(owner=user, provider=provider, key=request.POST.get("key", "").strip())
        messages.success(request, f"Your key for {provider} was saved.")
    return redirect("model-keys")

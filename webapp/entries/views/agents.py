from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_on
from webapp.entries import services
from webapp.entries.forms import LaunchForm
from webapp.entries.selectors import agents_for


@login_required
def agent_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in(request)
    agent = get_object_or_404(agents_for(user), pk=pk)
    form = LaunchForm(request.POST or None, user=user, initial={"name": agent.name})
    if form.is_valid():
        chosen = dict(form.cleaned_data)
        versions = chosen.pop("competitions")
        with refusals_on(form):
            entry = services.launch_entry(owner=user, agent=agent, versions=versions, **chosen)
            return redirect(entry)
    # In a template, `.items` would find a variable of that name first.
    pairs = {"variables": agent.variables.items(), "model_aliases": agent.model_aliases.items()}
    return render(request, "entries/agent.html", {"agent": agent, "form": form, **pairs})

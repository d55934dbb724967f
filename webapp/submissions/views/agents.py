from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts.models import User
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_as_messages, refusals_on
from webapp.entries.models import Agent
from webapp.entries.selectors import agents_for
from webapp.submissions import agents, launching
from webapp.submissions.forms import LaunchForm
from webapp.submissions.launching import Estimate, estimate_launch


@login_required
def agent_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in(request)
    agent = get_object_or_404(agents_for(user), pk=pk)
    form = LaunchForm(request.POST or None, user=user, agent=agent, initial={"name": agent.name})
    if form.is_valid() and "estimate" not in request.POST:
        chosen = dict(form.cleaned_data)
        versions = chosen.pop("competitions")
        with refusals_on(form):
            entry = launching.launch_entry(owner=user, agent=agent, versions=versions, **chosen)
            return redirect(entry)
    # In a template, `.items` would find a variable of that name first.
    pairs = {"variables": agent.variables.items(), "model_aliases": agent.model_aliases.items()}
    context = {
        "agent": agent,
        "form": form,
        "estimate": _estimate(form, user, agent),
        "can_remove": agent.is_removable_by(user) and agent.archive and not agent.is_needed,
        **pairs,
    }
    return render(request, "entries/agent.html", context)


@login_required
@require_POST
def launch_cost(request: HttpRequest, pk: int) -> HttpResponse:
    """The part of the launch form that follows what is chosen."""
    user = signed_in(request)
    agent = get_object_or_404(agents_for(user), pk=pk)
    form = LaunchForm(request.POST, user=user, agent=agent)
    form.full_clean()
    return render(request, "entries/launch_cost.html", {"estimate": _estimate(form, user, agent)})


@login_required
@require_POST
def remove_image(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in(request)
    agent = get_object_or_404(agents_for(user), pk=pk)
    agent.require_remover(user)
    with refusals_as_messages(request):
        agents.remove_image(agent)
        messages.success(request, "The image was removed.")
    return redirect(agent)


def _estimate(form: LaunchForm, user: User, agent: Agent) -> Estimate | None:
    """From the fields that are valid so far."""
    chosen = form.cleaned_data if form.is_bound else {}
    suite, track = chosen.get("suite"), chosen.get("track")
    competitions = suite.versions.count() if suite else len(chosen.get("competitions", ()))
    runs = competitions * len(chosen.get("seeds", ()))
    if not (runs and track):
        return None
    return estimate_launch(
        owner=user,
        agent=agent,
        runs=runs,
        track=track,
        time_limit_s=chosen.get("time_limit_s"),
        team=chosen.get("team"),
    )

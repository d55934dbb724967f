from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_on
from webapp.core.uploads import accepts_upload
from webapp.entries import agents, services
from webapp.entries.agent_forms import AgentForm
from webapp.entries.forms import LaunchForm
from webapp.entries.selectors import agents_for


@accepts_upload(MAX_ARCHIVE_BYTES)
@login_required
def upload_agent(request: HttpRequest) -> HttpResponse:
    form = AgentForm(request.POST, request.FILES) if request.method == "POST" else AgentForm()
    if form.is_valid():
        with refusals_on(form):
            return redirect(agents.submit_agent(owner=signed_in(request), **form.cleaned_data))
    return render(request, "entries/upload_agent.html", {"form": form})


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
    return render(request, "entries/agent.html", {"agent": agent, "form": form})

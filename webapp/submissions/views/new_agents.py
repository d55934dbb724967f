"""The forms that make an agent. They answer their script in JSON, and a plain browser in HTML."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.core.forms import refusals_on
from webapp.core.uploads import accepts_upload
from webapp.entries.models import Agent
from webapp.submissions import agents, image_uploads
from webapp.submissions.agent_forms import AgentFields, AgentForm, ReuseForm

BEFORE_UPLOAD = "before-upload"  # a mistake is best found before 40 GiB are sent


@accepts_upload(MAX_ARCHIVE_BYTES)
@login_required
def upload_agent(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form = AgentForm(*_sent(request), user=user, file_follows=BEFORE_UPLOAD in request.GET)
    context = {"form": form, "uploads": image_uploads.uploads_of(user)}
    return _answer(request, form) or render(request, "entries/upload_agent.html", context)


@login_required
def reuse_image(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Agent.objects.exclude(digest=""), owner=signed_in(request), pk=pk)
    form = ReuseForm(*_sent(request), source=source)
    context = {"form": form, "source": source}
    return _answer(request, form, source) or render(request, "entries/reuse_image.html", context)


@require_POST
@login_required
def discard_upload(request: HttpRequest, pk: int) -> HttpResponse:
    for upload in image_uploads.uploads_of(signed_in(request)).filter(pk=pk):
        image_uploads.discard_upload(upload)
    return redirect("upload-agent")


def _sent(request: HttpRequest) -> tuple[Any, ...]:
    return (request.POST, request.FILES) if request.method == "POST" else ()


def _answer(
    request: HttpRequest, form: AgentFields, source: Agent | None = None
) -> HttpResponse | None:
    """None when the page should be drawn."""
    from_script = form.is_bound and not request.accepts("text/html")
    if form.is_valid():
        with refusals_on(form):
            if BEFORE_UPLOAD in request.GET:
                agents.resolve_settings(from_agent=source, **form.cleaned_settings())
                return JsonResponse({})
            owner = signed_in(request)
            agent = agents.submit_agent(owner=owner, from_agent=source, **form.cleaned_data)
            url = agent.get_absolute_url()
            return JsonResponse({"url": url}) if from_script else redirect(url)
    if from_script:
        return JsonResponse({"errors": form.errors})
    if form.data.get("secrets") or form.files:
        form.add_error(None, "Nothing was saved. Give any files and secrets again.")
    return None

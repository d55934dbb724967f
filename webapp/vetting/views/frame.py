"""The frame around each of a draft's steps: its list of steps, and its job's progress."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from webapp.core.staff import staff_only
from webapp.vetting import guide, jobs
from webapp.vetting.models import Draft, Job, JobKind


def find_draft(pk: int) -> Draft:
    return get_object_or_404(Draft.objects.select_related("based_on__data", "author"), pk=pk)


def step_page(request: HttpRequest, draft: Draft, name: str, **context: Any) -> HttpResponse:
    steps = guide.steps_of(draft)
    position = next(index for index, step in enumerate(steps) if step.name == name)
    job = draft.jobs.last()
    is_its_step = job is not None and _step_of(job) == name
    context |= {
        "draft": draft,
        "steps": steps,
        "step": steps[position],
        "following": steps[position + 1] if position + 1 < len(steps) else None,
        "job": job if job and (job.is_running or is_its_step) else None,
        "is_blocked": bool(guide.open_failures(draft)),
        "is_busy": job is not None and job.is_running and is_its_step,
    }
    return render(request, f"vetting/steps/{name}.html", context)


@staff_only
@require_safe
def draft_home(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(f"draft-{guide.next_step(find_draft(pk)).name}", pk)


@staff_only
@require_safe
def job_progress(request: HttpRequest, pk: int) -> HttpResponse:
    """Only the job's own step is loaded again at its end: on another, someone may be typing."""
    job = get_object_or_404(Job.objects.select_related("draft"), pk=pk)
    if not job.is_running and request.GET.get("step") == _step_of(job):
        return HttpResponseClientRedirect(redirect(f"draft-{_step_of(job)}", job.draft_id).url)
    context = {"job": job, "step": {"name": request.GET.get("step", "")}, "says_done": True}
    return render(request, "vetting/parts/job.html", context)


@staff_only
@require_POST
def cancel_job(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    if job.is_running:
        jobs.cancel_job(job.draft)
    return redirect(f"draft-{_step_of(job)}", job.draft_id)


def _step_of(job: Job) -> str:
    return guide.STEP_OF_JOB[JobKind(job.kind)]

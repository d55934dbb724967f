"""The draft wizard: a page for each section, and the progress of the draft's task."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from benchmark import kaggle, preparing
from webapp.accounts.models import AuditEvent
from webapp.accounts.services import current_user
from webapp.core.forms import bind_form, errors_as_messages, errors_on_form, is_action_posted
from webapp.core.validation import accepts_upload
from webapp.core.views import staff_only
from webapp.vetting import approval, draft_tasks, drafts, versions, wizard
from webapp.vetting.forms import FactsForm, ReasonForm
from webapp.vetting.models import UNDECIDED_STATES, Draft, DraftTask, TaskKind, TaskState
from webapp.vetting.selectors import (
    find_giveaways,
    get_blocking_failures,
    get_categories,
    get_findings,
)
from webapp.vetting.wizard_forms import (
    MAX_DESCRIPTION_CHARACTERS,
    ApprovalForm,
    DescriptionForm,
    FolderForm,
    GraderForm,
    KaggleForm,
    LeaderboardForm,
    LinesForm,
    OverrideForm,
    RecipeForm,
    RecipeTextForm,
    UploadForm,
    parse_editable_recipe,
)


@staff_only
@require_safe
def draft_home(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(f"draft-{wizard.get_next_section(_get_draft(pk)).name}", pk)


@staff_only
def facts(request: HttpRequest, pk: int) -> HttpResponse:
    draft = _get_draft(pk)
    form = bind_form(request, FactsForm, draft=draft)
    if form.is_valid():
        with errors_on_form(form):
            drafts.edit_texts(user=current_user(request), draft=draft, values=form.edits())
            return redirect("draft-data", pk)
    return _render_section(request, draft, "facts", form=form, categories=get_categories())


@accepts_upload(draft_tasks.MAX_UPLOAD_BYTES, operators_only=True)
@staff_only
def raw_data(request: HttpRequest, pk: int) -> HttpResponse:
    draft = _get_draft(pk)
    if is_action_posted(request, "keep"):
        with errors_as_messages(request):
            drafts.revert_to_base_data(user=current_user(request), draft=draft)
            draft_tasks.remove_unused_files(draft)
        return redirect(request.path)
    forms = {
        "upload": bind_form(request, UploadForm, "upload"),
        "folder": bind_form(request, FolderForm, "folder"),
        "kaggle": _kaggle_form(request, draft),
    }
    services: dict[str, Any] = {
        "upload": draft_tasks.upload_raw,
        "folder": draft_tasks.use_folder,
        "kaggle": draft_tasks.download_raw,
    }
    for name, form in forms.items():
        if form.is_valid():
            with errors_on_form(form):
                services[name](user=current_user(request), draft=draft, **form.cleaned_data)
                return redirect(request.path)
    return _render_section(request, draft, "data", forms=forms, no_kaggle=kaggle.why_unavailable())


@staff_only
def recipe(request: HttpRequest, pk: int) -> HttpResponse:
    draft = _get_draft(pk)
    unfinished = _unfinished_recipe(draft)
    text = unfinished or draft.recipe or preparing.bundled_recipe(draft.competition_id) or ""
    tables = [each for each in (draft.raw_survey or {}).get("tables", []) if "columns" in each]
    values = parse_editable_recipe(text)
    table = _choose_table(tables, request.GET.get("table") or values.get("table"))

    text_form = bind_form(request, RecipeTextForm, "text", initial={"recipe": text})
    form = None
    if table:
        others = [each["path"] for each in tables if each is not table]
        form = bind_form(request, RecipeForm, table=table, others=others, recipe=text)
    for submitted in (form, text_form):
        if submitted and submitted.is_valid():
            with errors_on_form(submitted):
                draft_tasks.prepare_data(
                    user=current_user(request), draft=draft, recipe=submitted.to_yaml()
                )
                return redirect(request.path + ("?as=yaml" if submitted is text_form else ""))
    fits_form = not text or bool(values)
    as_text = request.GET.get("as") == "yaml" or is_action_posted(request, "text") or not fits_form
    context = {
        "form": form,
        "text_form": text_form,
        "tables": tables,
        "table": table,
        "as_text": as_text,
        "fits_form": fits_form,
        "is_unfinished": unfinished not in ("", draft.recipe),
    }
    return _render_section(request, draft, "recipe", **context)


@staff_only
def grader(request: HttpRequest, pk: int) -> HttpResponse:
    draft = _get_draft(pk)
    form = bind_form(request, GraderForm, draft=draft)
    if form.is_valid():
        with errors_on_form(form):
            user = current_user(request)
            form.whole()
            drafts.set_grader(user=user, draft=draft, grader=form.grader, metric=form.metric_name)
            return redirect("draft-field", pk)
    return _render_section(request, draft, "grader", form=form)


@accepts_upload(kaggle.MAX_LEADERBOARD_BYTES, operators_only=True)
@staff_only
def field(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = _get_draft(pk), current_user(request)
    upload = bind_form(request, LeaderboardForm, "upload", initial={"kind": draft.field_kind})
    fetch = _kaggle_form(request, draft)
    current_lines = {name: (draft.chosen_lines or {}).get(name) for name in drafts.MEDAL_LINES}
    lines = bind_form(request, LinesForm, "lines", current=current_lines)
    if upload.is_valid():
        with errors_on_form(upload):
            kind, source = upload.cleaned_data["kind"], upload.cleaned_data["file"].name
            board = upload.leaderboard
            drafts.set_field(user=user, draft=draft, leaderboard=board, kind=kind, source=source)
            return redirect(request.path)
    if fetch.is_valid():
        with errors_on_form(fetch):
            draft_tasks.fetch_leaderboard(user=user, draft=draft, **fetch.cleaned_data)
            return redirect(request.path)
    if lines.is_valid():
        with errors_on_form(lines):
            drafts.set_medal_lines(user=user, draft=draft, lines=lines.lines)
            return redirect(request.path)
    forms = {"upload": upload, "kaggle": fetch, "lines": lines}
    return _render_section(request, draft, "field", forms=forms, no_kaggle=kaggle.why_unavailable())


@accepts_upload(2 * 4 * MAX_DESCRIPTION_CHARACTERS, operators_only=True)  # two texts in UTF-8
@staff_only
def description(request: HttpRequest, pk: int) -> HttpResponse:
    draft = _get_draft(pk)
    form = bind_form(request, DescriptionForm, draft=draft)
    if form.is_valid():
        with errors_on_form(form):
            drafts.edit_texts(user=current_user(request), draft=draft, values=form.edits())
            if "then" in request.POST:
                return redirect("draft-checks", pk)
            messages.success(request, "The descriptions are saved.")
            return redirect(request.path)
    return _render_section(
        request, draft, "description", form=form, giveaways=find_giveaways(draft)
    )


@staff_only
def checks(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = _get_draft(pk), current_user(request)
    if is_action_posted(request, "run"):
        with errors_as_messages(request):
            draft_tasks.run_checks(user=user, draft=draft)
        return redirect(request.path)
    submitted = bind_form(request, OverrideForm, "override")
    if submitted.is_valid():
        with errors_on_form(submitted):
            approval.override_check(user=user, draft=draft, **submitted.cleaned_data)
            return redirect(request.path)
    findings = get_findings(draft)
    can_override = draft.state in UNDECIDED_STATES
    for finding in findings:
        if can_override and finding["verdict"] == "failed" and not finding["override"]:
            finding["form"] = _override_form(draft, finding, submitted)
    incomplete = wizard.get_incomplete_sections(draft, wizard.REQUIRED_FOR_CHECKS)
    context = {"findings": findings, "incomplete": incomplete, "override_form": submitted}
    return _render_section(request, draft, "checks", **context)


@staff_only
def review(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = _get_draft(pk), current_user(request)
    buttons = {"submit": approval.submit_for_review, "clear": approval.delete_files}
    for action, service in buttons.items():
        if is_action_posted(request, action):
            with errors_as_messages(request):
                service(user=user, draft=draft)
            return redirect(request.path)

    decisions: dict[str, tuple[type[Form], Callable[..., object]]] = {
        "reopen": (ReasonForm, approval.reopen),
        "reject": (ReasonForm, approval.reject),
        "approve": (ApprovalForm, approval.approve),
    }
    forms, refusals = {}, []
    for action, (form_class, decision) in decisions.items():
        forms[action] = form = bind_form(
            request, form_class, action, initial={"round": draft.round}
        )
        if form.is_valid():
            try:
                if decision(user=user, draft=draft, **form.cleaned_data):
                    messages.success(request, f"{draft.title} is approved, and open for entries.")
                return redirect(request.path)
            except ValidationError as error:
                # Shown at the top of the page, which may no longer have this form.
                refusals = error.messages
                form.data = request.POST.copy()
                form.data["round"] = str(draft.round)  # the page now shows this round
    context = {"forms": forms, "refusals": refusals, **_review_context(request, draft)}
    return _render_section(request, draft, "review", **context)


@staff_only
@require_safe
def task_progress(request: HttpRequest, pk: int) -> HttpResponse:
    """When a task ends, only its own section reloads: someone may be typing in another."""
    task = get_object_or_404(DraftTask.objects.select_related("draft"), pk=pk)
    if not task.is_running and request.GET.get("step") == _section_of(task):
        return HttpResponseClientRedirect(redirect(f"draft-{_section_of(task)}", task.draft_id).url)
    context = {"task": task, "section": {"name": request.GET.get("step", "")}, "show_success": True}
    return render(request, "vetting/parts/task.html", context)


@staff_only
@require_POST
def cancel_task(request: HttpRequest, pk: int) -> HttpResponse:
    task = get_object_or_404(DraftTask, pk=pk)
    if task.is_running:
        draft_tasks.cancel_running_task(task.draft)
    return redirect(f"draft-{_section_of(task)}", task.draft_id)


def _get_draft(pk: int) -> Draft:
    return get_object_or_404(Draft.objects.select_related("based_on__data", "author"), pk=pk)


def _render_section(request: HttpRequest, draft: Draft, name: str, **context: Any) -> HttpResponse:
    sections = wizard.get_sections(draft)
    position = next(index for index, section in enumerate(sections) if section.name == name)
    task = draft.tasks.last()
    is_task_section = task is not None and _section_of(task) == name
    context |= {
        "draft": draft,
        "sections": sections,
        "section": sections[position],
        "next_section": sections[position + 1] if position + 1 < len(sections) else None,
        "task": task if task and (task.is_running or is_task_section) else None,
        "is_blocked": bool(get_blocking_failures(draft)),
        "is_busy": task is not None and task.is_running and is_task_section,
    }
    return render(request, f"vetting/wizard/{name}.html", context)


def _section_of(task: DraftTask) -> str:
    return wizard.SECTION_OF_TASK[TaskKind(task.kind)]


def _unfinished_recipe(draft: Draft) -> str:
    """The last recipe that was tried, if it made no data and the draft can still be edited."""
    last = draft.tasks.filter(kind=TaskKind.PREPARE).last()
    is_unfinished = last and last.state != TaskState.FINISHED and draft.is_editable
    return str(last.inputs["recipe"]) if last and is_unfinished else ""


def _kaggle_form(request: HttpRequest, draft: Draft) -> KaggleForm:
    return bind_form(request, KaggleForm, "kaggle", initial={"address": draft.competition_id})


def _choose_table(tables: list[dict[str, Any]], path: object) -> dict[str, Any] | None:
    """The requested table, or else the one most likely to hold the training data."""
    return max(
        tables, key=lambda t: (t["path"] == path, "train" in t["path"].lower()), default=None
    )


def _override_form(draft: Draft, finding: dict[str, Any], submitted: OverrideForm) -> OverrideForm:
    """The form for one failed check. If it was refused, it keeps the reason that was typed."""
    assert draft.checked_at is not None
    initial = {"check": finding["check"], "checked_at": draft.checked_at.isoformat()}
    if submitted.data.get("check") == finding["check"]:
        initial["reason"] = submitted.data.get("reason", "")
    return OverrideForm(initial=initial, auto_id=f"{finding['check']}_%s")


def _review_context(request: HttpRequest, draft: Draft) -> dict[str, Any]:
    approvals = draft.valid_approvals
    is_complete = draft.data is not None and draft.thresholds is not None
    return {
        "incomplete": wizard.get_incomplete_sections(draft, wizard.REQUIRED_FOR_REVIEW),
        "findings": get_findings(draft),
        "failures": get_blocking_failures(draft),
        "differences": versions.changes_from_base(draft) if is_complete else [],
        "giveaways": find_giveaways(draft),
        "approvals": approvals,
        "approvals_needed": settings.APPROVALS,
        "may_approve": len(approvals) >= settings.APPROVALS
        or all(each.reviewer != request.user for each in approvals),
        "events": AuditEvent.objects.filter(draft_id=draft.pk).select_related("actor"),
    }

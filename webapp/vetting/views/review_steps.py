"""The steps that judge a draft: its checks and its review."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webapp.accounts.models import AuditEvent
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, is_asked, refusals_as_messages, refusals_on
from webapp.core.staff import staff_only
from webapp.vetting import guide, jobs, publishing, review
from webapp.vetting.forms.fields import ReasonForm
from webapp.vetting.forms.review import ApprovalForm, OverrideForm
from webapp.vetting.models import Draft
from webapp.vetting.models.draft import UNDECIDED
from webapp.vetting.selectors import giveaways_in
from webapp.vetting.views.frame import find_draft, step_page


@staff_only
def checks(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = find_draft(pk), signed_in(request)
    if is_asked(request, "run"):
        with refusals_as_messages(request):
            jobs.run_checks(user=user, draft=draft)
        return redirect(request.path)
    sent = form_for(request, OverrideForm, "override")
    if sent.is_valid():
        with refusals_on(sent):
            review.override(user=user, draft=draft, **sent.cleaned_data)
            return redirect(request.path)
    findings = guide.findings_of(draft)
    for finding in findings:
        if finding["verdict"] == "failed" and not finding["override"] and draft.state in UNDECIDED:
            finding["form"] = _override_form(draft, finding, sent)
    lacking = [
        step for step in guide.steps_of(draft) if step.name in guide.CHECKED_STEPS and step.lacks
    ]
    context = {"findings": findings, "lacking": lacking, "refused": sent}
    return step_page(request, draft, "checks", **context)


@staff_only
def decide(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = find_draft(pk), signed_in(request)
    for action, press in {"submit": review.submit, "clear": review.delete_files}.items():
        if is_asked(request, action):
            with refusals_as_messages(request):
                press(user=user, draft=draft)
            return redirect(request.path)

    decisions: dict[str, tuple[type[Form], Callable[..., object]]] = {
        "reopen": (ReasonForm, review.reopen),
        "reject": (ReasonForm, review.reject),
        "approve": (ApprovalForm, review.approve),
    }
    forms, refusals = {}, []
    for action, (form_class, decision) in decisions.items():
        forms[action] = form = form_for(request, form_class, action, initial={"round": draft.round})
        if form.is_valid():
            try:
                if decision(user=user, draft=draft, **form.cleaned_data):
                    messages.success(request, f"{draft.title} is approved, and open for entries.")
                return redirect(request.path)
            except (
                ValidationError
            ) as error:  # said above the page, which may no longer have the form
                refusals = error.messages
                form.data = request.POST.copy()
                form.data["round"] = str(draft.round)  # the page now shows this round
    context = {"forms": forms, "refusals": refusals, **_evidence(request, draft)}
    return step_page(request, draft, "review", **context)


def _override_form(draft: Draft, finding: dict[str, Any], sent: OverrideForm) -> OverrideForm:
    """With the reason that was typed, if that was refused."""
    assert draft.checked_at is not None
    initial = {"check": finding["check"], "checked_at": draft.checked_at.isoformat()}
    if sent.data.get("check") == finding["check"]:
        initial["reason"] = sent.data.get("reason", "")
    return OverrideForm(initial=initial, auto_id=f"{finding['check']}_%s")


def _evidence(request: HttpRequest, draft: Draft) -> dict[str, Any]:
    approvals = draft.valid_approvals
    steps = guide.steps_of(draft)
    is_whole = draft.data is not None and draft.thresholds is not None
    return {
        "lacking": [step for step in steps if step.name in guide.REVIEWED_STEPS and step.lacks],
        "findings": guide.findings_of(draft),
        "failures": guide.open_failures(draft),
        "differences": publishing.differences(draft) if is_whole else [],
        "giveaways": giveaways_in(draft),
        "approvals": approvals,
        "approvals_needed": settings.APPROVALS,
        "may_approve": len(approvals) >= settings.APPROVALS
        or all(each.reviewer != request.user for each in approvals),
        "events": AuditEvent.objects.filter(draft_id=draft.pk).select_related("actor"),
    }

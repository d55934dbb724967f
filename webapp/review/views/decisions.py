"""Deciding on a run or an entry, replying, and the public log."""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_on
from webapp.core.listing import page_of
from webapp.core.staff import reviewers_only
from webapp.entries.models import Entry, Run
from webapp.entries.selectors import own_entry
from webapp.review import history, moderating
from webapp.review.forms import ReasonForm, ReplyForm
from webapp.review.inspecting import check_again, request_inspections
from webapp.review.models import Check
from webapp.review.selectors import public_decisions


@reviewers_only
def judge_run(request: HttpRequest, pk: int, disqualified: bool) -> HttpResponse:
    run = _judged_run(request, pk)
    decide = partial(
        moderating.set_disqualified, reviewer=signed_in(request), run=run, disqualified=disqualified
    )
    if disqualified:
        words = ("Disqualify", f"run {pk}", "It then counts as a run without a score or a medal.")
    else:
        words = ("Reinstate", f"run {pk}", "Its score and medal count again.")
    return _ask(request, run.entry, ReasonForm, decide, words)


@reviewers_only
def judge_entry(request: HttpRequest, pk: int, hidden: bool) -> HttpResponse:
    entry = get_object_or_404(Entry, pk=pk)
    moderating.require_judge(signed_in(request), entry)
    decide = partial(moderating.set_hidden, reviewer=signed_in(request), entry=entry, hidden=hidden)
    if hidden:
        words = ("Hide", f"entry {pk}", "It leaves every board, and visitors see only its history.")
    else:
        words = ("Restore", f"entry {pk}", "It returns to the boards, unless it is private.")
    return _ask(request, entry, ReasonForm, decide, words)


@login_required
def reply(request: HttpRequest, pk: int) -> HttpResponse:
    entry = own_entry(request, pk)
    send = partial(history.reply, user=signed_in(request), entry=entry)
    words = ("Reply", f"about entry {pk}", "The reviewers who judged it are told.")
    return _ask(request, entry, ReplyForm, send, words)


@reviewers_only
@require_POST
def check_run_again(request: HttpRequest, pk: int) -> HttpResponse:
    run = _judged_run(request, pk)
    if run.entry.is_sealed:
        messages.error(request, "Checks begin once all of the entry's runs have ended.")
    else:
        check_again(Check.objects.filter(run=run.original_id or run.pk))
        request_inspections(run.entry_id)
        messages.success(request, "The run went to the detectors.")
    return redirect(run)


@require_safe
def moderation_log(request: HttpRequest) -> HttpResponse:
    page = page_of(request, public_decisions())
    return render(request, "review/log.html", {"page": page})


def _judged_run(request: HttpRequest, pk: int) -> Run:
    run = get_object_or_404(Run, pk=pk)
    moderating.require_judge(signed_in(request), run.entry)
    return run


def _ask(
    request: HttpRequest,
    entry: Entry,
    form_class: type[Form],
    act: Callable[..., object],
    words: tuple[str, str, str],
) -> HttpResponse:
    form = form_for(request, form_class)
    if form.is_valid():
        with refusals_on(form):
            act(**form.cleaned_data)
            return redirect(f"{entry.get_absolute_url()}#history")
    verb, subject, effect = words
    context = {"entry": entry, "form": form, "verb": verb, "subject": subject, "effect": effect}
    return render(request, "review/decide.html", context)

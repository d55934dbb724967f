"""The reviewers' queue of flags, the pages that make decisions, and the public log."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Count, QuerySet
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.services import current_user
from webapp.core.forms import bind_form, errors_on_form, is_action_posted
from webapp.core.listing import paginate
from webapp.core.views import reviewers_only
from webapp.entries.models import Entry, Run
from webapp.entries.selectors import LARGE_VERSION_FIELDS, detailed_runs, get_own_entry_or_404
from webapp.review import moderation
from webapp.review.detectors.registry import kind_choices
from webapp.review.forms import FlagsForm, QueueFilter, ReasonForm, ReplyForm
from webapp.review.inspections import (
    backfill_inspections,
    count_uninspected,
    request_inspections,
    rerun_checks,
)
from webapp.review.models import Check, Flag, FlagState, Outcome
from webapp.review.selectors import (
    flags_for,
    get_checks,
    get_entry_history,
    incomplete_checks_for,
    public_decisions,
)

Row = TypeVar("Row", Flag, Check)


@reviewers_only
def flag_queue(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    flags = flags_for(user)
    form = bind_form(request, FlagsForm, flags=flags)
    if _apply_decision(request, form):
        return redirect(request.get_full_path())
    filters = {"state": FlagState.OPEN, **QueueFilter(request.GET).valid_filters()}
    rows = _apply_filters(flags, filters).filter(state=filters["state"]).defer("evidence")
    is_open = filters["state"] == FlagState.OPEN
    context = {
        **_tabs_context(request),
        "form": form,
        "filters": filters,
        "is_open": is_open,
        "selected": request.POST.getlist("flags"),
        "page": paginate(request, rows.order_by("pk" if is_open else "-pk")),
    }
    return render(request, "review/queue.html", context)


@reviewers_only
def flag_page(request: HttpRequest, pk: int) -> HttpResponse:
    flags = flags_for(current_user(request))
    flag = get_object_or_404(flags, pk=pk)
    form = bind_form(request, FlagsForm, flags=flags.filter(pk=pk))
    if _apply_decision(request, form):
        next_flag = flags.filter(state=FlagState.OPEN, pk__gt=pk).first()
        return redirect(next_flag or "flags")
    matched = detailed_runs().defer(*LARGE_VERSION_FIELDS).in_bulk(flag.evidence.get("runs", []))
    context = {
        "flag": flag,
        "run": flag.run,
        "entry": flag.run.entry,
        "form": form,
        "matched": [matched[pk] for pk in flag.evidence.get("runs", []) if pk in matched],
        "checks": get_checks(flag.run),
        "history": get_entry_history(flag.run.entry),
    }
    return render(request, "review/flag.html", context)


@reviewers_only
def unchecked_page(request: HttpRequest) -> HttpResponse:
    filters = QueueFilter(request.GET).valid_filters()
    checks = _apply_filters(incomplete_checks_for(current_user(request)), filters)
    if is_action_posted(request, "again") or is_action_posted(request, "earlier"):
        count = (
            rerun_checks(checks) if is_action_posted(request, "again") else backfill_inspections()
        )
        noun = "check" if is_action_posted(request, "again") else "run"
        messages.success(request, f"{count:,} {noun}{pluralize(count)} went to the detectors.")
        return redirect(request.get_full_path())
    context = {
        **_tabs_context(request),
        "filters": filters,
        "page": paginate(request, checks),
        "uninspected": count_uninspected(),
    }
    return render(request, "review/unchecked.html", context)


@reviewers_only
def moderate_run(request: HttpRequest, pk: int, disqualified: bool) -> HttpResponse:
    run = _get_run_to_moderate(request, pk)
    decide = partial(
        moderation.set_disqualified,
        reviewer=current_user(request),
        run=run,
        disqualified=disqualified,
    )
    if disqualified:
        effect = "It then counts as a run without a score or a medal, and its flags are upheld."
        texts = ("Disqualify", f"run {pk}", effect)
    else:
        texts = (
            "Reinstate",
            f"run {pk}",
            "It counts again, and the flags upheld on it are cleared.",
        )
    return _decision_page(request, run.entry, ReasonForm, decide, texts)


@reviewers_only
def moderate_entry(request: HttpRequest, pk: int, hidden: bool) -> HttpResponse:
    entry = get_object_or_404(Entry, pk=pk)
    moderation.require_moderator(current_user(request), entry)
    decide = partial(
        moderation.set_hidden, reviewer=current_user(request), entry=entry, hidden=hidden
    )
    if hidden:
        texts = ("Hide", f"entry {pk}", "It leaves every board, and visitors see only its history.")
    else:
        texts = ("Restore", f"entry {pk}", "It returns to the boards, unless it is private.")
    return _decision_page(request, entry, ReasonForm, decide, texts)


@login_required
def reply(request: HttpRequest, pk: int) -> HttpResponse:
    entry = get_own_entry_or_404(request, pk)
    send = partial(moderation.reply, user=current_user(request), entry=entry)
    texts = ("Reply", f"about entry {pk}", "The reviewers who judged it are told.")
    return _decision_page(request, entry, ReplyForm, send, texts)


@reviewers_only
@require_POST
def recheck_run(request: HttpRequest, pk: int) -> HttpResponse:
    run = _get_run_to_moderate(request, pk)
    if run.entry.is_sealed:
        messages.error(request, "Checks begin once all of the entry's runs have ended.")
    else:
        rerun_checks(Check.objects.filter(run=run.original_id or run.pk))
        request_inspections(run.entry_id)
        messages.success(request, "The run went to the detectors.")
    return redirect(run)


@require_safe
def moderation_log(request: HttpRequest) -> HttpResponse:
    page = paginate(request, public_decisions())
    return render(request, "review/log.html", {"page": page})


def _apply_decision(request: HttpRequest, form: FlagsForm) -> bool:
    """Decide the flags that the form names, and return whether that succeeded."""
    if form.is_valid():
        with errors_on_form(form):
            moderation.decide_flags(reviewer=current_user(request), **form.cleaned_data)
            count = len(form.cleaned_data["flags"])
            messages.success(request, f"{count} flag{pluralize(count, ' was,s were')} judged.")
            return True
    return False


def _apply_filters(rows: QuerySet[Row], filters: dict[str, object]) -> QuerySet[Row]:
    lookups = {"kind": "kind", "entry": "run__entry"}
    return rows.filter(**{lookups[name]: filters[name] for name in lookups if name in filters})


def _tabs_context(request: HttpRequest) -> dict[str, object]:
    user = current_user(request)
    counts = dict(flags_for(user).order_by().values_list("state").annotate(Count("pk")))
    return {
        "states": [(state, counts.get(state, 0)) for state in FlagState],
        "kinds": kind_choices(),
        "unchecked_count": incomplete_checks_for(user).count(),
        "pending_count": Check.objects.filter(outcome=Outcome.PENDING).count(),
    }


def _get_run_to_moderate(request: HttpRequest, pk: int) -> Run:
    run = get_object_or_404(Run, pk=pk)
    moderation.require_moderator(current_user(request), run.entry)
    return run


def _decision_page(
    request: HttpRequest,
    entry: Entry,
    form_class: type[Form],
    on_submit: Callable[..., object],
    texts: tuple[str, str, str],
) -> HttpResponse:
    form = bind_form(request, form_class)
    if form.is_valid():
        with errors_on_form(form):
            on_submit(**form.cleaned_data)
            return redirect(f"{entry.get_absolute_url()}#history")
    verb, subject, effect = texts
    context = {"entry": entry, "form": form, "verb": verb, "subject": subject, "effect": effect}
    return render(request, "review/decide.html", context)

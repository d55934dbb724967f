"""The reviewers' own pages: flags, and checks that could not be made."""

from typing import TypeVar

from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize

from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, is_asked, refusals_on
from webapp.core.listing import page_of
from webapp.core.staff import reviewers_only
from webapp.entries.selectors import LARGE_VERSION_FIELDS, detailed_runs
from webapp.review.forms import FlagsForm, QueueFilter
from webapp.review.inspecting import check_again, count_uninspected, inspect_earlier_runs
from webapp.review.models import Check, Flag, FlagState, Kind, Outcome
from webapp.review.moderating import decide_flags
from webapp.review.selectors import checks_of, flags_for, history_of, unchecked_for

Row = TypeVar("Row", Flag, Check)


@reviewers_only
def flag_queue(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    flags = flags_for(user)
    form = form_for(request, FlagsForm, among=flags)
    if _is_decided(request, form):
        return redirect(request.get_full_path())
    chosen = {"state": FlagState.OPEN, **QueueFilter(request.GET).chosen()}
    shown = _narrowed(flags, chosen).filter(state=chosen["state"]).defer("evidence")
    is_open = chosen["state"] == FlagState.OPEN
    context = {
        **_tabs(request),
        "form": form,
        "chosen": chosen,
        "is_open": is_open,
        "ticked": request.POST.getlist("flags"),
        "page": page_of(request, shown.order_by("pk" if is_open else "-pk")),
    }
    return render(request, "review/queue.html", context)


@reviewers_only
def flag_page(request: HttpRequest, pk: int) -> HttpResponse:
    flags = flags_for(signed_in(request))
    flag = get_object_or_404(flags, pk=pk)
    form = form_for(request, FlagsForm, among=flags.filter(pk=pk))
    if _is_decided(request, form):
        following = flags.filter(state=FlagState.OPEN, pk__gt=pk).first()
        return redirect(following or "flags")
    matched = detailed_runs().defer(*LARGE_VERSION_FIELDS).in_bulk(flag.evidence.get("runs", []))
    context = {
        "flag": flag,
        "run": flag.run,
        "entry": flag.run.entry,
        "form": form,
        "matched": [matched[pk] for pk in flag.evidence.get("runs", []) if pk in matched],
        "checks": checks_of(flag.run),
        "history": history_of(flag.run.entry),
    }
    return render(request, "review/flag.html", context)


@reviewers_only
def unchecked_page(request: HttpRequest) -> HttpResponse:
    chosen = QueueFilter(request.GET).chosen()
    checks = _narrowed(unchecked_for(signed_in(request)), chosen)
    if is_asked(request, "again") or is_asked(request, "earlier"):
        count = check_again(checks) if is_asked(request, "again") else inspect_earlier_runs()
        thing = "check" if is_asked(request, "again") else "run"
        messages.success(request, f"{count:,} {thing}{pluralize(count)} went to the detectors.")
        return redirect(request.get_full_path())
    context = {
        **_tabs(request),
        "chosen": chosen,
        "page": page_of(request, checks),
        "uninspected": count_uninspected(),
    }
    return render(request, "review/unchecked.html", context)


def _is_decided(request: HttpRequest, form: FlagsForm) -> bool:
    if form.is_valid():
        with refusals_on(form):
            decide_flags(reviewer=signed_in(request), **form.cleaned_data)
            count = len(form.cleaned_data["flags"])
            messages.success(request, f"{count} flag{pluralize(count, ' was,s were')} judged.")
            return True
    return False


def _narrowed(rows: QuerySet[Row], chosen: dict[str, object]) -> QuerySet[Row]:
    lookups = {"kind": "kind", "entry": "run__entry"}
    return rows.filter(**{lookups[name]: chosen[name] for name in lookups if name in chosen})


def _tabs(request: HttpRequest) -> dict[str, object]:
    user = signed_in(request)
    counts = dict(flags_for(user).order_by().values_list("state").annotate(Count("pk")))
    return {
        "states": [(state, counts.get(state, 0)) for state in FlagState],
        "kinds": Kind.choices,
        "unchecked_count": unchecked_for(user).count(),
        "pending_count": Check.objects.filter(outcome=Outcome.PENDING).count(),
    }

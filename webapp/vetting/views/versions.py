"""A competition that is on the site: its versions, its known issue and its regrades."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.models import AuditEvent
from webapp.accounts.services import signed_in
from webapp.competitions.models import Competition, CompetitionVersion
from webapp.competitions.selectors import listed_competitions, listed_versions, search_versions
from webapp.core.exports import Row, export
from webapp.core.forms import form_for, is_asked, refusals_as_messages, refusals_on
from webapp.core.listing import PAGE_ROWS, page_of, search_in
from webapp.core.staff import staff_only
from webapp.vetting import drafts, publishing, regrading, review
from webapp.vetting.forms.fields import ReasonForm
from webapp.vetting.forms.review import KnownIssueForm
from webapp.vetting.forms.texts import PublishedFactsForm
from webapp.vetting.models import Draft, Regrade, RegradedResult, RegradeState
from webapp.vetting.models.draft import UNDECIDED
from webapp.vetting.selectors import regrade_summary


@staff_only
@require_safe
def competition_list(request: HttpRequest) -> HttpResponse:
    search = search_in(request)
    found = {version.competition_id for version in search_versions(search)}
    listed = [each for each in listed_competitions() if each.pk in found]
    listed.sort(key=lambda each: (not each.default_version.is_open, each.title))
    return render(request, "vetting/competitions.html", {"listed": listed, "search": search})


@staff_only
def competition_page(request: HttpRequest, pk: str) -> HttpResponse:
    competition, user = get_object_or_404(Competition, pk=pk), signed_in(request)
    noted = {"kind": competition.known_issue, "note": competition.known_issue_note}
    issue = form_for(request, KnownIssueForm, "issue", current=noted)
    if issue.is_valid():
        with refusals_on(issue):
            publishing.set_known_issue(user=user, competition=competition, **issue.whole())
            return redirect(request.path)
    facts = form_for(request, PublishedFactsForm, "facts", competition=competition)
    if facts.is_valid():
        with refusals_on(facts):
            publishing.edit_facts(user=user, competition=competition, values=facts.edits())
            return redirect(request.path)

    rows = []
    for version in listed_versions().filter(competition=competition).order_by("-number"):
        changes = {"retire": review.retire, "reinstate": review.reinstate}
        forms = {
            verb: form_for(request, ReasonForm, f"{verb}-{version.number}") for verb in changes
        }
        for verb, form in forms.items():
            if form.is_valid():
                with refusals_as_messages(request):  # another operator was quicker
                    changes[verb](user=user, version=version, **form.cleaned_data)
                return redirect(request.path)
        verb = "reinstate" if version.is_retired else "retire"
        rows.append({"action": f"{verb}-{version.number}", "form": forms[verb], **_about(version)})
    context = {
        "competition": competition,
        "issue": issue,
        "facts": facts,
        "rows": rows,
        "undecided": Draft.objects.filter(competition_id=pk, state__in=UNDECIDED).first(),
        "events": AuditEvent.objects.filter(subject=pk).select_related("actor")[:PAGE_ROWS],
    }
    return render(request, "vetting/competition.html", context)


@staff_only
@require_POST
def new_version(request: HttpRequest, pk: int) -> HttpResponse:
    base = get_object_or_404(CompetitionVersion, pk=pk)
    with refusals_as_messages(request):
        return redirect(drafts.start_new_version(user=signed_in(request), base=base))
    return redirect("staff-competition", base.competition_id)


@staff_only
@require_POST
def preview_regrade(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(CompetitionVersion, pk=pk)
    with refusals_as_messages(request):
        return redirect(regrading.preview_regrade(user=signed_in(request), version=version))
    return redirect("staff-competition", version.competition_id)


@staff_only
def regrade_page(request: HttpRequest, pk: int) -> HttpResponse:
    regrade = get_object_or_404(Regrade.objects.select_related("version__competition"), pk=pk)
    if request.method == "POST":
        with refusals_as_messages(request):
            if is_asked(request, "apply"):
                regrading.apply_regrade(user=signed_in(request), regrade=regrade)
            elif is_asked(request, "discard"):
                regrading.discard_regrade(regrade)
        return redirect(regrade)
    results = regrade.results.select_related("run__entry")
    if file := export(request, f"regrade-{pk}", lambda: map(_exported, results)):
        return file
    summary = regrade_summary(regrade)
    page = page_of(request, summary["moved"])
    context = {"regrade": regrade, "version": regrade.version, "page": page, **summary}
    return render(request, "vetting/regrade.html", context)


def _about(version: CompetitionVersion) -> dict[str, Any]:
    return {
        "version": version,
        "draft_id": Draft.objects.filter(version=version).values_list("pk", flat=True).first(),
        "runs": version.runs.count(),
        "pending": regrading.pending_runs(version).count(),
        "regrades": version.regrades.exclude(state=RegradeState.DISCARDED),
        "suites": version.suites.all(),
    }


def _exported(result: RegradedResult) -> Row:
    counts = not result.run.is_disqualified
    is_known = counts and result.is_judged and not result.left_out
    return {
        "run": result.run_id,
        "entry": result.run.entry_id,
        "name": result.run.entry.name,
        "seed": result.run.seed,
        "old_score": result.old_score if counts else None,
        "old_medal": (counts and result.old_medal) or None,
        "score": result.score if is_known else None,
        "medal": (is_known and result.medal) or None,
        "left_out": result.left_out or None,
        "disqualified": not counts,
    }

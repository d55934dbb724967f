"""The queue of drafts, starting one, and the audit trail."""

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from webapp.accounts.models import AuditEvent
from webapp.accounts.services import signed_in
from webapp.core.exports import Row, export
from webapp.core.forms import form_for, refusals_on
from webapp.core.listing import page_of, search_in
from webapp.core.staff import staff_only
from webapp.vetting import drafts, guide
from webapp.vetting.forms.texts import FactsForm
from webapp.vetting.models import Candidate, Draft, DraftState
from webapp.vetting.models.draft import UNDECIDED
from webapp.vetting.selectors import categories


@staff_only
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    state = request.GET.get("state", "")
    if state not in DraftState.values:
        state = ""
    listed = Draft.objects.filter(state__in=[state] if state else UNDECIDED)
    # Those in review come first, and of them the one that has waited longest.
    order = ("-state", "updated_at") if not state else ("-updated_at",)
    listed = listed.select_related("author", "based_on__data", "version").order_by(*order)
    listed = listed.prefetch_related("approvals__reviewer", "overrides")
    page = page_of(request, listed)
    counts = dict(Draft.objects.values_list("state").annotate(Count("pk")))
    context = {
        "page": page,
        "rows": [
            {
                "draft": draft,
                "next": guide.next_step(draft),
                "failures": len(guide.open_failures(draft)),
                "approvers": [each.reviewer for each in draft.valid_approvals],
            }
            for draft in page
        ],
        "state": state,
        "states": [(value, label, counts.get(value, 0)) for value, label in DraftState.choices],
        "approvals_needed": settings.APPROVALS,
    }
    return render(request, "vetting/queue.html", context)


@staff_only
def new_draft(request: HttpRequest) -> HttpResponse:
    candidate, initial = None, {}
    if key := request.GET.get("candidate", "").replace("\0", ""):
        candidate = get_object_or_404(Candidate, pk=key)
        initial = {
            "competition_id": candidate.slug,
            "title": candidate.title,
            "source_url": candidate.url,
        }
    form = form_for(request, FactsForm, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            facts = {name: value for name, value in form.cleaned_data.items() if name != "seen"}
            draft = drafts.start_draft(user=signed_in(request), candidate=candidate, **facts)
            return redirect("draft-data", draft.pk)
    return render(request, "vetting/new_draft.html", {"form": form, "categories": categories()})


@staff_only
@require_safe
def audit_trail(request: HttpRequest) -> HttpResponse:
    search = search_in(request)
    events = AuditEvent.objects.select_related("actor").filter(subject__icontains=search)
    if file := export(request, "audit-trail", lambda: map(_exported, events)):
        return file
    page = page_of(request, events)
    return render(request, "vetting/audit.html", {"page": page, "search": search})


def _exported(event: AuditEvent) -> Row:
    return {
        "at": event.created_at,
        "user": event.actor and event.actor.username,
        "action": event.action,
        "subject": event.subject,
        "draft": event.draft_id,
        "note": event.note,
    }

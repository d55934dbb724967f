from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from benchmark import kaggle
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_as_messages, refusals_on
from webapp.core.listing import page_of
from webapp.core.staff import staff_only
from webapp.core.uploads import accepts_upload
from webapp.vetting import candidates
from webapp.vetting.criteria import CRITERIA
from webapp.vetting.forms.candidates import (
    CandidateFilter,
    MetaKaggleForm,
    ProposalForm,
    RejectionForm,
)
from webapp.vetting.models import Candidate


@accepts_upload(kaggle.MAX_COMPETITIONS_BYTES, operators_only=True)
@staff_only
def candidate_list(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    load = form_for(request, MetaKaggleForm, "load")
    if load.is_valid():
        with refusals_on(load):
            _report(request, candidates.load_candidates(user=user, file=load.cleaned_data["file"]))
            return redirect(request.path)
    rejection = form_for(request, RejectionForm, "reject")
    if rejection.is_valid():
        ids = [each.pk for each in rejection.cleaned_data["candidates"]]
        count = candidates.reject_candidates(
            user=user, ids=ids, reason=rejection.cleaned_data["reason"]
        )
        messages.success(request, f"Rejected: {count}.")
        return redirect(request.get_full_path())
    chosen = CandidateFilter(request.GET)
    listed = chosen.candidates().prefetch_related("proposals__user")
    context = {
        "load": load,
        "rejection": rejection,
        "ticked": request.POST.getlist("candidates"),
        "chosen": chosen,
        "page": page_of(request, listed),
        "has_any": Candidate.objects.exists(),
        "criteria": CRITERIA.values(),
    }
    return render(request, "vetting/candidates.html", context)


@staff_only
@require_POST
def restore_candidate(request: HttpRequest, pk: str) -> HttpResponse:
    candidate = get_object_or_404(Candidate, pk=pk)
    with refusals_as_messages(request):
        candidates.restore_candidate(user=signed_in(request), candidate=candidate)
        messages.success(request, f"{candidate.title} is waiting again.")
    return redirect("candidates")


@login_required
def proposals(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    form = form_for(request, ProposalForm)
    if form.is_valid():
        with refusals_on(form):
            candidates.propose(user=user, **form.cleaned_data)
            messages.success(request, "Thank you. The operators' answer will show below.")
            return redirect(request.path)
    context = {
        "form": form,
        "proposals": candidates.proposals_of(user),
        "criteria": CRITERIA.values(),
    }
    return render(request, "vetting/proposals.html", context)


def _report(request: HttpRequest, screening: kaggle.Screening) -> None:
    messages.success(
        request,
        f"Of {screening.total:,} competitions, {len(screening.candidates):,} are candidates, "
        f"{screening.community:,} are community ones and {screening.unfinished:,} have not ended.",
    )
    if screening.problems:
        messages.warning(request, " ".join(screening.problems))

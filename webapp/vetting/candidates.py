"""Finding competitions: Meta Kaggle's list, users' proposals, and rejecting candidates."""

from collections.abc import Collection
from dataclasses import asdict, fields
from typing import BinaryIO

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from benchmark import kaggle
from webapp.accounts.models import Action, User
from webapp.competitions.forms import parse_kaggle_slug
from webapp.competitions.models import Competition
from webapp.vetting.audit import record_event
from webapp.vetting.models import Candidate, CandidateState, Proposal

MAX_WAITING_PROPOSALS = 20


def load_candidates(*, user: User, file: BinaryIO) -> kaggle.Screening:
    """Load Meta Kaggle's list. A newer file updates the facts, and keeps every decision."""
    try:
        screening = kaggle.read_candidates(file, today=timezone.localdate())
    except kaggle.KaggleError as error:
        raise ValidationError({"file": str(error)}) from None
    by_id = {each.slug.lower(): each for each in screening.candidates}
    with transaction.atomic():
        Candidate.objects.bulk_create(
            (Candidate(id=key, **asdict(each)) for key, each in by_id.items()),
            batch_size=50,
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=[field.name for field in fields(kaggle.Candidate)],
        )
        on_site = [pk.lower() for pk in Competition.objects.values_list("pk", flat=True)]
        Candidate.objects.filter(pk__in=on_site).update(state=CandidateState.ADDED)
        record_event(
            user, Action.LOADED, "Meta Kaggle", f"{len(by_id):,} of {screening.total:,} rows"
        )
    return screening


@transaction.atomic
def propose(*, user: User, address: str, title: str, argument: str) -> Proposal:
    slug = parse_kaggle_slug(address)
    if Competition.objects.filter(pk__iexact=slug).exists():
        raise ValidationError({"address": f"{slug} is already on the site."})
    User.objects.select_for_update().get(pk=user.pk)  # the limit holds for requests in parallel
    if user.proposals.filter(candidate=slug.lower()).exists():
        raise ValidationError({"address": f"You have already proposed {slug}."})
    if user.proposals.filter(candidate__state=CandidateState.OPEN).count() >= MAX_WAITING_PROPOSALS:
        raise ValidationError(
            f"You have {MAX_WAITING_PROPOSALS} proposals waiting, which is the most at one time."
        )
    candidate, _ = Candidate.objects.get_or_create(
        id=slug.lower(), defaults={"slug": slug, "title": title or slug}
    )
    return Proposal.objects.create(candidate=candidate, user=user, argument=argument)


def get_proposals(user: User) -> QuerySet[Proposal]:
    return user.proposals.select_related("candidate").defer("candidate__description")


@transaction.atomic
def reject_candidates(*, user: User, ids: Collection[str], reason: str) -> int:
    """Reject those that are still waiting, and return their number."""
    if not reason.strip():
        raise ValidationError({"reason": "Give a reason."})
    waiting = Candidate.objects.select_for_update().filter(pk__in=ids, state=CandidateState.OPEN)
    for slug in waiting.values_list("slug", flat=True):
        record_event(user, Action.TURNED_DOWN, slug, reason)
    return waiting.update(state=CandidateState.REJECTED, reason=reason)


@transaction.atomic
def restore_candidate(*, user: User, candidate: Candidate) -> None:
    rejected = Candidate.objects.filter(pk=candidate.pk, state=CandidateState.REJECTED)
    if not rejected.update(state=CandidateState.OPEN, reason=""):
        raise ValidationError(f"{candidate} is not rejected.")
    record_event(user, Action.RESTORED, candidate.slug)

"""Fetching a competition's reference notebooks from Kaggle, in the background."""

from django.core.exceptions import ValidationError
from django.db import transaction

from benchmark import kaggle
from benchmark.kaggle.notebooks import fetch_notebooks
from graders.report import quoted
from webapp.accounts.models import User
from webapp.competitions.kaggle_addresses import slug_to_fetch
from webapp.competitions.models import Competition
from webapp.core.steps import schedule
from webapp.review.plagiarism.models import Fetch
from webapp.review.plagiarism.references import Offered, add_references


@transaction.atomic
def start_fetch(*, user: User, competition: Competition, address: str) -> Fetch:
    slug = slug_to_fetch(address)
    Fetch.objects.filter(competition=competition, due_at=None).delete()
    fetch, is_new = Fetch.objects.get_or_create(
        competition=competition, defaults={"user": user, "slug": slug}
    )
    if not is_new:
        raise ValidationError("Its notebooks are being fetched already.")
    schedule(fetch)
    return fetch


def do_fetch(fetch: Fetch) -> None:
    row = Fetch.objects.filter(pk=fetch.pk)

    def advance(_: str, done: int, total: int) -> None:
        row.update(done=done, total=total)

    offered, left_out, fault = [], [], ""
    try:
        for each in fetch_notebooks(fetch.slug, advance):
            if each.problem:
                left_out.append(f"{quoted(each.title)} {each.problem}.")
            else:
                credit = {"author": each.author, "url": each.url}
                offered.append(Offered(each.title, each.file_name, each.content, **credit))
    except kaggle.KaggleError as error:
        fault = str(error)
    if not (offered or left_out):
        report = fault or f"Kaggle lists no notebooks for `{fetch.slug}`."
        row.update(has_failed=True, report=report)
        return
    try:
        added = str(add_references(user=fetch.user, competition=fetch.competition, offered=offered))
    except ValidationError as error:
        added, fault = "", " ".join(error.messages)
    row.update(has_failed=bool(fault), report=" ".join(filter(None, [fault, added, *left_out])))


def fail_fetch(fetch: Fetch, error: Exception) -> None:
    report = "The fetch failed on our side. The site's log has the cause."
    Fetch.objects.filter(pk=fetch.pk).update(has_failed=True, report=report)

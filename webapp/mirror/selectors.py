from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from benchmark.sandbox.fetches import mask_asked
from webapp.entries.models import Run
from webapp.mirror.models import Fetch


def fetches_of(run: Run) -> QuerySet[Fetch]:
    return Fetch.objects.filter(attempt__run=run).annotate(attempt_number=F("attempt__number"))


def count_fetches(run: Run) -> dict[str, Any]:
    served = Q(refusal="")
    return Fetch.objects.filter(attempt__run=run).aggregate(
        files=Count("pk", filter=served), refusals=Count("pk", filter=~served), bytes=Sum("size")
    )


def masked(fetches: Iterable[Fetch], secrets: Collection[str]) -> list[Fetch]:
    rows = list(fetches)
    for row in rows:
        row.name, row.refusal = mask_asked(row.name, secrets), mask_asked(row.refusal, secrets)
    return rows

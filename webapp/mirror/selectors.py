import re
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from benchmark.sandbox.masking import mask_secrets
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
    """The agent chose the names that were refused, and pip changes a name before it asks."""
    forms = [*secrets, *(re.sub(r"[-_.]+", "-", each).lower() for each in secrets)]
    rows = list(fetches)
    for row in rows:
        row.name, row.refusal = mask_secrets(row.name, forms), mask_secrets(row.refusal, forms)
    return rows

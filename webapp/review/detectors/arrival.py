"""Which of two runs that match came first."""

from datetime import datetime

from django.db.models import Case, F, When
from django.db.models.functions import Coalesce

from webapp.entries.models import Provenance, Run

# `came_at`, for a query of runs.
CAME_AT = Coalesce(
    Case(When(entry__provenance=Provenance.VERIFIED, then=F("ended_at"))), "created_at"
)


def came_at(run: Run) -> datetime:
    """An agent's files come when it ends, and an upload's at once, long as its grade may take."""
    ran_here = run.entry.provenance == Provenance.VERIFIED
    return run.ended_at if ran_here and run.ended_at else run.created_at

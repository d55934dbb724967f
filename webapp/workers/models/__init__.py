from webapp.workers.models.attempt import LIVE_STATES, Attempt, AttemptState, Sample
from webapp.workers.models.site_mark import SiteMark
from webapp.workers.models.worker import TeamTurn, Turn, Worker, WorkerStatus

__all__ = [
    "LIVE_STATES",
    "Attempt",
    "AttemptState",
    "Sample",
    "SiteMark",
    "TeamTurn",
    "Turn",
    "Worker",
    "WorkerStatus",
]

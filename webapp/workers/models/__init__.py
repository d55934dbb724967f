from webapp.workers.models.attempt import LIVE_STATES, Attempt, AttemptState, Sample
from webapp.workers.models.worker import Turn, Worker, WorkerStatus

__all__ = ["LIVE_STATES", "Attempt", "AttemptState", "Sample", "Turn", "Worker", "WorkerStatus"]

from pathlib import Path

from django.conf import settings
from django.db import models

from webapp.core.steps import Stepped
from webapp.vetting.models.draft import Draft


class JobKind(models.TextChoices):
    UNPACK = "unpack", "Unpacking the upload"
    SURVEY = "survey", "Reading the folder"
    DOWNLOAD = "download", "Downloading from Kaggle"
    PREPARE = "prepare", "Preparing the data"
    LEADERBOARD = "leaderboard", "Fetching the leaderboard"
    CHECK = "check", "Running the checks"


class JobState(models.TextChoices):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Job(Stepped):
    """Slow work on a draft. Only its success changes the draft."""

    task_name = "work_on_draft"

    draft = models.ForeignKey(Draft, models.CASCADE, related_name="jobs")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=12, choices=JobKind)
    inputs = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=JobState, default=JobState.RUNNING)
    stage = models.CharField(max_length=200, blank=True)
    share_done = models.FloatField(null=True, help_text="Of this stage, if that is known.")
    problem = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["draft"], condition=models.Q(state="running"), name="one_running_job"
            )
        ]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    @property
    def is_running(self) -> bool:
        return self.state == JobState.RUNNING

    @property
    def folder(self) -> Path:
        return self.draft.own_folder / str(self.pk)

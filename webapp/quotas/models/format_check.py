from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp.competitions.models import CompetitionVersion
from webapp.core.steps import Stepped


class FormatCheckState(models.TextChoices):
    CHECKING = "checking"
    VALID = "valid"
    INVALID = "invalid"
    FAILED = "failed"  # our fault


REASONS: dict[str, str] = {
    FormatCheckState.CHECKING: "The file is waiting for a grader, or being read.",
    FormatCheckState.VALID: "The file is in a form that can be graded.",
    FormatCheckState.INVALID: "The file needs mending before it is uploaded.",
    FormatCheckState.FAILED: "The check failed on our side. Send the file again; if that fails "
    "too, tell an operator.",
}


class FormatCheck(Stepped):
    """Whether a file could be graded. It has no score, and belongs to no entry."""

    task_name = "check_format"

    sender = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    version = models.ForeignKey(CompetitionVersion, models.PROTECT, related_name="+")
    file_name = models.CharField(max_length=255, blank=True)
    file = models.FileField(blank=True)  # removed once it is checked
    state = models.CharField(
        max_length=10, choices=FormatCheckState, default=FormatCheckState.CHECKING
    )
    problems = models.JSONField(default=list)
    notices = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Format check {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("format-check", args=[self.pk])

    @property
    def reason(self) -> str:
        return REASONS[self.state]

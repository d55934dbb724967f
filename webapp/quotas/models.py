from dataclasses import dataclass, field

from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp.accounts.models import Team
from webapp.competitions.models import CompetitionVersion
from webapp.core.tasks.steps import Stepped

HOUR_S = 3600
MAX_NOTE_CHARACTERS = 300


class Unit(models.TextChoices):
    GPU = "gpu", "GPU-hours"
    CPU = "cpu", "CPU-hours"


@dataclass(frozen=True)
class Cost:
    """An amount of GPU or CPU time, counted in whole seconds.

    It is shown to a hundredth of an hour, and rounded so that too little never reads as enough.
    """

    unit: Unit
    seconds: int
    is_credit: bool = field(default=False, compare=False)  # so it is rounded down

    def __str__(self) -> str:
        name = self.unit.label
        return f"{self.number} {name.removesuffix('s') if self.number == '1' else name}"

    def __bool__(self) -> bool:
        return self.seconds != 0

    @property
    def hours(self) -> float:
        return self.seconds / HOUR_S

    @property
    def number(self) -> str:
        hundredths, rest = divmod(self.seconds * 100, HOUR_S)
        if rest and not self.is_credit:
            hundredths += 1
        return f"{hundredths / 100:,.2f}".rstrip("0").rstrip(".")


class Grant(models.Model):
    """Hours for a user or a team. It never changes: a negative one takes hours back."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="grants"
    )
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="grants")
    unit = models.CharField(max_length=3, choices=Unit)
    seconds = models.BigIntegerField()
    operator = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        null=True,  # made with the command
        blank=True,
        related_name="+",
    )
    note = models.CharField(max_length=MAX_NOTE_CHARACTERS, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(user=None, team__isnull=False)
                | models.Q(user__isnull=False, team=None),
                name="grant_to_a_user_or_a_team",
            )
        ]

    def __str__(self) -> str:
        return str(self.amount)

    @property
    def amount(self) -> Cost:
        return Cost(Unit(self.unit), self.seconds, is_credit=True)


class Allowance(models.Model):
    """One user's raised limits. Their latest is in force, and the rest are history."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="allowances")
    daily_uploads = models.PositiveIntegerField(null=True, blank=True)  # or the site's
    storage_bytes = models.PositiveBigIntegerField(null=True, blank=True)  # likewise
    operator = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    note = models.CharField(max_length=MAX_NOTE_CHARACTERS, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Limits of user {self.user_id}"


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

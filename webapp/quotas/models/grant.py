from django.conf import settings
from django.db import models

from webapp.accounts.models import Team
from webapp.quotas.costs import Cost, Unit

MAX_NOTE_CHARACTERS = 300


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

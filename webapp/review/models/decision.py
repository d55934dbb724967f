from django.conf import settings
from django.db import models

from webapp.entries.models import Entry, Run
from webapp.review.models.flag import Flag

MAX_REASON_CHARACTERS = 2000


class Action(models.TextChoices):
    CLEARED = "cleared", "cleared a flag on"
    DISQUALIFIED = "disqualified", "disqualified"
    REINSTATED = "reinstated", "reinstated"
    HIDDEN = "hidden", "hid"
    RESTORED = "restored", "restored"
    REPLIED = "replied", "replied about"
    PUBLISHED = "published", "published"
    DISCLOSED = "disclosed", "changed the disclosures of"


BY_REVIEWERS = (
    Action.CLEARED,
    Action.DISQUALIFIED,
    Action.REINSTATED,
    Action.HIDDEN,
    Action.RESTORED,
)


class Decision(models.Model):
    """One line of an entry's history, by a reviewer or by its team. It is never changed."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="decisions")
    run = models.ForeignKey(Run, models.CASCADE, null=True, blank=True, related_name="decisions")
    flags = models.ManyToManyField(Flag, blank=True, related_name="decisions")
    action = models.CharField(max_length=20, choices=Action)
    reason = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Decision {self.pk}"

    @property
    def flag_kinds(self) -> list[str]:
        return sorted({flag.get_kind_display() for flag in self.flags.all()})

from django.conf import settings
from django.db import models

from webapp.quotas.models.grant import MAX_NOTE_CHARACTERS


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

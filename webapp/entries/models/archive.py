from django.conf import settings
from django.db import models
from django.urls import reverse

from webapp.accounts.models import Team
from webapp.core.steps import Stepped
from webapp.entries.models.entry import Entry


class ArchiveState(models.TextChoices):
    UNPACKING = "unpacking"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Archive(Stepped):
    """Uploaded run groups or submission lists, on their way to becoming one entry."""

    task_name = "unpack_archive"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="archives")
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="archives")
    is_private = models.BooleanField(default=False)
    name = models.CharField(max_length=100)
    file = models.FileField(blank=True)  # removed once its runs hold all of it
    uploaded_bytes = models.PositiveBigIntegerField(default=0)
    state = models.CharField(max_length=10, choices=ArchiveState, default=ArchiveState.UNPACKING)
    reason = models.TextField(blank=True)
    entry = models.OneToOneField(Entry, models.PROTECT, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("archive", args=[self.pk])

from django.conf import settings
from django.db import models


class Action(models.TextChoices):
    LOADED = "loaded", "loaded candidates"
    TURNED_DOWN = "turned-down", "rejected the candidate"
    RESTORED = "restored", "restored the candidate"
    STARTED = "started", "started a draft"
    EDITED = "edited", "edited"
    GAVE_DATA = "gave-data", "gave it raw data"
    PREPARED = "prepared", "prepared the data"
    CHECKED = "checked", "ran the checks"
    OVERRODE = "overrode", "overrode a failed check"
    SUBMITTED = "submitted", "sent it for review"
    APPROVED = "approved", "approved it"
    PUBLISHED = "published", "published it"
    REOPENED = "reopened", "returned it to draft"
    REJECTED = "rejected", "rejected it"
    CLEARED = "cleared", "deleted its files"
    RETIRED = "retired", "retired a version"
    REINSTATED = "reinstated", "reinstated a version"
    NOTED_ISSUE = "noted-issue", "changed the known issue"
    REGRADED = "regraded", "regraded"
    BUILT_SUITE = "built-suite", "built the suite"
    REMOVED_SUITE = "removed-suite", "removed the suite"
    CHANGED_ACCESS = "changed-access", "changed their access"


class AuditEvent(models.Model):
    """A line of the audit trail. Nothing changes or deletes one."""

    # Without one, it was done by a command on the server.
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=20, choices=Action)
    subject = models.CharField(max_length=100, db_index=True)  # an id, or `user NAME`
    draft_id = models.BigIntegerField(null=True, db_index=True)  # vetting is a higher layer
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "vetting_event"
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.subject}: {self.action}"

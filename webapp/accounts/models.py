from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from webapp.core.tasks.steps import Stepped


class Role(models.TextChoices):
    ENTRANT = "entrant"
    REVIEWER = "reviewer"
    OPERATOR = "operator"


class Application(models.TextChoices):
    """Why someone who signed up has not been let in."""

    UNVERIFIED = "unverified", "Email not confirmed"
    WAITING = "waiting", "Awaits approval"
    DECLINED = "declined", "Declined"


class User(AbstractUser):
    """Staff are the site's operators.

    Applicants are inactive, so `is_active` alone says who may act. An active user's `email`, if
    there is one, was confirmed by its owner or entered by an operator.
    """

    is_reviewer = models.BooleanField(
        "reviewer", default=False, help_text="Judges flags, and can read every entry."
    )
    has_quotas = models.BooleanField(
        default=True, help_text="Needs granted hours, and has upload limits. Operators never do."
    )
    application = models.CharField(
        max_length=10, choices=Application, blank=True, help_text="Empty once they are let in."
    )
    wants_notices = models.BooleanField("email notices", default=True)
    sign_outs = models.PositiveIntegerField(default=0, editable=False)  # each ends all sessions

    class Meta:
        verbose_name = "user"
        verbose_name_plural = "users"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(application="") | models.Q(is_active=False),
                name="applicants_are_inactive",
                violation_error_message="An applicant cannot be active. Approve them under People.",
            )
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        """A new password cancels a pending change of address, which an intruder may have begun."""
        if self.pk and self._password is not None:  # type: ignore[attr-defined]
            self.emailaddress_set.filter(verified=False).delete()  # type: ignore[attr-defined]
        super().save(*args, **kwargs)

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        digest: str = super()._get_session_auth_hash(secret)  # type: ignore[misc]
        return f"{digest}-{self.sign_outs}" if self.sign_outs else digest

    @property
    def access(self) -> str:
        quotas = "with quotas" if self.has_quotas else "without quotas"
        return f"{'active' if self.is_active else 'inactive'} {self.role} {quotas}"

    @property
    def role(self) -> Role:
        if self.is_staff:
            return Role.OPERATOR
        return Role.REVIEWER if self.is_reviewer else Role.ENTRANT

    @property
    def can_review(self) -> bool:
        return self.is_staff or self.is_reviewer

    @property
    def is_limited(self) -> bool:
        return self.has_quotas and not self.is_staff

    @cached_property
    def team_ids(self) -> frozenset[int]:
        return frozenset(self.memberships.values_list("team_id", flat=True))


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=80)
    # The token that made it, if one did. Whoever stole that one may hold this one too.
    parent = models.ForeignKey("self", models.CASCADE, null=True, editable=False, related_name="+")
    sha256 = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_on = models.DateField(null=True, editable=False)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name


class Team(models.Model):
    """People who share agents, entries and hours."""

    name = models.CharField(max_length=60)
    members = models.ManyToManyField(User, through="Membership", related_name="teams")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.pk])


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    is_admin = models.BooleanField(default=False, help_text="Invites and removes members.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"User {self.user_id} in team {self.team_id}"


class Invitation(models.Model):
    """An offer to join. No one is added unasked, since the team's entries would bear their name."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    user = models.ForeignKey(User, models.CASCADE, related_name="invitations")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_invitation")]

    def __str__(self) -> str:
        return f"User {self.user_id} invited to team {self.team_id}"


class OutgoingEmail(Stepped):
    """An email that waits to be sent, and is deleted once it has been."""

    task_name = "send_letter"

    address = models.EmailField()
    subject = models.CharField(max_length=200)
    encrypted_body = models.TextField()  # it may hold a link that resets a password
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "accounts_letter"

    def __str__(self) -> str:
        return self.subject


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
    ADDED_TO_SETUP = "added-to-setup", "added it"
    CHANGED_SETUP = "changed-setup", "changed it"
    REMOVED_FROM_SETUP = "removed-from-setup", "removed it"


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

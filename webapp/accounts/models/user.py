from functools import cached_property
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models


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
        """Whoever knew the old password must not be left with a link that moves the address."""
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

from functools import cached_property

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """Staff are the site's operators."""

    is_reviewer = models.BooleanField(
        "reviewer", default=False, help_text="Judges flags, and can read every entry."
    )
    has_quotas = models.BooleanField(
        default=True, help_text="Needs granted hours, and has upload limits. Operators never do."
    )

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
    sha256 = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

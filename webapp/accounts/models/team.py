from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from webapp.accounts.models.user import User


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
    """No one is put in a team: its entries would bear their name."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    user = models.ForeignKey(User, models.CASCADE, related_name="invitations")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_invitation")]

    def __str__(self) -> str:
        return f"User {self.user_id} invited to team {self.team_id}"

"""Choosing which of one's teams a thing is for, on a page and in the API."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from rest_framework import serializers

from webapp.accounts.models import Team, User
from webapp.core.ids import is_id

NOT_YOURS = "You are not a member of that team."


def team_field(user: User) -> "forms.ModelChoiceField[Team]":
    return forms.ModelChoiceField(
        user.teams.all(),
        required=False,
        empty_label="Just me",
        help_text="Its members can see and manage what belongs to it.",
        error_messages={"invalid_choice": NOT_YOURS},
    )


class OwnTeam(serializers.PrimaryKeyRelatedField[Team]):
    """Needs the request in its serializer's context."""

    default_error_messages = {
        "does_not_exist": f"{NOT_YOURS} GET /api/v1/teams/ lists yours.",
        "incorrect_type": "Give a team's id, which GET /api/v1/teams/ lists.",
    }

    def __init__(self, **options: Any) -> None:
        defaults: dict[str, Any] = {
            "queryset": Team.objects.none(),  # tells the schema what the id is
            "required": False,
            "allow_null": True,
            "help_text": "The id of one of your teams. Without it, this is yours alone.",
        }
        super().__init__(**(defaults | options))

    def get_queryset(self) -> QuerySet[Team]:
        return Team.objects.filter(members=self.context["request"].user.pk or 0)

    def to_internal_value(self, data: Any) -> Team:
        text = str(data)  # Django would round 1.5 down to a team
        if not is_id(text):
            self.fail("incorrect_type")
        return super().to_internal_value(data)

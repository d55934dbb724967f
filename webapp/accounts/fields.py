"""Fields for choosing one of the user's teams, in a form and in the API."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from rest_framework import serializers

from webapp.accounts.models import Team, User
from webapp.accounts.parties import NOT_A_MEMBER
from webapp.core.validation import is_id


def team_field(user: User) -> "forms.ModelChoiceField[Team]":
    return forms.ModelChoiceField(
        user.teams.all(),
        required=False,
        empty_label="Just me",
        help_text="Its members can see and manage what belongs to it.",
        error_messages={"invalid_choice": NOT_A_MEMBER},
    )


class OwnTeamField(serializers.PrimaryKeyRelatedField[Team]):
    """The id of one of the user's teams. It needs the request in its serializer's context."""

    default_error_messages = {
        "does_not_exist": f"{NOT_A_MEMBER} GET /api/v1/teams/ lists yours.",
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

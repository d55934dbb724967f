from typing import Any

from allauth.core import ratelimit
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.models import Membership, Role, Team, User
from webapp.accounts.services import set_notices, signed_in
from webapp.accounts.teams import create_team
from webapp.core.api import JSONParser, valid_data
from webapp.core.filters import ListFilter, Search
from webapp.core.refusals import TryLater


def spend_or_refuse(request: Request, action: str) -> None:
    """From the same hourly allowance as the action's page."""
    if not ratelimit.consume(request, action=action):
        raise TryLater("That was tried too often. Wait an hour at most.", retry_after_s=3600)


class MemberSerializer(serializers.ModelSerializer[Membership]):
    username = serializers.CharField(source="user.username")

    class Meta:
        model = Membership
        fields = ["username", "is_admin"]


class TeamNameSerializer(serializers.ModelSerializer[Team]):
    class Meta:
        model = Team
        fields = ["id", "name"]


class OwnTeamSerializer(serializers.ModelSerializer[Team]):
    members = MemberSerializer(source="memberships", many=True)

    class Meta:
        model = Team
        fields = ["id", "name", "members"]


class NewTeamSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=60, help_text="Shown on boards.")


class TeamFilter(ListFilter):
    search = Search("name", help_text="Words in its name.")


class MeSerializer(serializers.ModelSerializer[User]):
    role = serializers.ChoiceField(Role.choices)
    has_quotas = serializers.BooleanField(source="is_limited")
    teams = TeamNameSerializer(many=True)
    email = serializers.CharField(help_text="Empty if you have none. It is changed in the browser.")

    class Meta:
        model = User
        fields = ["username", "role", "has_quotas", "teams", "email", "wants_notices"]


class SettingsSerializer(serializers.Serializer[Any]):
    wants_notices = serializers.BooleanField(
        required=False, help_text="Mail, such as when an entry finishes or is moderated."
    )


@extend_schema_view(get=extend_schema(summary="Get your account"))
class Me(generics.RetrieveAPIView[User]):
    """Whose token this is."""

    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    serializer_class = MeSerializer

    def get_object(self) -> User:
        return signed_in(self.request)

    @extend_schema(summary="Change your settings", request=SettingsSerializer)
    def patch(self, request: Request) -> Response:
        """Passwords, email addresses and GitHub are changed in the browser."""
        sent = valid_data(SettingsSerializer, request.data, request)
        if "wants_notices" in sent:
            set_notices(user=signed_in(request), wanted=sent["wants_notices"])
        return self.get(request)


@extend_schema_view(get=extend_schema(summary="List your teams"))
class TeamList(generics.ListAPIView[Team]):
    """The teams that you are in."""

    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    serializer_class = OwnTeamSerializer
    filterset_class = TeamFilter
    queryset = Team.objects.none()  # for the schema

    def get_queryset(self) -> QuerySet[Team]:
        return signed_in(self.request).teams.prefetch_related("memberships__user")

    @extend_schema(
        summary="Found a team", request=NewTeamSerializer, responses={201: OwnTeamSerializer}
    )
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """You are its first admin."""
        sent = valid_data(NewTeamSerializer, request.data, request)
        spend_or_refuse(request, "create_team")
        team = create_team(founder=signed_in(request), **sent)
        return Response(OwnTeamSerializer(team).data, status=201)

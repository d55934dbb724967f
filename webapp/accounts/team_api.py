"""Founding, joining, leaving and running teams through the API."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts import teams
from webapp.accounts.api import OwnTeamSerializer, TeamNameSerializer, spend_or_refuse
from webapp.accounts.models import Invitation, Team, User
from webapp.accounts.services import signed_in
from webapp.core.api import JSONParser, valid_data


class TeamSerializer(OwnTeamSerializer):
    invited = serializers.SerializerMethodField(help_text="Usernames. Null for all but members.")

    class Meta(OwnTeamSerializer.Meta):
        fields = [*OwnTeamSerializer.Meta.fields, "invited"]

    @extend_schema_field(serializers.ListField(child=serializers.CharField(), allow_null=True))
    def get_invited(self, team: Team) -> list[str] | None:
        user = self.context["request"].user
        if user.is_authenticated and team.pk in user.team_ids:
            return list(team.invitations.values_list("user__username", flat=True))
        return None


class UsernameSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(max_length=150)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    team = TeamNameSerializer()

    class Meta:
        model = Invitation
        fields = ["team"]


@extend_schema(summary="List your invitations")
class InvitationList(generics.ListAPIView[Invitation]):
    """Answer one with its team's `accept/` or `decline/`."""

    permission_classes = [IsAuthenticated]
    serializer_class = InvitationSerializer
    queryset = Invitation.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Invitation]:
        return signed_in(self.request).invitations.select_related("team")


class Teams(generics.GenericAPIView[Team]):
    parser_classes = [JSONParser]
    serializer_class = TeamSerializer
    queryset = Team.objects.prefetch_related("memberships__user")

    def as_it_is_now(self) -> Response:
        return Response(self.get_serializer(self.get_object()).data)


@extend_schema(summary="Get a team")
class TeamDetail(Teams, generics.RetrieveAPIView[Team]):
    """`entries/?team=` lists its entries."""


class Accept(Teams):
    @extend_schema(summary="Accept an invitation", request=None)
    def post(self, request: Request, pk: int) -> Response:
        teams.accept(team=self.get_object(), user=signed_in(request))
        return self.as_it_is_now()


class Decline(Teams):
    @extend_schema(summary="Decline an invitation", request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        teams.decline(team=self.get_object(), user=signed_in(request))
        return Response(status=204)


class Leave(Teams):
    @extend_schema(summary="Leave a team", request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """What you made for it stays with it. One that owns nothing ends with its last member."""
        teams.leave(team=self.get_object(), user=signed_in(request))
        return Response(status=204)


class ByAnAdmin(Teams):
    def team_and_username(self) -> tuple[Team, str]:
        team = self.get_object()
        teams.require_admin(team, signed_in(self.request))
        return team, valid_data(UsernameSerializer, self.request.data, self.request)["username"]

    def act_on_user(self, act: Callable[..., None]) -> Response:
        team, username = self.team_and_username()
        user = User.objects.filter(username=username).first()
        if user is None:
            raise serializers.ValidationError({"username": teams.NO_SUCH_USER})
        act(team=team, by=signed_in(self.request), user=user)
        return self.as_it_is_now()


class Invite(ByAnAdmin):
    @extend_schema(summary="Invite a user", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins. They join when they accept."""
        team, username = self.team_and_username()
        spend_or_refuse(request, "invite")
        teams.invite(team=team, by=signed_in(request), username=username)
        return self.as_it_is_now()


class Withdraw(ByAnAdmin):
    @extend_schema(summary="Withdraw an invitation", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins."""
        return self.act_on_user(teams.withdraw)


class Remove(ByAnAdmin):
    @extend_schema(summary="Remove a member", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins. What the member made for it stays with it."""
        return self.act_on_user(teams.remove)


class MakeAdmin(ByAnAdmin):
    @extend_schema(summary="Make a member an admin", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins."""
        return self.act_on_user(teams.make_admin)

"""The API for one's own account, teams and tokens."""

from collections.abc import Callable
from typing import Any

from allauth.core import ratelimit
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts import teams
from webapp.accounts.models import ApiToken, Invitation, Membership, Role, Team, User
from webapp.accounts.services import create_token, current_user, revoke_token, set_notices
from webapp.accounts.teams import create_team
from webapp.core.api import JSONParser, ListFilter, SearchFilter, validate_input
from webapp.core.errors import TryLater


def consume_api_rate_limit(request: Request, action: str) -> None:
    """Count the action against the same hourly limit as its page."""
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
    search = SearchFilter("name", help_text="Words in its name.")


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
        return current_user(self.request)

    @extend_schema(summary="Change your settings", request=SettingsSerializer)
    def patch(self, request: Request) -> Response:
        """Passwords, email addresses and GitHub are changed in the browser."""
        sent = validate_input(SettingsSerializer, request.data, request)
        if "wants_notices" in sent:
            set_notices(user=current_user(request), wanted=sent["wants_notices"])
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
        return current_user(self.request).teams.prefetch_related("memberships__user")

    @extend_schema(
        summary="Found a team", request=NewTeamSerializer, responses={201: OwnTeamSerializer}
    )
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """You are its first admin."""
        sent = validate_input(NewTeamSerializer, request.data, request)
        consume_api_rate_limit(request, "create_team")
        team = create_team(founder=current_user(request), **sent)
        return Response(OwnTeamSerializer(team).data, status=201)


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
        return current_user(self.request).invitations.select_related("team")


class TeamView(generics.GenericAPIView[Team]):
    parser_classes = [JSONParser]
    serializer_class = TeamSerializer
    queryset = Team.objects.prefetch_related("memberships__user")

    def team_response(self) -> Response:
        return Response(self.get_serializer(self.get_object()).data)


@extend_schema(summary="Get a team")
class TeamDetail(TeamView, generics.RetrieveAPIView[Team]):
    """`entries/?team=` lists its entries."""


class Accept(TeamView):
    @extend_schema(summary="Accept an invitation", request=None)
    def post(self, request: Request, pk: int) -> Response:
        teams.accept(team=self.get_object(), user=current_user(request))
        return self.team_response()


class Decline(TeamView):
    @extend_schema(summary="Decline an invitation", request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        teams.decline(team=self.get_object(), user=current_user(request))
        return Response(status=204)


class Leave(TeamView):
    @extend_schema(summary="Leave a team", request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """What you made for it stays with it. One that owns nothing ends with its last member."""
        teams.leave(team=self.get_object(), user=current_user(request))
        return Response(status=204)


class TeamAdminView(TeamView):
    def team_and_username(self) -> tuple[Team, str]:
        team = self.get_object()
        teams.require_admin(team, current_user(self.request))
        return team, validate_input(UsernameSerializer, self.request.data, self.request)["username"]

    def act_on_user(self, action: Callable[..., None]) -> Response:
        team, username = self.team_and_username()
        user = User.objects.filter(username=username).first()
        if user is None:
            raise serializers.ValidationError({"username": teams.NO_SUCH_USER})
        action(team=team, by=current_user(self.request), user=user)
        return self.team_response()


class Invite(TeamAdminView):
    @extend_schema(summary="Invite a user", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins. They join when they accept."""
        team, username = self.team_and_username()
        consume_api_rate_limit(request, "invite")
        teams.invite(team=team, by=current_user(request), username=username)
        return self.team_response()


class Withdraw(TeamAdminView):
    @extend_schema(summary="Withdraw an invitation", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins."""
        return self.act_on_user(teams.withdraw)


class Remove(TeamAdminView):
    @extend_schema(summary="Remove a member", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins. What the member made for it stays with it."""
        return self.act_on_user(teams.remove)


class MakeAdmin(TeamAdminView):
    @extend_schema(summary="Make a member an admin", request=UsernameSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For the team's admins."""
        return self.act_on_user(teams.make_admin)


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "created_at", "last_used_on"]
        extra_kwargs = {"name": {"help_text": "Where you will use it."}}


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="It is never shown again.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, row: ApiToken) -> str:
        return str(self.context["token"])


class TokenFilter(ListFilter):
    search = SearchFilter("name", help_text="Words in its name.")


class OwnTokensView(generics.GenericAPIView[ApiToken]):
    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    serializer_class = TokenSerializer
    queryset = ApiToken.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[ApiToken]:
        return current_user(self.request).api_tokens.all()


@extend_schema_view(get=extend_schema(summary="List your tokens"))
class TokenList(OwnTokensView, generics.ListAPIView[ApiToken]):
    filterset_class = TokenFilter

    @extend_schema(summary="Create a token", responses={201: IssuedTokenSerializer})
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """It can do all that you can, and ends when the token that made it is revoked."""
        sent = validate_input(TokenSerializer, request.data, request)
        parent = request.auth if isinstance(request.auth, ApiToken) else None
        row, token = create_token(user=current_user(request), parent=parent, **sent)
        issued = IssuedTokenSerializer(row, context={"token": token})
        return Response(issued.data, status=201, headers={"Cache-Control": "no-store"})


@extend_schema(summary="Revoke a token")
class TokenDetail(OwnTokensView, generics.DestroyAPIView[ApiToken]):
    """With every token that was made with it."""

    def perform_destroy(self, instance: ApiToken) -> None:
        revoke_token(instance)

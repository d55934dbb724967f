from django.db.models import QuerySet
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated

from webapp.accounts.models import Membership, Role, Team, User
from webapp.accounts.services import signed_in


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


class MeSerializer(serializers.ModelSerializer[User]):
    role = serializers.ChoiceField(Role.choices)
    has_quotas = serializers.BooleanField(source="is_limited")
    teams = TeamNameSerializer(many=True)

    class Meta:
        model = User
        fields = ["username", "role", "has_quotas", "teams"]


class Me(generics.RetrieveAPIView[User]):
    """Whose token this is."""

    permission_classes = [IsAuthenticated]
    serializer_class = MeSerializer

    def get_object(self) -> User:
        return signed_in(self.request)


class TeamList(generics.ListAPIView[Team]):
    """The teams that you are in."""

    permission_classes = [IsAuthenticated]
    serializer_class = OwnTeamSerializer
    queryset = Team.objects.none()  # for the schema

    def get_queryset(self) -> QuerySet[Team]:
        return signed_in(self.request).teams.prefetch_related("memberships__user")

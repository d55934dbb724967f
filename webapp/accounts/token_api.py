"""One's own API tokens."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.models import ApiToken
from webapp.accounts.services import create_token, revoke_token, signed_in
from webapp.core.api import JSONParser, valid_data
from webapp.core.filters import ListFilter, Search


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
    search = Search("name", help_text="Words in its name.")


class OwnTokens(generics.GenericAPIView[ApiToken]):
    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    serializer_class = TokenSerializer
    queryset = ApiToken.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[ApiToken]:
        return signed_in(self.request).api_tokens.all()


@extend_schema_view(get=extend_schema(summary="List your tokens"))
class TokenList(OwnTokens, generics.ListAPIView[ApiToken]):
    filterset_class = TokenFilter

    @extend_schema(summary="Create a token", responses={201: IssuedTokenSerializer})
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """It can do all that you can, and ends when the token that made it is revoked."""
        sent = valid_data(TokenSerializer, request.data, request)
        parent = request.auth if isinstance(request.auth, ApiToken) else None
        row, token = create_token(user=signed_in(request), parent=parent, **sent)
        issued = IssuedTokenSerializer(row, context={"token": token})
        return Response(issued.data, status=201, headers={"Cache-Control": "no-store"})


@extend_schema(summary="Revoke a token")
class TokenDetail(OwnTokens, generics.DestroyAPIView[ApiToken]):
    """With every token that was made with it."""

    def perform_destroy(self, instance: ApiToken) -> None:
        revoke_token(instance)

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.services import current_user
from webapp.core.api import JSONParser, ListFilter, SearchFilter, TextFilter, validate_input
from webapp.providers import services
from webapp.providers.models import AllowedHost, OfferedModel, Provider


class OfferedModelSerializer(serializers.ModelSerializer[OfferedModel]):
    class Meta:
        model = OfferedModel
        fields = ["name", "input_price", "output_price", "cache_read_price", "cache_write_price"]


class ProviderSerializer(serializers.ModelSerializer[Provider]):
    models = OfferedModelSerializer(source="offered", many=True)
    model_patterns = serializers.ListField(
        source="patterns",
        child=serializers.CharField(),
        help_text="Agents may also ask for any model that matches one, such as `gpt-*`.",
    )
    has_key = serializers.SerializerMethodField()
    key_saved_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Provider
        fields = [
            "id",
            "title",
            "api",
            "platform",
            "needs_key",
            "has_key",
            "models",
            "model_patterns",
            "key_saved_at",
        ]

    def get_has_key(self, provider: Any) -> bool:
        return provider.key_saved_at is not None


class HostSerializer(serializers.ModelSerializer[AllowedHost]):
    class Meta:
        model = AllowedHost
        fields = ["pattern"]


class ProviderFilter(ListFilter):
    model = TextFilter(method="offering", help_text="A model's name: the providers that offer it.")

    def offering(self, providers: QuerySet[Provider], _: str, name: str) -> QuerySet[Provider]:
        found = [each.pk for each in providers if services.find_provider(name, [each])]
        return providers.filter(pk__in=found)


class HostFilter(ListFilter):
    search = SearchFilter("pattern", help_text="A part of its pattern.")


class KeySerializer(serializers.Serializer[Any]):
    key = serializers.CharField(max_length=services.MAX_KEY_CHARACTERS)


@extend_schema(summary="List model providers")
class ProviderList(generics.ListAPIView[Provider]):
    """With their models. A price, in US dollars for a million tokens, is the operator's own."""

    permission_classes = [IsAuthenticated]
    serializer_class = ProviderSerializer
    filterset_class = ProviderFilter
    queryset = Provider.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Provider]:
        key = current_user(self.request).provider_keys.filter(provider=OuterRef("pk"))
        providers = Provider.objects.annotate(key_saved_at=Subquery(key.values("saved_at")))
        return providers.prefetch_related("offered").order_by("title", "pk")


@extend_schema(summary="List the allowed hosts")
class HostList(generics.ListAPIView[AllowedHost]):
    """What agents may reach on a track whose `network` is `allowlist`."""

    permission_classes = [IsAuthenticated]
    serializer_class = HostSerializer
    filterset_class = HostFilter
    queryset = AllowedHost.objects.all()


class ProviderKeyView(generics.GenericAPIView[Provider]):
    """A key can be replaced or removed, but never read."""

    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    queryset = Provider.objects.all()

    @extend_schema(
        summary="Save your key for a provider", request=KeySerializer, responses={204: None}
    )
    def put(self, request: Request, pk: str) -> Response:
        sent = validate_input(KeySerializer, request.data, request)
        services.save_key(owner=current_user(request), provider=self.get_object(), **sent)
        return Response(status=204)

    @extend_schema(summary="Remove your key for a provider", responses={204: None})
    def delete(self, request: Request, pk: str) -> Response:
        services.remove_key(owner=current_user(request), provider=self.get_object())
        return Response(status=204)

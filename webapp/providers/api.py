from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.services import signed_in
from webapp.core.api import JSONParser, valid_data
from webapp.providers import services
from webapp.providers.models import OfferedModel, Provider


class OfferedModelSerializer(serializers.ModelSerializer[OfferedModel]):
    class Meta:
        model = OfferedModel
        fields = ["name", "input_price", "output_price", "cache_read_price", "cache_write_price"]


class ProviderSerializer(serializers.ModelSerializer[Provider]):
    models = OfferedModelSerializer(source="offered", many=True)
    has_key = serializers.SerializerMethodField()

    class Meta:
        model = Provider
        fields = ["id", "title", "api", "needs_key", "has_key", "models"]

    def get_has_key(self, provider: Provider) -> bool:
        return provider.keys.filter(owner=self.context["request"].user).exists()


class KeySerializer(serializers.Serializer[Any]):
    key = serializers.CharField(max_length=services.MAX_KEY_CHARACTERS)


class ProviderList(generics.ListAPIView[Provider]):
    permission_classes = [IsAuthenticated]
    serializer_class = ProviderSerializer
    queryset = Provider.objects.prefetch_related("offered")


class ProviderKeyView(generics.GenericAPIView[Provider]):
    """A key can be replaced or removed, but never read."""

    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    queryset = Provider.objects.all()

    @extend_schema(request=KeySerializer, responses={204: None})
    def put(self, request: Request, pk: str) -> Response:
        sent = valid_data(KeySerializer, request.data, request)
        services.save_key(owner=signed_in(request), provider=self.get_object(), **sent)
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: str) -> Response:
        signed_in(request).provider_keys.filter(provider=self.get_object()).delete()
        return Response(status=204)

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated

from webapp.mirror.models import Fetch, MirrorRules


class OfferSerializer(serializers.ModelSerializer[MirrorRules]):
    publishers = serializers.ListField(
        source="publisher_list",
        child=serializers.CharField(),
        help_text="Hugging Face publishers, and single models.",
    )

    class Meta:
        model = MirrorRules
        fields = ["publishers", "cache_only", "allow_pytorch", "run_limit_gb", "contact"]


class FetchSerializer(serializers.ModelSerializer[Fetch]):
    attempt = serializers.IntegerField(source="attempt_number")
    kind = serializers.CharField(help_text="`package` or `model`.")

    class Meta:
        model = Fetch
        fields = ["attempt", "kind", "name", "revision", "file", "sha256", "size", "refusal"]


@extend_schema(summary="Get what the mirror offers")
class MirrorOffer(generics.RetrieveAPIView[MirrorRules]):
    """What agents may fetch on a track whose `network` is `mirror`."""

    permission_classes = [IsAuthenticated]
    serializer_class = OfferSerializer

    def get_object(self) -> MirrorRules:
        return MirrorRules.load()

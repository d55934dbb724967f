"""What a launch would cost."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts.services import signed_in
from webapp.core.api import JSONParser, valid_data
from webapp.entries.tracks import local_track
from webapp.quotas.costs import Unit
from webapp.submissions import launching
from webapp.submissions.api.entries import LaunchSerializer


class EstimateSerializer(serializers.Serializer[Any]):
    runs = serializers.IntegerField()
    time_limit_s = serializers.IntegerField()
    unit = serializers.ChoiceField(Unit.choices, source="cost.unit")
    hours = serializers.FloatField(
        source="cost.hours", help_text="At most: time that is not used is refunded."
    )
    team = serializers.IntegerField(source="team.pk", allow_null=True, help_text="Who would pay.")
    hours_left = serializers.FloatField(
        source="left.hours", allow_null=True, help_text="Null if you need no granted hours."
    )
    payer = serializers.CharField(
        source="payer.username", allow_null=True, help_text="Whose keys would pay for model calls."
    )
    is_short = serializers.BooleanField(help_text="Whether it would be refused for its cost.")


class LaunchEstimate(APIView):
    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]

    @extend_schema(
        summary="Preview the cost of a launch",
        request=LaunchSerializer,
        responses=EstimateSerializer,
    )
    def post(self, request: Request) -> Response:
        """Takes what `POST entries/` takes, and launches nothing."""
        sent, owner = valid_data(LaunchSerializer, request.data, request), signed_in(request)
        seeds, time_limit_s = sent["seeds"], sent.get("time_limit_s")
        versions = launching.versions_to_run(
            owner, seeds, sent.get("suite"), sent["competitions"], time_limit_s
        )
        estimate = launching.estimate_launch(
            owner=owner,
            agent=sent["agent"],
            runs=len(versions) * len(seeds),
            track=sent.get("track") or local_track(),
            time_limit_s=time_limit_s,
            team=sent.get("team"),
        )
        return Response(EstimateSerializer(estimate).data)

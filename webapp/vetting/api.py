"""Proposing a competition. The rest of vetting is for operators, in the browser."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.services import current_user
from webapp.core.api import AnyOfFilter, JSONParser, ListFilter, validate_input
from webapp.vetting import candidates
from webapp.vetting.approval import CRITERIA
from webapp.vetting.forms import MAX_REASON_CHARACTERS
from webapp.vetting.models import CandidateState, Proposal


class NewProposalSerializer(serializers.Serializer[Any]):
    address = serializers.CharField(
        max_length=300, help_text="Its address on Kaggle, or the slug in that address."
    )
    title = serializers.CharField(max_length=200, allow_blank=True, default="")
    argument = serializers.CharField(
        max_length=MAX_REASON_CHARACTERS, help_text="Why it would make a good task."
    )


class ProposalSerializer(serializers.ModelSerializer[Proposal]):
    slug = serializers.CharField(source="candidate.slug")
    url = serializers.URLField(source="candidate.url")
    state = serializers.ChoiceField(CandidateState.choices, source="candidate.state")
    reason = serializers.CharField(source="candidate.reason", help_text="Why it was rejected.")

    class Meta:
        model = Proposal
        fields = ["id", "slug", "url", "argument", "state", "reason", "created_at"]


class ProposalFilter(ListFilter):
    state = AnyOfFilter(CandidateState.values, "candidate__state")


@extend_schema_view(get=extend_schema(summary="List your proposals"))
class ProposalList(generics.ListAPIView[Proposal]):
    """With the operators' answers, newest first."""

    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    serializer_class = ProposalSerializer
    filterset_class = ProposalFilter
    queryset = Proposal.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Proposal]:
        return candidates.get_proposals(current_user(self.request))

    @extend_schema(
        summary="Propose a competition",
        description="It must meet these:\n\n" + "\n".join(f"- {c}." for c in CRITERIA.values()),
        request=NewProposalSerializer,
        responses={201: ProposalSerializer},
    )
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        data = validate_input(NewProposalSerializer, request.data, request)
        proposal = candidates.propose(user=current_user(request), **data)
        return Response(ProposalSerializer(proposal).data, status=201)

"""Flags, checks and decisions. An empty `queryset` only tells the schema the type of the id."""

from typing import Any

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts.services import current_user
from webapp.core.api import (
    AnyOfFilter,
    IntegerFilter,
    JSONParser,
    ListFilter,
    TextFilter,
    validate_input,
)
from webapp.core.validation import MAX_ID
from webapp.entries.models import Entry, Run
from webapp.entries.selectors import visible_entries
from webapp.review import moderation, selectors
from webapp.review.detectors.registry import kind_choices
from webapp.review.models import (
    MAX_REASON_CHARACTERS,
    Action,
    Check,
    Decision,
    Flag,
    FlagState,
)


class IsReviewer(IsAuthenticated):
    message = "Only reviewers and operators may do this."

    def has_permission(self, request: Request, view: APIView) -> bool:
        return super().has_permission(request, view) and current_user(request).can_review


class FlagSerializer(serializers.ModelSerializer[Flag]):
    entry = serializers.IntegerField(source="run.entry_id")
    evidence = serializers.DictField(help_text="Any of `facts`, `quotes`, `runs` and `references`.")

    class Meta:
        model = Flag
        fields = ["id", "kind", "run", "entry", "state", "summary", "evidence", "created_at"]


class FlagQuery(serializers.Serializer[Any]):
    state = serializers.ChoiceField(FlagState.choices, required=False)
    kind = serializers.ChoiceField(kind_choices(), required=False)
    run = serializers.IntegerField(required=False, min_value=1, max_value=MAX_ID)


class CheckSerializer(serializers.ModelSerializer[Check]):
    class Meta:
        model = Check
        fields = ["kind", "outcome", "note", "checked_at"]


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    author = serializers.CharField(source="author.username")
    flag_kinds = serializers.SerializerMethodField(help_text="Of the flags that it decided.")

    class Meta:
        model = Decision
        fields = ["id", "entry", "run", "action", "reason", "author", "created_at", "flag_kinds"]

    def get_flag_kinds(self, decision: Decision) -> list[str]:
        return sorted({flag.kind for flag in decision.flags.all()})


class HistoryFilter(ListFilter):
    action = AnyOfFilter(Action.values)
    run = IntegerFilter("run_id", help_text="A run's id.")


class ModerationFilter(HistoryFilter):
    entry = IntegerFilter("entry_id", help_text="An entry's id.")
    author = TextFilter("author__username", help_text="A reviewer's username.")


class FlagsDecisionSerializer(serializers.Serializer[Any]):
    flags = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        min_length=1,
        max_length=moderation.MAX_FLAGS_AT_ONCE,
    )
    action = serializers.ChoiceField([each.value for each in moderation.FLAG_ACTIONS])
    reason = serializers.CharField(max_length=MAX_REASON_CHARACTERS, help_text="It is public.")


class ReplySerializer(serializers.Serializer[Any]):
    text = serializers.CharField(max_length=MAX_REASON_CHARACTERS, help_text="It is public.")


@extend_schema(summary="List flags", parameters=[FlagQuery])
class FlagList(generics.ListAPIView[Flag]):
    """Newest first. A reviewer is not shown those on their own entries."""

    permission_classes = [IsReviewer]
    serializer_class = FlagSerializer
    queryset = Flag.objects.none()

    def get_queryset(self) -> QuerySet[Flag]:
        filters = validate_input(FlagQuery, self.request.query_params, self.request)
        return selectors.flags_for(current_user(self.request)).filter(**filters).order_by("-pk")


class DecideFlags(APIView):
    permission_classes = [IsReviewer]
    parser_classes = [JSONParser]

    @extend_schema(
        summary="Decide flags",
        description="For reviewers.",
        request=FlagsDecisionSerializer,
        responses={201: DecisionSerializer(many=True)},
    )
    def post(self, request: Request) -> Response:
        data, user = (
            validate_input(FlagsDecisionSerializer, request.data, request),
            current_user(request),
        )
        flags = selectors.flags_for(user).in_bulk(data["flags"])
        if unknown := set(data["flags"]) - flags.keys():
            raise serializers.ValidationError(
                {"flags": f"You have no flag {min(unknown)} to judge."}
            )
        decisions = moderation.decide_flags(
            reviewer=user,
            flags=flags.values(),
            action=Action(data["action"]),
            reason=data["reason"],
        )
        return Response(DecisionSerializer(decisions, many=True).data, status=201)


@extend_schema(summary="List a run's checks")
class CheckList(generics.ListAPIView[Any]):
    """Each detector's outcome. For reviewers."""

    permission_classes = [IsReviewer]
    serializer_class = CheckSerializer
    queryset = Run.objects.none()

    def get_queryset(self) -> Any:
        runs = Run.objects.filter(
            entry__in=selectors.entries_to_moderate(current_user(self.request))
        )
        return selectors.get_checks(get_object_or_404(runs, pk=self.kwargs["pk"]))


@extend_schema(summary="List an entry's history")
class History(generics.ListAPIView[Any]):
    """Decisions and replies, oldest first. Those of a hidden entry are public too."""

    serializer_class = DecisionSerializer
    filterset_class = HistoryFilter
    queryset = Decision.objects.none()

    def get_queryset(self) -> Any:
        visible = visible_entries(self.request.user).values("pk")
        entries = Entry.objects.filter(Q(is_private=False) | Q(pk__in=visible))
        return selectors.get_entry_history(get_object_or_404(entries, pk=self.kwargs["pk"]))


@extend_schema(summary="List the moderation log")
class Moderation(generics.ListAPIView[Decision]):
    """Every decision of a reviewer about a published entry, newest first."""

    serializer_class = DecisionSerializer
    filterset_class = ModerationFilter

    def get_queryset(self) -> QuerySet[Decision]:
        return selectors.public_decisions()


class Reply(APIView):
    parser_classes = [JSONParser]

    @extend_schema(
        summary="Reply to reviewers",
        description="For the entry's team.",
        request=ReplySerializer,
        responses={201: DecisionSerializer},
    )
    def post(self, request: Request, pk: int) -> Response:
        entry = get_object_or_404(visible_entries(request.user), pk=pk)
        entry.require_team(request.user)
        text = validate_input(ReplySerializer, request.data, request)["text"]
        decision = moderation.reply(user=current_user(request), entry=entry, text=text)
        return Response(DecisionSerializer(decision).data, status=201)

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics

from webapp.contamination.analysis import Analysis
from webapp.contamination.serializers import ContaminationQuery, ContaminationSerializer
from webapp.core.api import valid_data
from webapp.entries.models import Entry
from webapp.entries.selectors import visible_entries


@extend_schema(summary="Get an entry's contamination analysis", parameters=[ContaminationQuery])
class Contamination(generics.RetrieveAPIView[Any]):
    """Normalised scores against a model's familiarity. `r` is null where it is not defined."""

    serializer_class = ContaminationSerializer
    queryset = Entry.objects.none()  # tells the schema what the id in the path is

    def get_object(self) -> Analysis:
        entry = get_object_or_404(visible_entries(self.request.user), pk=self.kwargs["pk"])
        asked = valid_data(ContaminationQuery, self.request.query_params, self.request)
        return Analysis(entry, asked.get("model"))

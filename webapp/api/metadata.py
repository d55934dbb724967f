from typing import Any

from rest_framework.metadata import SimpleMetadata


class MetadataWithoutFields(SimpleMetadata):
    """Answers OPTIONS without fields, since DRF would describe the response's as the request's."""

    def determine_actions(self, request: Any, view: Any) -> dict[str, Any]:
        return {}

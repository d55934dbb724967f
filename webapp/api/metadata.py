from typing import Any

from rest_framework.metadata import SimpleMetadata


class WithoutFields(SimpleMetadata):
    """The reply to OPTIONS. DRF would describe a request by the serializer of its reply, if any."""

    def determine_actions(self, request: Any, view: Any) -> dict[str, Any]:
        return {}

"""What the routes that make an entry or an agent share."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from webapp.accounts.fields import OwnTeam
from webapp.accounts.services import signed_in
from webapp.core.uploads import MAX_PLAIN_BODY_BYTES, declared_length
from webapp.quotas.uploads import require_storage


class EnteringSerializer(serializers.Serializer[Any]):
    team = OwnTeam()
    private = serializers.BooleanField(default=False, help_text="Until it is published.")


def refuse_early(request: Request, *, field: str) -> None:
    """Before the body is read, if its file is sure to pass the storage quota."""
    if (at_least := declared_length(request) - MAX_PLAIN_BODY_BYTES) > 0:
        require_storage(signed_in(request), at_least, field=field)

from django.core.exceptions import ValidationError
from django.http import Http404


class Absent(Http404):
    """A 404 whose sentence pages show too. Raise it only after the check of who asks."""


class TryLater(ValidationError):
    """A refusal that time will lift. The API answers it with 429 and Retry-After."""

    def __init__(self, message: str | dict[str, str], *, retry_after_s: int) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s

from django.core.exceptions import ValidationError


class TryLater(ValidationError):
    """A refusal that time will lift. The API answers it with 429 and Retry-After."""

    def __init__(self, message: str | dict[str, str], *, retry_after_s: int) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s

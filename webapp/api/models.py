from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

MAX_KEY_CHARACTERS = 255
KEY_HOURS = 24


class ReceiptQuerySet(models.QuerySet["Receipt"]):
    def expired(self) -> "ReceiptQuerySet":
        return self.filter(created_at__lt=_expiry_cutoff())

    def current(self) -> "ReceiptQuerySet":
        return self.filter(created_at__gte=_expiry_cutoff())


class Receipt(models.Model):
    """Records what a form, or a request with an Idempotency-Key, made. Both commit together."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=MAX_KEY_CHARACTERS)
    fingerprint = models.CharField(max_length=64)
    request_bytes = models.BigIntegerField()
    reply = models.TextField()  # a page's address, or JSON, whose fields jsonb would reorder
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = ReceiptQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_receipt_a_key")]

    def __str__(self) -> str:
        return f"Receipt {self.pk}"


def _expiry_cutoff() -> datetime:
    return timezone.now() - timedelta(hours=KEY_HOURS)

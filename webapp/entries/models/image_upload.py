from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models

from webapp.core.steps import Stepped

sha256_hex = RegexValidator(r"\A[0-9a-fA-F]{64}\Z", "Give 64 hex digits, as sha256sum prints.")


class ImageUpload(Stepped):
    """An image archive on its way here, in chunks. The agent made from it takes over its file."""

    task_name = "expire_upload"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    name = models.CharField(max_length=255, blank=True, help_text="Of the file.")
    fingerprint = models.CharField(
        max_length=100, blank=True, help_text="Any text by which a client knows the file again."
    )
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64, blank=True, validators=[sha256_hex])
    offset = models.PositiveBigIntegerField(default=0, help_text="Bytes that are safely stored.")
    file = models.FileField()
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name or f"upload {self.pk}"


class ImageChunk(models.Model):
    """Part of an image that was uploaded to a bucket, until the image has been checked."""

    image = models.CharField(max_length=100)  # the file's name, which passes from upload to agent
    offset = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    file = models.FileField()

    class Meta:
        ordering = ["offset"]
        constraints = [
            models.UniqueConstraint(fields=["image", "offset"], name="one_chunk_per_offset")
        ]

    def __str__(self) -> str:
        return f"{self.image} from byte {self.offset}"

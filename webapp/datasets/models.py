import hashlib
import json
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import models

from webapp.competitions.models import InstalledData
from webapp.core.tasks.steps import Stepped

BUCKET_FOLDER = "datasets"


class Dataset(Stepped):
    """A prepared folder, as hosts know it. Hosts ask through this row, and the site answers."""

    task_name = "publish_dataset"

    key = models.CharField(max_length=24, unique=True)
    location = models.TextField()  # as in InstalledData. Versions can share one.
    answers = models.CharField(max_length=200)

    wanted_as_of = models.DateTimeField()  # an older listing will not do
    is_wanted_in_bucket = models.BooleanField(default=False)
    is_suspect = models.BooleanField(default=False)  # a host found the bucket's copy damaged
    awaited_at = models.DateTimeField(null=True)  # when a run last waited for it

    listed_at = models.DateTimeField(null=True)
    digest = models.CharField(max_length=64, blank=True)  # of its manifest
    size = models.PositiveBigIntegerField(default=0)
    published_digest = models.CharField(max_length=64, blank=True)
    progress = models.TextField(blank=True)  # what a run that waits for it says

    def __str__(self) -> str:
        return self.location

    @staticmethod
    def key_of(installed: InstalledData) -> str:
        identity = json.dumps([installed.location, installed.version.answers])
        return hashlib.sha256(identity.encode()).hexdigest()[:24]

    @property
    def site_folder(self) -> Path:
        return Path(settings.HOME) / self.location

    @property
    def manifest_name(self) -> str:
        return self.name_in_bucket(f"manifest-{self.digest}")

    @property
    def bucket_folder(self) -> str:
        return f"{BUCKET_FOLDER}/{self.key}"

    def name_in_bucket(self, name: str) -> str:
        return f"{self.bucket_folder}/{name}"

    def is_listed(self, as_of: datetime) -> bool:
        return self.listed_at is not None and self.listed_at >= as_of and not self.is_suspect

    @property
    def is_published(self) -> bool:
        return bool(self.digest) and self.published_digest == self.digest

    @property
    def has_work(self) -> bool:
        lacks_upload = self.is_wanted_in_bucket and not self.is_published
        return lacks_upload or not self.is_listed(self.wanted_as_of)

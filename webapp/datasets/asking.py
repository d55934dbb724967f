"""What a host asks of the site. It asks again until it has it, so no request can be lost."""

from datetime import datetime

from django.utils import timezone

from webapp.competitions.models import InstalledData
from webapp.core.steps import schedule
from webapp.datasets.errors import DataPending
from webapp.datasets.models import Dataset
from webapp.datasets.progress import waiting_for_data


def ask_for(installed: InstalledData, *, as_of: datetime, in_bucket: bool) -> Dataset:
    """A manifest of the folder as it was at `as_of` or later, and perhaps the files too."""
    facts = {"location": installed.location, "answers": installed.version.answers}
    dataset, _ = Dataset.objects.get_or_create(
        key=Dataset.key_of(installed), defaults=facts | {"wanted_as_of": as_of}
    )
    row = Dataset.objects.filter(pk=dataset.pk)
    if dataset.wanted_as_of < as_of:
        row.filter(wanted_as_of__lt=as_of).update(wanted_as_of=as_of)
        dataset.wanted_as_of = as_of
    if in_bucket and not dataset.is_wanted_in_bucket:
        row.update(is_wanted_in_bucket=True)
        dataset.is_wanted_in_bucket = True
    if dataset.has_work:
        _wake(dataset)
    return dataset


def awaiting(dataset: Dataset) -> DataPending:
    """Puts it before the data that no run waits for yet."""
    Dataset.objects.filter(pk=dataset.pk).update(awaited_at=timezone.now())
    _wake(dataset)
    return DataPending(dataset.progress or waiting_for_data("the site has yet to publish it"))


def report_damage(dataset: Dataset) -> None:
    """Unless the site has published another manifest since, which would explain it."""
    Dataset.objects.filter(pk=dataset.pk, digest=dataset.digest).update(is_suspect=True)


def _wake(dataset: Dataset) -> None:
    if Dataset.objects.filter(pk=dataset.pk, due_at=None).exists():
        schedule(dataset)

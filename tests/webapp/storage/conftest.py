from contextlib import contextmanager

import pytest
from django.core.files.storage import storages
from django.test import override_settings

from tests.services import free_port
from webapp.competitions.models import InstalledData
from webapp.core.storage import bucket as bucket_module
from webapp.datasets.models import Dataset
from webapp.datasets.tasks import publish_dataset
from webapp.workers.models import SiteMark


class Bucket:
    """The site's bucket, on a real server, and what was asked of it."""

    def __init__(self, server, storage_settings):
        self.client, self._settings = server.client(), storage_settings
        self.name = storage_settings["default"]["OPTIONS"]["bucket_name"]
        self.requests = []

    def listen(self):
        def note(params, model, **_):
            self.requests.append((model.name, params.get("Key"), params.get("Range")))

        storages["default"].client.meta.events.register("before-parameter-build.s3", note)

    def sizes(self, prefix=""):
        listed = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix)
        return {each["Key"]: each["Size"] for each in listed.get("Contents", ())}

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def made(self, operation):
        return [key for name, key, _ in self.requests if name == operation]

    @contextmanager
    def set_up_with(self, **options):
        default = self._settings["default"]
        changed = default | {"OPTIONS": default["OPTIONS"] | options}
        with override_settings(STORAGES=self._settings | {"default": changed}):
            yield
        self.listen()

    def down(self):
        return self.set_up_with(endpoint_url=f"http://127.0.0.1:{free_port()}")


@pytest.fixture(scope="module")
def bucket_variables(s3):
    """One for all of a file's tests: the server sets aside files of its own for each bucket."""
    return {name.removeprefix("MEDALBOARD_"): value for name, value in s3.new_bucket().items()}


@pytest.fixture
def bucket(s3, bucket_variables, settings, settings_with, monkeypatch, tmp_path):
    monkeypatch.setattr(bucket_module, "TRIES", 1)  # spares the pauses between them
    settings.STORAGES = settings_with(**bucket_variables)["STORAGES"]
    settings.SCRATCH_DIR = tmp_path / "scratch"
    settings.SCRATCH_DIR.mkdir()
    bucket = Bucket(s3, settings.STORAGES)
    for key in bucket.sizes():
        bucket.delete(key)
    bucket.listen()
    return bucket


@pytest.fixture
def at_site(tmp_path):
    """Within it, the home is the site's, which holds the data that `make_version` makes."""
    return lambda: override_settings(HOME=tmp_path)


@pytest.fixture
def publish(at_site):
    """Does what the site's inspector would: one step for each dataset that has one to do."""

    def publish():
        with at_site():
            for pk in Dataset.objects.exclude(due_at=None).values_list("pk", flat=True):
                publish_dataset(pk)

    return publish


@pytest.fixture
def gpu_host(bucket, settings, tmp_path, apples, pears):
    """Makes this process a worker with a home of its own, which lacks the site's data."""
    for version in (apples, pears):
        InstalledData.objects.filter(version=version).update(location=version.competition_id)
        version.refresh_from_db()
    SiteMark.objects.create(home_key="another")
    settings.HOME = tmp_path / "gpu-host"
    settings.HOME.mkdir()
    settings.DATA_CACHE_DIR = settings.HOME / "data-cache"
    settings.DATA_LEDGER_DIR = tmp_path / "ledgers"
    return settings.HOME

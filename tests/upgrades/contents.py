"""Prints a digest of all that a site stores. It reads through the models, as no backup does."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from tests import needs


def contents_of(site):
    environment = site.environment | {"DJANGO_SETTINGS_MODULE": "webapp.settings"}
    command = [sys.executable, "-m", __name__]
    return json.loads(subprocess.check_output(command, env=environment, cwd=needs.REPOSITORY))


def _exactly(value):
    return bytes(value).hex() if isinstance(value, memoryview | bytes) else str(value)


def _read():
    from django.apps import apps
    from django.conf import settings
    from django.core.files.storage import default_storage

    def files_in(folder):
        folders, names = default_storage.listdir(folder)
        for name in names:
            with default_storage.open(f"{folder}/{name}".lstrip("/")) as file:
                yield f"{folder}/{name}", hashlib.sha256(file.read()).hexdigest()
        for each in folders:
            yield from files_in(f"{folder}/{each}".lstrip("/"))

    home = Path(settings.HOME)
    data = [path for top in ("starter", "drafts", "raw") for path in (home / top).rglob("*")]
    return {
        "files": dict(files_in("")),
        "data": {
            str(path.relative_to(home)): [
                path.stat().st_mode,
                path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest(),
            ]
            for path in data
        },
        **{
            model._meta.label: {str(row.pop("pk")): row for row in _rows(model)}
            for model in apps.get_models(include_auto_created=True)
        },
    }


def _rows(model):
    return model._base_manager.values("pk", *(field.attname for field in model._meta.fields))


if __name__ == "__main__":
    import django

    django.setup()
    print(json.dumps(_read(), default=_exactly))

"""Competitions' and drafts' data. What lies in the home is backed up, and moves with it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from django.apps.registry import Apps
from django.conf import settings

MOVED = "imported"  # for data that an operator had put anywhere else in the home
FOLDERS = ("drafts", "starter", "raw", MOVED)
# Only these: the services start in the home, so any other file there could be taken for code.
TOP_NAMES = (*FOLDERS, "operator-password")
LOCATIONS = {
    "competitions.InstalledData": "location",
    "vetting.Draft": "raw_location",
}


@dataclass
class DataLocations:
    included: dict[Path, Path] = field(default_factory=dict)  # its name in the backup, by its path
    outside: set[Path] = field(default_factory=set)


def locations(apps: Apps) -> Iterator[Path]:
    """Yield the data folders that rows name, which are absolute or relative to the home."""
    for model in apps.get_models():
        if name := LOCATIONS.get(model._meta.label):
            yield from map(Path, filter(None, model._base_manager.values_list(name, flat=True)))


def locate_data(apps: Apps) -> DataLocations:
    home = Path(settings.HOME)
    found = DataLocations({home / name: Path(name) for name in TOP_NAMES if (home / name).exists()})
    for location in locations(apps):
        path, name = home / location, name_in_backup(location, home)
        if name is None:
            found.outside.add(path)
        elif name != path.relative_to(home):
            found.included[path] = name
    return found


def name_in_backup(location: Path, home: Path) -> Path | None:
    path = Path(os.path.normpath(home / location))
    if home not in path.parents:
        return None
    relative = path.relative_to(home)
    return relative if relative.parts[0] in FOLDERS else MOVED / relative


def relocate(apps: Apps, old_home: Path) -> None:
    """Point what was in the old home at its place in this one."""
    for model in apps.get_models():
        if column := LOCATIONS.get(model._meta.label):
            rows = model._base_manager.exclude(**{column: ""})
            for location in set(rows.values_list(column, flat=True)):
                if name := name_in_backup(Path(location), old_home):
                    rows.filter(**{column: location}).update(**{column: str(name)})
        if model._meta.db_table == "vetting_job":
            jobs = model._base_manager.filter(state="running", kind="survey")
            for pk, inputs in list(jobs.values_list("pk", "inputs")):
                if name := name_in_backup(Path(inputs["folder"]), old_home):
                    jobs.filter(pk=pk).update(inputs={"folder": str(settings.HOME / name)})

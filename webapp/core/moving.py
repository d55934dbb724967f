"""A site that is given a bucket takes its stored files along."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from webapp.core.files import has_bucket
from webapp.core.parallel import for_each

COPIED_MARK = "files-are-in-bucket"


def has_files_elsewhere() -> bool:
    """Than these settings say: in a bucket that they lack, or not yet in the one they name."""
    is_copied = Path(settings.HOME, COPIED_MARK).exists()
    if has_bucket():
        return not is_copied and any(_files_in_home())
    return is_copied


def copy_files_to_bucket(say: Callable[[str], object] = print) -> None:
    """Once, so that a file that is deleted later does not come back. It goes on after a crash."""
    root, done = Path(settings.MEDIA_ROOT), Path(settings.HOME, COPIED_MARK)
    if not has_bucket():
        done.unlink(missing_ok=True)
    elif not done.exists():
        if paths := list(_files_in_home()):
            say(f"Copying stored files to the bucket: {len(paths):,}.")
            for_each(paths, _copy)
            say(f"They are copied. What is in {root} can be deleted.")
        done.touch()


def _files_in_home() -> Iterator[Path]:
    """Folder by folder, since one may be a link to another disk."""
    for folder in Path(settings.MEDIA_ROOT).glob("*/"):
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in names)


def _copy(path: Path) -> None:
    name = path.relative_to(settings.MEDIA_ROOT).as_posix()
    with File(path.open("rb")) as file:
        with suppress(FileNotFoundError):
            if default_storage.size(name) == file.size:
                return
        default_storage.save(name, file)

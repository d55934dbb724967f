"""This host's variables, and its home."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

from django.conf import settings

from benchmark.disk import SPARE_BYTES
from graders.units import GIB
from webapp.operations.diagnosis.findings import Finding, fault, ok, warning

LOW_DISK_BYTES = 5 * GIB


def check_settings() -> Iterator[Finding]:
    from webapp.settings import env  # which reads them all, and may fail

    yield ok("Every variable can be used.")
    for name, meant in env.unknown().items():
        remedy = f"Did you mean {meant}?" if meant else "Unset it."
        yield warning(f"{name} is set, but is not a setting.", remedy)
    if settings.DEBUG and settings.PUBLIC_HOSTS:
        yield fault("Debug pages would show secrets to visitors.", "Unset MEDALBOARD_DEBUG.")


def check_home(home: Path) -> Iterator[Finding]:
    nearest = next(path for path in (home, *home.parents) if os.path.lexists(path))
    with TemporaryFile(dir=nearest, buffering=0) as file:
        file.write(b".")
    free = shutil.disk_usage(nearest).free
    state = "can be written to" if nearest == home else "is not there yet, and can be made"
    yield ok(f"{home} {state}, with {free / GIB:,.1f} GiB free.")
    remedy = "Free some disk, or see what `medalboard prune --older-than 90 --dry-run` would."
    if free < SPARE_BYTES:
        yield fault("Its disk is so full that uploads are refused.", remedy)
    elif free < LOW_DISK_BYTES:
        yield warning("Its disk is nearly full.", remedy)
    if nearest == home and home.stat().st_mode & (stat.S_IROTH | stat.S_IXOTH):
        yield warning("Other users can read the answers in it.", f"Run `chmod 700 {home}`.")

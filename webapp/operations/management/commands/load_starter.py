import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db import transaction
from tqdm import tqdm

from benchmark.starter import build_starter
from webapp.competitions.starter import add_starter_suite, has_starter_suite
from webapp.submissions.uploading import add_baseline


class Command(BaseCommand):
    help = "Build the starter suite, and train and grade its baselines, unless that is done."

    def handle(self, *args: Any, **options: Any) -> None:
        if has_starter_suite():
            return
        # A log keeps every frame that a terminal would draw over.
        progress = partial(tqdm, mininterval=0.1 if sys.stderr.isatty() else 30)
        with progress(desc="Training baselines for the starter suite", unit=" steps") as bar:

            def show(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            starter = build_starter(Path(settings.HOME) / "starter", show)
        with transaction.atomic():  # an interrupted first start leaves nothing half loaded
            suite = add_starter_suite(starter.competitions)
            for baseline in progress(starter.baselines, desc="Grading them", unit=" entries"):
                add_baseline(baseline, suite)

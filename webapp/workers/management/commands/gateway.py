from functools import partial
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from benchmark.sandbox.gateway import Gateway
from graders.isolated import validate_isolated
from webapp.workers.jobs import access_of_sandbox


class Command(BaseCommand):
    help = "Serve the validator, the models and the proxy to this host's sandboxes."

    def handle(self, *args: Any, **options: Any) -> None:
        validator = partial(
            validate_isolated,
            memory_bytes=settings.GRADING_MEMORY_BYTES,
            seconds=settings.GRADING_SECONDS,
        )
        with Gateway(settings.SANDBOX_ROOT, validator, access_of_sandbox) as gateway:
            gateway.serve_forever()

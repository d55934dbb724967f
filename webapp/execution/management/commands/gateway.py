from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from benchmark.sandbox.gateway.server import Gateway
from webapp.core.chores import repeat_in_background
from webapp.core.grader_pool import grader_pool
from webapp.execution.accesses import REFRESH_SECONDS, Accesses


class Command(BaseCommand):
    help = "Serve the validator, the models and the proxy to this host's sandboxes."

    def handle(self, *args: Any, **options: Any) -> None:
        validator = grader_pool(wait=True).validate
        accesses = Accesses()
        repeat_in_background(accesses.refresh, REFRESH_SECONDS)
        with Gateway(settings.SANDBOX_ROOT, validator, accesses.of) as gateway:
            gateway.serve_forever()

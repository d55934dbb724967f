from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from benchmark.sandbox.gateway.server import Gateway
from webapp.core.tasks.grader_pool import grader_pool
from webapp.core.tasks.threads import repeat_in_background
from webapp.execution.gateway_access import REFRESH_SECONDS, AccessCache


class Command(BaseCommand):
    help = "Serve the validator, the models and the proxy to this host's sandboxes."

    def handle(self, *args: Any, **options: Any) -> None:
        validator = grader_pool(wait=True).validate
        accesses = AccessCache()
        repeat_in_background(accesses.refresh, REFRESH_SECONDS)
        with Gateway(settings.SANDBOX_ROOT, validator, accesses.of) as gateway:
            gateway.serve_forever()

"""The site's long-running services. `serve` runs them all, and `service` runs one."""

import os
import sys
from typing import NoReturn

SERVICES = {"web": "web server", "grader": "grader", "inspector": "inspector", "beat": "sweep"}
WORKER_PROCESSES = 2  # the one that takes the steps, and the gateway


def module_arguments(service: str, *, bind: str) -> list[str]:
    """The arguments of `python -m` that start a service."""
    from django.conf import settings

    match service:
        case "web":
            return [
                "gunicorn",
                "webapp.wsgi",
                f"--bind={bind}",
                f"--workers={settings.WEB_PROCESSES}",
                "--worker-class=webapp.operations.web_server.SiteWorker",
                "--preload",
                "--limit-request-line=8190",  # gunicorn's maximum; a query may hold a long path
                "--graceful-timeout=3",
                "--keep-alive=15",  # longer than any pause between a client's polls
                "--no-control-socket",
                "--log-level=warning",
                "--logger-class=webapp.operations.web_server.SiteLogger",
                "--backlog=4096",  # a burst waits its turn, and is not reset
            ]
        case "grader":
            return _celery_arguments(settings.GRADER_THREADS, settings.GRADING_QUEUE)
        case "inspector":
            return _celery_arguments(
                settings.INSPECTOR_THREADS, settings.REVIEW_QUEUE, settings.DATA_QUEUE
            )
        case _:
            return ["django", service]


def python_command(*arguments: str) -> list[str]:
    # -P: a `benchmark` folder in the working directory must not shadow ours.
    return [sys.executable, "-P", "-m", *arguments]


def exec_service(service: str, *, bind: str) -> NoReturn:
    """Replace this process, so that signals reach the service itself."""
    from django.conf import settings

    if not settings.REDIS_URL:
        from webapp.core.tasks.broker import prepare_broker

        prepare_broker()
    os.chdir(settings.HOME)
    os.execv(sys.executable, python_command(*module_arguments(service, bind=bind)))


def _celery_arguments(threads: int, *queues: str) -> list[str]:
    from webapp.celery import worker_arguments

    return ["celery", "--app=webapp.celery", *worker_arguments(threads, *queues)]

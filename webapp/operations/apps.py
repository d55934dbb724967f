import logging
from typing import Any

from celery import Task, signals
from django.apps import AppConfig
from django.conf import settings

from webapp.operations import logs


class OperationsConfig(AppConfig):
    name = "webapp.operations"

    def ready(self) -> None:
        signals.setup_logging.connect(_keep_our_logging)
        signals.task_prerun.connect(_enter_task)
        signals.task_postrun.connect(_leave_task)
        if settings.LOG_FORMAT == "json":
            logging.captureWarnings(True)


def _keep_our_logging(**_: Any) -> None:
    """While this signal has a receiver, Celery adds no handlers or formats of its own."""


def _enter_task(task: "Task[Any, Any]", args: list[Any], **_: Any) -> None:
    logs.context.set({"task": task.name} | ({"row": args[0]} if args else {}))


def _leave_task(**_: Any) -> None:
    logs.context.set({})

import logging
from typing import Any

from celery import Task, signals
from django.apps import AppConfig
from django.conf import settings

from webapp.operations import logs


class OperationsConfig(AppConfig):
    name = "webapp.operations"

    def ready(self) -> None:
        signals.setup_logging.connect(_disable_celery_logging)
        signals.task_prerun.connect(_set_task_context)
        signals.task_postrun.connect(_clear_task_context)
        if settings.LOG_FORMAT == "json":
            logging.captureWarnings(True)


def _disable_celery_logging(**_: Any) -> None:
    """While this signal has a receiver, Celery adds no handlers or formats of its own."""


def _set_task_context(task: "Task[Any, Any]", args: list[Any], **_: Any) -> None:
    logs.context.set({"task": task.name} | ({"row": args[0]} if args else {}))


def _clear_task_context(**_: Any) -> None:
    logs.context.set({})

"""The two formats of the log, and the request or task that a line belongs to."""

import logging
import re
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from pythonjsonlogger.json import JsonFormatter

MAILBOX = "webapp.accounts.delivery"  # without a mail server, its links are meant to be read
SECRETS = re.compile(
    r"(reset/+[0-9a-z]{1,12}-|email/+confirm/+|\bmb_(?=[\w-]{20}))[\w:%=-]+", re.IGNORECASE
)

context: ContextVar[Mapping[str, object]] = ContextVar("context", default=MappingProxyType({}))


def without_secrets(text: str) -> str:
    """Django and gunicorn quote a request's path, which in a link from an email is a secret."""
    return SECRETS.sub(r"\1...", text)


class TextLines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}{about}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        about = " ".join(f"{name}={value}" for name, value in context.get().items())
        record.about = f" [{about}]" if about else ""
        line = super().format(record)
        return line if record.name == MAILBOX else without_secrets(line)


class JsonLines(JsonFormatter):
    """Of a record's extras it takes only `facts`: libraries put whole requests among the rest."""

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        message = record.getMessage() if record.msg else str(message_dict)
        log_data |= {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message if record.name == MAILBOX else without_secrets(message),
            **context.get(),
            **getattr(record, "facts", {}),
        }
        if traceback := message_dict.get("exc_info"):
            log_data["exception"] = without_secrets(traceback)

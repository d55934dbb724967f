"""The two formats of the log, and the request or task that a line belongs to."""

import logging
import re
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from pythonjsonlogger.json import JsonFormatter

MAIL_LOGGER = "webapp.accounts.mail"  # without a mail server, its links are meant to be read
SECRETS = re.compile(
    r"(reset/+[0-9a-z]{1,12}-|email/+confirm/+|\bmb_(?=[\w-]{20}))[\w:%=-]+", re.IGNORECASE
)

context: ContextVar[Mapping[str, object]] = ContextVar("context", default=MappingProxyType({}))


def redact_secrets(text: str) -> str:
    """Hide tokens, and the secret paths of emailed links, which Django and gunicorn quote."""
    return SECRETS.sub(r"\1...", text)


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}{about}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        about = " ".join(f"{name}={value}" for name, value in context.get().items())
        record.about = f" [{about}]" if about else ""
        line = super().format(record)
        return line if record.name == MAIL_LOGGER else redact_secrets(line)


class JsonLinesFormatter(JsonFormatter):
    """Writes only `facts` of a record's extras: libraries put whole requests among the rest."""

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        message = record.getMessage() if record.msg else str(message_dict)
        log_data |= {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message if record.name == MAIL_LOGGER else redact_secrets(message),
            **context.get(),
            **getattr(record, "facts", {}),
        }
        if traceback := message_dict.get("exc_info"):
            log_data["exception"] = redact_secrets(traceback)

"""Logging, metrics and pruning."""

from typing import Any

from webapp.settings import env

MAX_PRUNE_DAYS = 36_500

METRICS_TOKEN = env.text("METRICS_TOKEN").strip()
PRUNE_AFTER_DAYS = min(env.number("PRUNE_AFTER_DAYS", 0), MAX_PRUNE_DAYS)  # 0 is never
PRUNE_SUBMISSIONS = env.flag("PRUNE_SUBMISSIONS")


LOG_LEVEL = env.choice("LOG_LEVEL", "info", ("debug", "info", "warning", "error", "critical"))
LOG_FORMAT = env.choice("LOG_FORMAT", "text", ("text", "json"))

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "webapp.operations.logs.TextFormatter"},
        "json": {"()": "webapp.operations.logs.JsonLinesFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # a 404 is no news
        "webapp": {"level": LOG_LEVEL.upper()},
        "webapp.accounts.mail": {"level": "INFO"},  # without a server, the log is the mailbox
        # A line for each request would bury the rest in a terminal.
        "webapp.requests": {"level": LOG_LEVEL.upper() if LOG_FORMAT == "json" else "WARNING"},
    },
}

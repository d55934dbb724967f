"""For gunicorn's `--logger-class`. Its first process never starts Django."""

import logging.config
from typing import Any

from gunicorn.glogging import Logger  # type: ignore[import-untyped]

from webapp.settings.logs import LOGGING


class SiteLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        logging.config.dictConfig(LOGGING)
        self.error_log.handlers.clear()
        self.error_log.propagate = True

"""Serves plotly.js from the installed Plotly package, so that it matches the figures we build."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage

BUNDLE = "plotly.min.js"


class PlotlyFinder(BaseFinder):
    def __init__(self) -> None:
        self.storage = FileSystemStorage(str(files("plotly") / "package_data"))

    def find(self, path: str, find_all: bool = False, **_: Any) -> Any:
        if path != BUNDLE:
            return []
        return [self.storage.path(path)] if find_all else self.storage.path(path)

    def list(self, ignore_patterns: object) -> Iterator[tuple[str, FileSystemStorage]]:
        yield BUNDLE, self.storage

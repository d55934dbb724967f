"""Serves single files from installed packages, whose other files would only slow each start."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage


class PackageFinder(BaseFinder):
    package: str
    folder: str
    names: tuple[str, ...]

    def __init__(self) -> None:
        self.storage = FileSystemStorage(str(files(self.package) / self.folder))

    def find(self, path: str, find_all: bool = False, **_: Any) -> Any:
        if path not in self.names:
            return []
        return [self.storage.path(path)] if find_all else self.storage.path(path)

    def list(self, ignore_patterns: object) -> Iterator[tuple[str, FileSystemStorage]]:
        return ((name, self.storage) for name in self.names)


class PlotlyFinder(PackageFinder):
    """Serves plotly.js from the Python package, so that it matches the figures we build."""

    package, folder, names = "plotly", "package_data", ("plotly.min.js",)


class SwaggerFinder(PackageFinder):
    package, folder = "drf_spectacular_sidecar", "static/drf_spectacular_sidecar/swagger-ui-dist"
    names = ("swagger-ui-bundle.js", "swagger-ui-bundle.js.LICENSE.txt", "swagger-ui.css")

"""Where the command keeps its user's own files, apart from any site's home."""

import os
from pathlib import Path


def config_folder() -> Path:
    return _base("XDG_CONFIG_HOME", ".config") / "medalboard"


def cache_folder(name: str) -> Path:
    cache = _base("XDG_CACHE_HOME", ".cache") / "medalboard"
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    (cache / name).mkdir(exist_ok=True)
    return cache / name


def _base(variable: str, default: str) -> Path:
    given = Path(os.environ.get(variable, ""))
    return given if given.is_absolute() else Path.home() / default

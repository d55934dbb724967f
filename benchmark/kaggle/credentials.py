"""Kaggle credentials, from the places where its own client looks, in the same order.

That client prints, exits and makes a folder while it looks, so it cannot be asked.
"""

import json
import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from benchmark.kaggle.errors import KaggleError
from graders.units import KIB

MAX_FILE_BYTES = 64 * KIB
TOKENS_PAGE = "https://www.kaggle.com/settings/api"


@dataclass(frozen=True)
class Credentials:
    kind: Literal["token", "key", "login"]
    source: str  # a variable or a file, for messages
    secret: str = field(repr=False)
    username: str = ""


def why_unavailable() -> str:
    """Why Kaggle's API cannot be called, or "". The credentials are not tried on Kaggle."""
    try:
        require_credentials()
    except KaggleError as error:
        return str(error)
    return ""


def require_credentials() -> Credentials:
    if find_spec("kagglesdk") is None:
        raise KaggleError(
            "Kaggle's API needs an extra: run `pip install 'medalboard[kaggle]'` and restart."
        )
    found = _find_token() or _find_key() or _find_login()
    if found is None:
        raise KaggleError(
            f"No Kaggle credentials were found. Make a token at {TOKENS_PAGE}, and set "
            "KAGGLE_API_TOKEN to it or save it as ~/.kaggle/access_token. KAGGLE_USERNAME with "
            "KAGGLE_KEY, a kaggle.json, and `kaggle auth login` work too."
        )
    # An HTTP library would quote a header that it cannot send.
    if not re.fullmatch("[!-~]+", found.username + found.secret):
        raise KaggleError(
            f"The Kaggle credentials in {found.source} hold spaces or odd characters. Copy them "
            "again, with nothing around them."
        )
    return found


def _find_token() -> Credentials | None:
    if given := os.environ.get("KAGGLE_API_TOKEN", "").strip():
        if not given.startswith(("/", "~")) and not os.path.isfile(given):  # noqa: PTH113
            return Credentials("token", "KAGGLE_API_TOKEN", given)
        source = "the file that KAGGLE_API_TOKEN names"
        if token := _read_text(Path(given).expanduser(), source):
            return Credentials("token", source, token)
        raise KaggleError("The file that KAGGLE_API_TOKEN names is missing or empty.")
    for name in ("access_token", "access_token.txt"):
        path = _home_folder() / name
        if token := _read_text(path, str(path)):
            return Credentials("token", str(path), token)
    return None


def _find_key() -> Credentials | None:
    username, key = (os.environ.get(f"KAGGLE_{name}", "").strip() for name in ("USERNAME", "KEY"))
    if username and key:
        return Credentials("key", "KAGGLE_USERNAME and KAGGLE_KEY", key, username)
    path = _config_folder() / "kaggle.json"
    saved = _read_json(path)
    source = "KAGGLE_KEY" if key else str(path)
    username, key = username or saved.get("username", ""), key or saved.get("key", "")
    if key and not username:
        raise KaggleError(f"The Kaggle key in {source} has no user name. Set KAGGLE_USERNAME.")
    return Credentials("key", source, key, username) if key else None


def _find_login() -> Credentials | None:
    path = _home_folder() / "credentials.json"
    refresh_token = _read_json(path).get("refresh_token")
    return Credentials("login", str(path), refresh_token) if refresh_token else None


def _home_folder() -> Path:
    # Unlike Path.home(), this does not fail for a container's user who has no home.
    return Path(os.path.expanduser("~/.kaggle"))  # noqa: PTH111


def _config_folder() -> Path:
    if chosen := os.environ.get("KAGGLE_CONFIG_DIR"):
        return Path(chosen)
    if os.access(_home_folder(), os.F_OK):
        return _home_folder()
    return Path(os.environ.get("XDG_CONFIG_HOME") or _home_folder().with_name(".config"), "kaggle")


def _read_json(path: Path) -> dict[str, str]:
    try:
        saved = json.loads(_read_text(path, str(path)) or "{}")
        return {name: value for name, value in saved.items() if isinstance(value, str)}
    except (AttributeError, ValueError):
        raise KaggleError(f"{path} is not the JSON that Kaggle wrote. Get it again.") from None


def _read_text(path: Path, source: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES)
        return data.decode(json.detect_encoding(data), errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise KaggleError(
            f"The Kaggle credentials in {source} cannot be read: {error.strerror}."
        ) from None

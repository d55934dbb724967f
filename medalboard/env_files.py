"""Files of NAME=VALUE lines, as python-dotenv reads them, with no interpolation."""

import json
import os
import re
import stat
import sys
from contextlib import suppress
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from graders.units import KIB
from medalboard.errors import Refused
from webapp.home import default_home

MAX_BYTES = 64 * KIB
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})


def load_worker_env(path: Path) -> None:
    """Put a worker's file into the environment, over any variables that are set there."""
    variables = read_variables(path)
    if not variables.get("MEDALBOARD_DATABASE_URL"):
        raise Refused(
            f"{path} has no MEDALBOARD_DATABASE_URL. "
            "`medalboard worker-env`, at the site, prints the file that a worker needs."
        )
    if path.is_file() and path.stat().st_mode & stat.S_IROTH:
        print(f"Warning: every user can read {path}. Run `chmod 600` on it.", file=sys.stderr)
    os.environ.update(variables)
    if not os.environ.get("MEDALBOARD_HOME"):  # apart from any site that this user once served
        os.environ["MEDALBOARD_HOME"] = f"{default_home()}-worker"


def read_variables(path: Path) -> dict[str, str]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Refused(f"{path} is over {MAX_BYTES // KIB} KiB, so it is no file of settings.")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refused(f"{path} must be text in UTF-8.") from None
    return parse_variables(text, source=str(path))


def parse_variables(text: str, *, source: str) -> dict[str, str]:
    """Refuse a bad line, which `dotenv_values` would skip."""
    variables = {}
    for name, value, original, is_error in parse_stream(StringIO(text, newline=None)):
        if name and _NAME.fullmatch(name) and value is not None and "\0" not in value:
            variables[name] = value
        elif name or is_error:  # the line is not repeated: it may hold a password
            blank_lines = original.string.removesuffix(original.string.lstrip()).count("\n")
            number = original.line + blank_lines
            raise Refused(f"Line {number} of {source} must be like NAME=VALUE.")
    return variables


def format_variable(name: str, value: str) -> str:
    """Write one line, with quotes only if needed, since `docker run --env-file` keeps them."""
    for line in (f"{name}={value}", f"{name}='{value}'"):
        with suppress(Refused):
            if "\n" not in line and parse_variables(line, source=name) == {name: value}:
                return line
    return f'{name}="{value.translate(_ESCAPES)}"'

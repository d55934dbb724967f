"""Files of NAME=VALUE lines, as systemd and Docker also read them."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from graders.units import KIB
from medalboard.errors import Refused
from webapp.home import default_home

MAX_BYTES = 64 * KIB
_LINE = re.compile(
    r"""(?:export\s+)?([A-Za-z_]\w*)\s*=(?:\s++(?!#))?(["']?)([^\0]*?)\2(?:\s+#.*)?""", re.ASCII
)


def use_worker_file(path: Path) -> None:
    """Its variables win over the environment's."""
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
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refused(f"{path} must be text in UTF-8.") from None
    return parse_variables(text, source=str(path))


def as_line(name: str, value: str) -> str:
    """Quoted only if it must be, since `docker run --env-file` would keep the quotes."""
    for quote in ("", "'", '"'):
        line = f"{name}={quote}{value}{quote}"
        with suppress(Refused):
            if parse_variables(line, source=name) == {name: value}:
                return line
    raise Refused(f"{name} cannot be written on one line of a file. Give it a plainer value.")


def parse_variables(text: str, *, source: str) -> dict[str, str]:
    """A `#` after a space begins a comment, unless the value is in quotes."""
    variables = {}
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), start=1):
        if found := _LINE.fullmatch(line):
            variables[found[1]] = found[3]
        elif line and not line.startswith("#"):  # not repeated: it may hold a password
            raise Refused(f"Line {number} of {source} must be like NAME=VALUE.")
    return variables

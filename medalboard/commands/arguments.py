"""Arguments that several of the entrant's commands take."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from medalboard.errors import Refused

if TYPE_CHECKING:
    from medalboard.client.connection import Connection

SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
MAX_SECONDS = 30 * SECONDS["d"]
MAX_NAME_CHARACTERS = 100


class Versioned(NamedTuple):
    id: str
    version: int | None

    def __str__(self) -> str:
        return f"{self.id}@{self.version}" if self.version else self.id


def add_json(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON on stdout")


def add_ca_file(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--ca-file", metavar="FILE", type=Path, help="trust this private authority's certificate"
    )


def add_site_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for any site")
    add_json(group)
    group.add_argument(
        "--site", metavar="URL", help="default: $MEDALBOARD_URL, or where you last logged in"
    )
    add_ca_file(group)
    group.add_argument(
        "--retry-for",
        metavar="TIME",
        type=seconds(least=0),
        help="give up on a site that is down after this (default: 5m; never while watching)",
    )


def add_entry_options(parser: argparse.ArgumentParser, *, default_name: str) -> None:
    parser.add_argument("--name", type=name, help=f"the entry's (default: {default_name})")
    parser.add_argument("--team", metavar="NAME", help="enter for one of your teams")
    parser.add_argument("--private", action="store_true", help="keep it off the boards for now")


def connect(options: argparse.Namespace, *, needs_login: bool = True) -> "Connection":
    from dataclasses import replace

    from medalboard.client.connection import Connection
    from medalboard.client.logins import chosen_login

    login = chosen_login(options.site)
    if needs_login and not login.token:
        raise Refused(f"You are not logged in there. Run `medalboard login {login.site}`.")
    login = replace(login, ca_file=checked_ca_file(options.ca_file or login.ca_file))
    return Connection(login, patience_s=options.retry_for, is_named=bool(options.site))


def checked_ca_file(path: Path | str) -> str:
    import ssl

    if not path:
        return ""
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise Refused(f"{path} is not a readable PEM certificate. Give --ca-file one.") from None
    return str(Path(path).absolute())


def name(text: str) -> str:
    if not (text.strip() and len(text) <= MAX_NAME_CHARACTERS and text.isprintable()):
        raise argparse.ArgumentTypeError(f"must be 1 to {MAX_NAME_CHARACTERS} printable characters")
    return text


def versioned(text: str) -> Versioned:
    found = re.fullmatch(r"(.*)@([1-9][0-9]{0,2})", text)
    return Versioned(found[1], int(found[2])) if found else Versioned(text, None)


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,18}", text) and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most:,}")
        return int(text)

    return parse


def seconds(*, least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhd]?)", text)
        count = round(float(found[1]) * SECONDS[found[2]]) if found else -1
        if not least <= count <= MAX_SECONDS:
            raise argparse.ArgumentTypeError(f"must be like 90s, 10m or 2h, from {least}s to 30d")
        return count

    return parse


def dollars(text: str) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError("must be an amount such as 2.50")
    return amount

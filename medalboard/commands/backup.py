import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from medalboard.commands import Commands
from medalboard.errors import Refused
from webapp.home import home_path

SHOWN = 20


def register(commands: Commands) -> None:
    parser = commands.add_parser("backup", help="write the whole site to one file, while it runs")
    parser.add_argument("file", metavar="FILE", help="a tar file with the keys in it; - for stdout")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import start_django

    if not home_path().is_dir():
        raise Refused(f"There is no site in {home_path()}. Check MEDALBOARD_HOME.")
    if options.file == "-" and sys.stdout.isatty():
        raise Refused("A backup is not for a terminal. Give a file's name, or redirect it.")
    start_django()

    from django.template.defaultfilters import filesizeformat

    from webapp.core.scratch import share_scratch
    from webapp.operations.backups.making import write_backup

    share_scratch()
    target = nullcontext(sys.stdout.buffer) if options.file == "-" else _whole(Path(options.file))
    with refusing("Nothing was backed up."), target as output:
        made = write_backup(output)
        output.flush()
    say(f"Backed up {made.rows:,} rows and {made.files:,} files ({filesizeformat(made.bytes)}).")
    say_list("It does not hold this data, which is outside the home, or linked:", made.outside)
    say_list("It lacks these files, which the site names but no longer has:", made.missing)
    say_list("It lacks these files, whose names the site cannot have written:", made.strays)
    return 0


def say(text: str) -> None:
    print(text, file=sys.stderr)  # stdout may be the backup


def say_list(heading: str, names: set[str] | set[Path]) -> None:
    if names:
        lines = [repr(str(name))[1:-1] for name in sorted(names, key=str)[:SHOWN]]
        more = [f"and {len(names) - SHOWN:,} more"] * (len(names) > SHOWN)
        say("\n  ".join([heading, *lines, *more]))


@contextmanager
def refusing(outcome: str) -> Iterator[None]:
    """Also lets SIGTERM unwind the block, so that nothing is left half done."""
    from django.db import DatabaseError

    from webapp.core.files import StorageOutage
    from webapp.operations.backups.errors import BackupError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except (BackupError, DatabaseError, OSError, StorageOutage) as error:
        raise Refused(f"{str(error).strip().removesuffix('.')}. {outcome}") from error


@contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    """A private file that gets its name only once it is complete."""
    _require_fit(path := path.resolve())
    with NamedTemporaryFile(dir=path.parent, prefix=".medalboard-", delete=False) as draft:
        try:
            yield draft
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _require_fit(path: Path) -> None:
    from webapp.operations.backups import header, home_data

    if not path.parent.is_dir():
        raise Refused(f"There is no folder {path.parent}.")
    if any(path.is_relative_to(home_path() / name) for name in (*home_data.FOLDERS, "files")):
        raise Refused(f"{path.parent} is itself backed up. Choose another folder.")
    if path.is_relative_to(home_path() / "tmp"):
        raise Refused(f"The site empties {home_path() / 'tmp'}. Choose another folder.")
    if path.is_file():
        with path.open("rb") as file:
            if header.NAME.encode().startswith(file.read(len(header.NAME))):
                return
    if path.exists():
        raise Refused(f"{path} exists, and is no backup. Choose another name, or - for stdout.")

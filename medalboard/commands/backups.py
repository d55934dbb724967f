"""`backup`, `restore` and `prune`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from io import BufferedReader
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, cast

import click

from medalboard.commands.options import flag, whole_number
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.site import SETUP_LOCK, file_lock, open_site, start_django
from medalboard.terminal import print_stderr
from webapp.home import home_path

MAX_LISTED = 20
MAX_DAYS = 36_500


@click.command(cls=Command)
@click.argument("file", help="a tar file with the keys in it; - for stdout")
def backup(file: str) -> None:
    """Write the whole site to one file, while it runs."""
    if not home_path().is_dir():
        raise Refused(f"There is no site in {home_path()}. Check MEDALBOARD_HOME.")
    if file == "-" and sys.stdout.isatty():
        raise Refused("A backup is not for a terminal. Give a file's name, or redirect it.")
    start_django()

    from django.template.defaultfilters import filesizeformat

    from webapp.core.storage.scratch import share_scratch
    from webapp.operations.backups.create import write_backup

    share_scratch()
    target = nullcontext(sys.stdout.buffer) if file == "-" else _atomic_file(Path(file))
    with _refuse_on_error("Nothing was backed up."), target as output:
        written = write_backup(output)
        output.flush()
    size = filesizeformat(written.bytes)
    print_stderr(f"Backed up {written.rows:,} rows and {written.files:,} files ({size}).")
    _print_list(
        "It does not hold this data, which is outside the home, or linked:", written.outside
    )
    _print_list("It lacks these files, which the site names but no longer has:", written.missing)
    _print_list("It lacks these files, whose names the site cannot have written:", written.strays)


@click.command(cls=Command)
@click.argument("file", help="from `medalboard backup`; - for stdin")
def restore(file: str) -> None:
    """Make an empty site what a backup holds."""
    if file == "-" and sys.stdin.isatty():
        raise Refused("Give a backup's name, or send it to standard input.")
    start_django()

    from django.apps import apps

    from webapp.core.storage.scratch import share_scratch
    from webapp.operations.backups import home_data
    from webapp.operations.backups.restore import reset_interrupted_work, restore_backup

    share_scratch()
    with (
        _refuse_on_error("Nothing was restored."),
        file_lock(home_path() / SETUP_LOCK),
        nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as f,
    ):
        restored = restore_backup(cast(BufferedReader, f))
    open_site()
    stopped, loaded = reset_interrupted_work(restored.made_at), restored.loaded

    print_stderr(
        f"Restored {loaded.rows:,} rows and {restored.files:,} files, "
        f"from a backup of {restored.made_at:%Y-%m-%d %H:%M} UTC."
    )
    counts = {
        "Attempts that were under way, and whose runs will begin again": stopped,
        "Secrets that are now encrypted with MEDALBOARD_ENCRYPTION_KEY": loaded.reencrypted,
        "Texts in which a character that PostgreSQL refuses became U+FFFD": loaded.sanitized_texts,
    }
    for what, count in counts.items():
        if count:
            print_stderr(f"{what}: {count:,}.")
    if restored.ends_sessions:
        print_stderr(
            "MEDALBOARD_SECRET_KEY is not the backup's, so links that were mailed no longer work."
        )
    absent = {path for path in home_data.locate_data(apps).outside if not path.exists()}
    _print_list(
        "The site reads this data, which is neither in the backup nor on this host:", absent
    )


@click.command(cls=Command)
@click.option(
    "--older-than",
    "days",
    metavar="DAYS",
    type=whole_number(0, MAX_DAYS),
    required=True,
    help="since the run ended",
)
@flag(
    "--submissions",
    help="take submissions too; those runs can then not be regraded with another grader",
)
@flag("--dry-run", help="only say what would be removed")
def prune(days: int, submissions: bool, dry_run: bool) -> None:
    """Remove old runs' files, and keep their grades."""
    open_site()

    from django.contrib.sessions.backends.db import SessionStore
    from django.template.defaultfilters import filesizeformat
    from tabulate import tabulate

    from webapp.core.errors import StorageOutage
    from webapp.operations.pruning import prune as prune_files

    try:
        pruned = prune_files(
            older_than=timedelta(days=days), submissions=submissions, dry_run=dry_run
        )
    except (OSError, StorageOutage) as error:
        raise Refused(f"Pruning stopped, and can be repeated: {error}") from error
    if not dry_run:
        SessionStore.clear_expired()
    rows = [
        (kind, n, filesizeformat(pruned.bytes[kind])) for kind, n in sorted(pruned.files.items())
    ]
    if rows:
        print(tabulate(rows, ["Kind", "Files", "Size"], intfmt=","), end="\n\n")
    print(
        f"{'Would free' if dry_run else 'Freed'} {filesizeformat(pruned.bytes.total())}. "
        f"Files: {pruned.files.total():,}. Runs that lose some: {pruned.runs:,}."
    )


def _print_list(heading: str, names: set[str] | set[Path]) -> None:
    if names:
        lines = [repr(str(name))[1:-1] for name in sorted(names, key=str)[:MAX_LISTED]]
        more = [f"and {len(names) - MAX_LISTED:,} more"] * (len(names) > MAX_LISTED)
        print_stderr("\n  ".join([heading, *lines, *more]))


@contextmanager
def _refuse_on_error(outcome: str) -> Iterator[None]:
    """Turn errors into a refusal, and let SIGTERM unwind the block, so nothing is half done."""
    from django.db import DatabaseError

    from webapp.core.errors import StorageOutage
    from webapp.operations.backups.file_format import BackupError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except (BackupError, DatabaseError, OSError, StorageOutage) as error:
        raise Refused(f"{str(error).strip().removesuffix('.')}. {outcome}") from error


@contextmanager
def _atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A private file that gets its name only once it is complete."""
    _check_destination(path := path.resolve())
    with NamedTemporaryFile(dir=path.parent, prefix=".medalboard-", delete=False) as temporary:
        try:
            yield temporary
            os.fsync(temporary.fileno())
            Path(temporary.name).replace(path)
        finally:
            Path(temporary.name).unlink(missing_ok=True)


def _check_destination(path: Path) -> None:
    from webapp.operations.backups import file_format, home_data

    if not path.parent.is_dir():
        raise Refused(f"There is no folder {path.parent}.")
    if any(path.is_relative_to(home_path() / name) for name in (*home_data.FOLDERS, "files")):
        raise Refused(f"{path.parent} is itself backed up. Choose another folder.")
    if path.is_relative_to(home_path() / "tmp"):
        raise Refused(f"The site empties {home_path() / 'tmp'}. Choose another folder.")
    if path.is_file():
        with path.open("rb") as file:
            if file_format.HEADER_NAME.encode().startswith(file.read(len(file_format.HEADER_NAME))):
                return
    if path.exists():
        raise Refused(f"{path} exists, and is no backup. Choose another name, or - for stdout.")

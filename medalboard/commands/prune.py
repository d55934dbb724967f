import argparse
from datetime import timedelta

from medalboard.commands import Commands
from medalboard.errors import Refused

MAX_DAYS = 36_500


def register(commands: Commands) -> None:
    parser = commands.add_parser("prune", help="remove old runs' files, and keep their grades")
    parser.add_argument(
        "--older-than", metavar="DAYS", type=_days, required=True, help="since the run ended"
    )
    parser.add_argument(
        "--submissions",
        action="store_true",
        help="take submissions too; those runs can then not be regraded with another grader",
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.contrib.sessions.backends.db import SessionStore
    from django.template.defaultfilters import filesizeformat
    from tabulate import tabulate

    from webapp.core.files import StorageOutage
    from webapp.operations.pruning import prune

    try:
        pruned = prune(
            older_than=options.older_than, submissions=options.submissions, dry_run=options.dry_run
        )
    except (OSError, StorageOutage) as error:
        raise Refused(f"Pruning stopped, and can be repeated: {error}") from error
    if not options.dry_run:
        SessionStore.clear_expired()
    rows = [
        (kind, n, filesizeformat(pruned.bytes[kind])) for kind, n in sorted(pruned.files.items())
    ]
    if rows:
        print(tabulate(rows, ["Kind", "Files", "Size"], intfmt=","), end="\n\n")
    print(
        f"{'Would free' if options.dry_run else 'Freed'} {filesizeformat(pruned.bytes.total())}. "
        f"Files: {pruned.files.total():,}. Runs that lose some: {pruned.runs:,}."
    )
    return 0


def _days(text: str) -> timedelta:
    if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_DAYS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 to {MAX_DAYS:,}")
    return timedelta(days=int(text))

import argparse
import sys
from contextlib import nullcontext
from io import BufferedReader
from pathlib import Path
from typing import cast

from medalboard.commands import Commands
from medalboard.commands.backup import refusing, say, say_list
from medalboard.errors import Refused
from webapp.home import home_path


def register(commands: Commands) -> None:
    parser = commands.add_parser("restore", help="make an empty site what a backup holds")
    parser.add_argument("file", metavar="FILE", help="from `medalboard backup`; - for stdin")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import SETUP_LOCK, locked, open_site, start_django

    if options.file == "-" and sys.stdin.isatty():
        raise Refused("Give a backup's name, or send it to standard input.")
    start_django()

    from django.apps import apps

    from webapp.core.scratch import share_scratch
    from webapp.operations.backups import home_data
    from webapp.operations.backups.restoring import restore_backup
    from webapp.operations.backups.resuming import resume

    share_scratch()
    with (
        refusing("Nothing was restored."),
        locked(home_path() / SETUP_LOCK),
        nullcontext(sys.stdin.buffer)
        if options.file == "-"
        else Path(options.file).open("rb") as f,
    ):
        restored = restore_backup(cast(BufferedReader, f))
    open_site()
    stopped, loaded = resume(restored.made_at), restored.loaded

    say(
        f"Restored {loaded.rows:,} rows and {restored.files:,} files, "
        f"from a backup of {restored.made_at:%Y-%m-%d %H:%M} UTC."
    )
    counts = {
        "Attempts that were under way, and whose runs will begin again": stopped,
        "Secrets that are now encrypted with MEDALBOARD_ENCRYPTION_KEY": loaded.encrypted_again,
        "Texts in which a character that PostgreSQL refuses became U+FFFD": loaded.mended_texts,
    }
    for what, count in counts.items():
        if count:
            say(f"{what}: {count:,}.")
    if restored.ends_sessions:
        say("MEDALBOARD_SECRET_KEY is not the backup's, so links that were mailed no longer work.")
    absent = {path for path in home_data.places(apps).outside if not path.exists()}
    say_list("The site reads this data, which is neither in the backup nor on this host:", absent)
    return 0

"""`config apply` and `config export`: a site's tracks, providers, prices and rules as one file."""

import sys
from pathlib import Path

import click

from medalboard.commands.options import flag
from medalboard.commands.parsing import Command, Group
from medalboard.errors import Refused
from medalboard.site import open_site
from medalboard.terminal import one_line, pluralize, print_lines, print_stderr

MAX_MISTAKES_SHOWN = 30


@click.command(cls=Command)
@click.argument("file", type=Path, help="YAML, as `config export` prints it; - for standard input")
@flag("-n", "--dry-run", help="show the changes, and keep none")
def apply(file: Path, dry_run: bool) -> None:
    """Apply a file, whole or not at all."""
    open_site()

    from webapp.accounts.models import Action
    from webapp.operations.configuration.file import MAX_FILE_BYTES, apply_setup

    with sys.stdin.buffer if file == Path("-") else file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    outcome = apply_setup(content, dry_run=dry_run)
    if mistakes := outcome.mistakes:
        heading = f"Nothing was changed, as the file has {pluralize(len(mistakes), 'mistake')}:"
        raise Refused("\n  ".join([heading, *map(one_line, mistakes[:MAX_MISTAKES_SHOWN])]))
    signs = {Action.ADDED_TO_SETUP: "+", Action.CHANGED_SETUP: "~", Action.REMOVED_FROM_SETUP: "-"}
    for change in outcome.changes:
        details = [f"    {one_line(each)}" for each in change.details]
        print_lines(f"{signs[change.action]} {one_line(change.subject)}", *details)
    if outcome.unmentioned:
        print_stderr(one_line(f"Not in the file, and kept: {', '.join(outcome.unmentioned)}."))
    count = pluralize(len(outcome.changes), "change")
    summary = f"It would make {count}. None was made." if dry_run else f"Made {count}."
    print_stderr(summary if outcome.changes else "The site already matches the file.")


@click.command(cls=Command)
def export() -> None:
    """Print the site's setup as such a file, without any key."""
    open_site()

    from webapp.operations.configuration.file import export_setup

    sys.stdout.buffer.write(export_setup().encode())


config = Group(
    "config",
    {"Commands": [apply, export]},
    help="Keep tracks, providers, prices and mirror rules in a file.",
)

import argparse
from itertools import islice
from typing import TYPE_CHECKING

from medalboard.client.ids import Id, id_of
from medalboard.commands import Commands
from medalboard.commands.arguments import add_site_options, connect
from medalboard.terminal import note, say, say_json

if TYPE_CHECKING:
    from medalboard.client.connection import Connection

RECENT_ENTRIES = 20


def register(commands: Commands) -> None:
    parser = commands.add_parser("status", help="show your entries, or one entry, run or agent")
    parser.add_argument(
        "id",
        metavar="ID",
        nargs="?",
        type=id_of("entry", "run", "agent", "archive"),
        help="such as entry-4 or run-7",
    )
    parser.add_argument("-w", "--watch", action="store_true", help="wait until it has ended")
    parser.add_argument(
        "--all", action="store_true", help=f"list more than the latest {RECENT_ENTRIES} entries"
    )
    add_site_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client.reporting import report

    connection = connect(options, needs_login=options.id is None)
    if options.id:
        report(connection, options.id, watch=options.watch, as_json=options.json)
    else:
        _list_entries(connection, options)
    return 0


def _list_entries(connection: "Connection", options: argparse.Namespace) -> None:
    from medalboard.client import describing
    from medalboard.client.connection import Json
    from medalboard.client.watching import is_under_way, wait_for

    def look() -> list[Json]:
        if options.all:
            return list(connection.each("entries/", mine=True))
        latest = connection.each("entries/", mine=True, page_size=RECENT_ENTRIES)
        return list(islice(latest, RECENT_ENTRIES))

    def progress(entries: list[Json]) -> str | None:
        working = filter(is_under_way, entries)
        lines = [describing.progress(Id("entry", each["id"]), each) for each in working]
        return "; ".join(lines) or None

    entries = wait_for(connection, look, progress) if options.watch else look()
    if options.json:
        say_json(entries)
    elif entries:
        say(describing.entries_table(entries))
        if len(entries) == RECENT_ENTRIES and not options.all:
            note("These are the latest. --all lists the rest too.")
        connection.suggest(f"status {Id('entry', entries[0]['id'])}")
    else:
        say(f"You have no entries at {connection.site} yet.")
        connection.suggest("submit FILE COMPETITION", "agent push IMAGE")

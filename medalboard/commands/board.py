import argparse
from itertools import islice
from typing import TYPE_CHECKING

from medalboard.commands import Commands
from medalboard.commands.arguments import add_site_options, connect, versioned, whole_number
from medalboard.terminal import note, say, say_json

if TYPE_CHECKING:
    from medalboard.client.connection import Connection

FILTERS = ("provenance", "track", "scaffold", "model", "open_source")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "board", help="show a suite's or a competition's board", epilog="It needs no login."
    )
    parser.add_argument(
        "name",
        metavar="SUITE|COMPETITION",
        nargs="?",
        type=versioned,
        help="ID@2 chooses a competition's version; without one, they are listed",
    )
    parser.add_argument("--provenance", choices=["verified", "uploaded", "imported"])
    parser.add_argument("--track", metavar="ID")
    parser.add_argument("--scaffold", metavar="NAME")
    parser.add_argument("--model", metavar="NAME")
    parser.add_argument(
        "--open-source", action="store_const", const=True, help="only those that link their code"
    )
    parser.add_argument("--sort", metavar="KEY", help="a suite's order, such as --sort=-gold")
    parser.add_argument(
        "--top", metavar="N", type=whole_number(1, 10**9), help="only the first N rows"
    )
    add_site_options(parser)
    parser.set_defaults(run=run, parser=parser)


def run(options: argparse.Namespace) -> int:
    from medalboard.client import boards, lookups

    connection = connect(options, needs_login=False)
    if options.name is None:
        _list_boards(connection, as_json=options.json)
        return 0
    query = {name: getattr(options, name) for name in FILTERS}
    if lookups.find_suite(connection, str(options.name)):
        kind, draw = "suites", boards.suite_table
        query["sort"] = options.sort
    else:
        competition = lookups.require_competition(connection, options.name.id, or_suite=True)
        if options.sort:
            options.parser.error("--sort is for a suite's board")
        if competition["known_issue_text"] and not options.name.version:
            note(f"Known issue: {competition['known_issue_text']}")
        kind, draw = "competitions", boards.competition_table
        query["version"] = options.name.version
    route = f"{kind}/{options.name.id}/leaderboard/"
    rows = list(islice(connection.each(route, **query), options.top))
    if options.json:
        say_json(rows)
    else:
        say(draw(rows) if rows else "No entry is on this board, or passes these filters.")
    return 0


def _list_boards(connection: "Connection", *, as_json: bool) -> None:
    from medalboard.client.boards import catalog_tables

    suites, competitions = list(connection.each("suites/")), list(connection.each("competitions/"))
    if as_json:
        say_json({"suites": suites, "competitions": competitions})
    else:
        say(*catalog_tables(suites, competitions))
        connection.suggest(f"board {suites[0]['id'] if suites else 'COMPETITION'}")

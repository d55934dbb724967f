import argparse
import sys
from http import HTTPStatus

from medalboard.client.ids import id_of
from medalboard.commands import Commands
from medalboard.commands.arguments import add_site_options, connect
from medalboard.errors import Refused
from medalboard.terminal import counted, note, one_line


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "cancel",
        help="cancel a run, or all that are left of an entry",
        epilog="A cancelled run still counts, as no medal.",
    )
    parser.add_argument("id", metavar="ID", type=id_of("run", "entry"), help="such as run-7")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask, even on a terminal")
    add_site_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client.failures import Failure
    from medalboard.client.lookups import read
    from medalboard.client.reporting import report

    connection, wanted = connect(options), options.id
    row = read(connection, wanted)
    if wanted.kind == "entry" and not options.yes and sys.stdin.isatty():
        left = row["run_counts"]["queued"] + row["run_counts"]["running"]
        note(one_line(f"Cancel {counted(left, 'run')} of {row['name']}, as no medal? [y/N]"))
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused("Nothing was cancelled.")
    try:
        connection.post(f"{wanted.path}cancel/")
    except Failure as failure:
        # An earlier try may have done it, and lost its reply.
        is_late = failure.status == HTTPStatus.BAD_REQUEST
        if not (is_late and read(connection, wanted).get("state") == "cancelled"):
            raise
    report(connection, wanted, watch=False, as_json=options.json)
    return 0

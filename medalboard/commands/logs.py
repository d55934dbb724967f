import argparse
import sys

from medalboard.client.ids import Id, id_of
from medalboard.commands import Commands
from medalboard.commands.arguments import add_site_options, connect
from medalboard.errors import Refused
from medalboard.terminal import note, say_json, write


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "logs",
        help="print what a run's agent printed",
        epilog="With --json, each line is an object with a piece of the log as its `text`.",
    )
    parser.add_argument(
        "id", metavar="ID", type=id_of("run", "entry"), help="such as run-7; or an entry of one run"
    )
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the agent ends")
    add_site_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client import describing, logs
    from medalboard.client.lookups import read
    from medalboard.client.moving_tail import is_full

    connection, wanted = connect(options, needs_login=False), options.id
    if wanted.kind == "entry":
        runs = read(connection, wanted)["runs"]
        if len(runs) != 1:
            raise Refused(f"Name one of its runs, which `medalboard status {wanted}` lists.")
        wanted = Id("run", runs[0])

    def show(text: str) -> None:
        if text and options.json:
            say_json({"run": wanted.number, "text": text})
        elif text:
            write(text if text.endswith("\n") else f"{text}\n", sys.stdout)

    if options.follow:
        note(describing.progress(wanted, logs.follow_log(connection, wanted, show)))
        connection.suggest(f"status {wanted} --watch")
        return 0
    row = read(connection, wanted)
    show(log := logs.read_log(connection, wanted))
    if not log:
        note(f"The log is empty. {describing.progress(wanted, row)}")
    if row["state"] in logs.WORKING:
        if is_full(log):
            note("Until the run ends, the site has only these last lines.")
        connection.suggest(f"logs {wanted} -f")
    return 0

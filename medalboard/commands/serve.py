import argparse
import os

from medalboard.commands import Commands
from medalboard.services import SERVICES, WORKER_PROCESSES


def register(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="run the site, a worker and the sweep")
    parser.add_argument("--port", type=_port, default=8000, help="on 127.0.0.1 (default: 8000)")
    on_stopping = parser.add_mutually_exclusive_group()
    on_stopping.add_argument(
        "--keep-runs",
        action="store_true",
        help="on stopping, leave agents running for the next start to pick up (the default)",
    )
    on_stopping.add_argument(
        "--stop-runs",
        action="store_true",
        help="on stopping, stop agents too, and let their runs begin again",
    )
    parser.add_argument(
        "--no-worker", action="store_true", help="leave agents to `medalboard worker`"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site, start_django
    from medalboard.supervisor import fork_spares

    print("Starting Medalboard.", flush=True)
    os.environ["MEDALBOARD_PORT"] = str(options.port)  # for links in notices
    start_django()
    fork_spares(len(SERVICES) + (0 if options.no_worker else WORKER_PROCESSES))
    open_site(starting=True)

    from medalboard.serving import serve

    serve(port=options.port, keep_runs=not options.stop_runs, with_worker=not options.no_worker)
    return 0


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError("must be a number from 1 to 65535")
    return int(text)

import argparse
import os
import re
import socket

from medalboard.commands import Commands
from webapp.home import WORKER_NAME_PATTERN


def register(commands: Commands) -> None:
    parser = commands.add_parser("worker", help="run agents on this host")
    parser.add_argument("--name", type=_name, help="keep it across restarts (default: the host's)")
    parser.add_argument(
        "--stop-runs",
        action="store_true",
        help="on stopping, stop agents too, and let their runs begin again elsewhere",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower()).strip("-")[:60] or "worker"
    named = options.name or os.environ.get("MEDALBOARD_WORKER_NAME")
    os.environ["MEDALBOARD_WORKER_NAME"] = named or host
    open_site()

    from medalboard.working import work

    work(keep_runs=not options.stop_runs)
    return 0


def _name(text: str) -> str:
    if not WORKER_NAME_PATTERN.fullmatch(text):
        raise argparse.ArgumentTypeError("must be up to 60 lower-case letters, digits and hyphens")
    return text

import argparse
import os
import re
import socket
from pathlib import Path

from medalboard.commands import Commands
from medalboard.env_files import use_worker_file
from medalboard.services import WORKER_PROCESSES
from webapp.home import WORKER_NAME_PATTERN


def register(commands: Commands) -> None:
    parser = commands.add_parser("worker", help="run agents on this host")
    parser.add_argument("--name", type=_name, help="keep it across restarts (default: the host's)")
    parser.add_argument(
        "--env-file",
        metavar="FILE",
        type=Path,
        help="join the site on another machine whose `medalboard worker-env` printed this",
    )
    parser.add_argument(
        "--stop-runs",
        action="store_true",
        help="on stopping, stop agents too, and let their runs begin again elsewhere",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import start_django
    from medalboard.supervisor import fork_spares
    from webapp.core.scratch import share_scratch

    if options.env_file:
        use_worker_file(options.env_file)
    host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower()).strip("-")[:60] or "worker"
    named = options.name or os.environ.get("MEDALBOARD_WORKER_NAME")
    os.environ["MEDALBOARD_WORKER_NAME"] = named or host
    start_django()
    fork_spares(WORKER_PROCESSES)
    share_scratch(clear_if_alone=True)

    from medalboard.working import work

    work(keep_runs=not options.stop_runs)
    return 0


def _name(text: str) -> str:
    if not WORKER_NAME_PATTERN.fullmatch(text):
        raise argparse.ArgumentTypeError("must be up to 60 lower-case letters, digits and hyphens")
    return text

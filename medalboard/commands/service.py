import argparse

from medalboard.commands import Commands
from medalboard.services import SERVICES, become


def register(commands: Commands) -> None:
    parser = commands.add_parser("service", help="run one of the site's services, after `setup`")
    parser.add_argument("service", choices=SERVICES)
    parser.add_argument(
        "--bind",
        metavar="HOST:PORT",
        type=_address,
        default="127.0.0.1:8000",
        help="where `web` listens (default: %(default)s)",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import read_settings
    from webapp.core.scratch import share_scratch

    read_settings()
    share_scratch(clear_if_alone=True)
    become(options.service, bind=options.bind)


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise argparse.ArgumentTypeError("must be like 127.0.0.1:8000")
    return text

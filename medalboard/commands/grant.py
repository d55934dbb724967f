import argparse
import os

from medalboard.commands import Commands
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser("grant", help="give a user or team hours to run agents with")
    parser.add_argument("name", metavar="NAME", type=_text)
    parser.add_argument("--team", action="store_true", help="NAME is a team's")
    for unit in ("gpu", "cpu"):
        parser.add_argument(
            f"--{unit}-hours", metavar="N", type=float, default=0, help="negative takes hours back"
        )
    parser.add_argument(
        "--note", metavar="TEXT", type=_text, default="", help="kept, and sent to the recipients"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.core.exceptions import ValidationError

    from webapp.quotas.costs import Unit
    from webapp.quotas.granting import find_team, find_user, grant_hours

    hours = {Unit.GPU: options.gpu_hours, Unit.CPU: options.cpu_hours}
    try:
        holder = find_team(options.name) if options.team else find_user(options.name)
        print(grant_hours(to=holder, hours=hours, operator=None, note=options.note))
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    return 0


def _text(argument: str) -> str:
    """No database stores the stand-ins that Python makes for bytes that are not UTF-8."""
    return os.fsencode(argument).decode(errors="replace")

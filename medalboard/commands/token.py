import argparse

from medalboard.commands import Commands
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "token", help="print a new API token, creating the user if need be"
    )
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--staff", action="store_true", help="make the user an operator")
    parser.add_argument("--reviewer", action="store_true", help="make the user a reviewer")
    parser.add_argument(
        "--no-quotas", action="store_true", help="exempt the user from hours and upload limits"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.core.exceptions import ValidationError

    from webapp.accounts.services import ensure_user, issue_token, lift_quotas

    try:
        user = ensure_user(
            username=options.name, staff=options.staff, reviewer=options.reviewer, has_quotas=True
        )
        if options.no_quotas:
            lift_quotas(user)
        print(issue_token(user=user, name="Made on the command line"))
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    return 0

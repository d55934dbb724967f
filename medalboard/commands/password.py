import argparse

from medalboard.commands import Commands
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "password", help="set and print a new password, creating the user if need be"
    )
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--no-quotas", action="store_true", help="exempt the user from hours and upload limits"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.core.exceptions import ValidationError

    from webapp.accounts.services import OPERATOR_NAME, ensure_user, lift_quotas, reset_password

    try:
        is_operator = options.name == OPERATOR_NAME
        user = ensure_user(username=options.name, staff=is_operator, has_quotas=True)
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    if options.no_quotas:
        lift_quotas(user)
    print(reset_password(user))
    return 0

import argparse

from medalboard.commands import Commands
from medalboard.errors import Refused
from medalboard.terminal import counted, note


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "password", help="print a new password, and revoke the user's tokens"
    )
    parser.add_argument("name", metavar="NAME", help="the user, who is created if need be")
    parser.add_argument(
        "--no-quotas", action="store_true", help="exempt the user from hours and upload limits"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.core.exceptions import ValidationError

    from webapp.accounts.services import (
        OPERATOR_NAME,
        ensure_user,
        lift_quotas,
        reset_password,
        revoke_access,
    )

    try:
        is_operator = options.name == OPERATOR_NAME
        user = ensure_user(username=options.name, staff=is_operator, has_quotas=True)
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    if options.no_quotas:
        lift_quotas(user)
    is_used = user.last_login or user.api_tokens.exclude(last_used_on=None).exists()
    # A new account is often given a token and then a password, and no one can have taken it over.
    if (is_used or user.has_usable_password()) and (revoked := revoke_access(user)):
        note(f"Revoked the user's {counted(revoked, 'API token')}.")
    print(reset_password(user))
    return 0

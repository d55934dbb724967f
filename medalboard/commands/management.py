"""`token`, `password`, `grant` and `rebuild-standings`: managing a site from its own machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from medalboard.commands.options import flag
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.site import open_site
from medalboard.terminal import pluralize, print_stderr

no_quotas_option = flag("--no-quotas", help="exempt the user from hours and upload limits")


@contextmanager
def _refuse_if_invalid() -> Iterator[None]:
    from django.core.exceptions import ValidationError

    try:
        yield
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None


def _storable_text(argument: str) -> str:
    """Replace the surrogates that stand for bytes that are not UTF-8, which no database stores."""
    return os.fsencode(argument).decode(errors="replace")


@click.command(cls=Command)
@click.argument("name")
@flag("--staff", help="make the user an operator")
@flag("--reviewer", help="make the user a reviewer")
@no_quotas_option
def token(name: str, staff: bool, reviewer: bool, no_quotas: bool) -> None:
    """Print a new API token, creating the user if need be."""
    open_site()

    from webapp.accounts.services import ensure_user, issue_token, lift_quotas

    with _refuse_if_invalid():
        user = ensure_user(username=name, staff=staff, reviewer=reviewer, has_quotas=True)
        if no_quotas:
            lift_quotas(user)
        print(issue_token(user=user, name="Made on the command line"))


@click.command(cls=Command)
@click.argument("name", help="the user, who is created if need be")
@no_quotas_option
def password(name: str, no_quotas: bool) -> None:
    """Print a new password, and revoke the user's tokens."""
    open_site()

    from webapp.accounts.services import (
        OPERATOR_NAME,
        ensure_user,
        lift_quotas,
        reset_password,
        revoke_access,
    )

    with _refuse_if_invalid():
        user = ensure_user(username=name, staff=name == OPERATOR_NAME, has_quotas=True)
    if no_quotas:
        lift_quotas(user)
    is_used = user.last_login or user.api_tokens.exclude(last_used_on=None).exists()
    # A new account is often given a token and then a password, and no one can have taken it over.
    if (is_used or user.has_usable_password()) and (revoked := revoke_access(user)):
        print_stderr(f"Revoked the user's {pluralize(revoked, 'API token')}.")
    print(reset_password(user))


@click.command(cls=Command)
@click.argument("name", type=_storable_text)
@flag("--team", help="NAME is a team's")
@click.option("--gpu-hours", metavar="N", default=0.0, help="negative takes hours back")
@click.option("--cpu-hours", metavar="N", default=0.0, help="negative takes hours back")
@click.option(
    "--note",
    metavar="TEXT",
    type=_storable_text,
    default="",
    help="kept, and sent to the recipients",
)
def grant(name: str, team: bool, gpu_hours: float, cpu_hours: float, note: str) -> None:
    """Give a user or team hours to run agents with."""
    open_site()

    from webapp.quotas.grants import find_team, find_user, grant_hours
    from webapp.quotas.models import Unit

    hours = {Unit.GPU: gpu_hours, Unit.CPU: cpu_hours}
    with _refuse_if_invalid():
        holder = find_team(name) if team else find_user(name)
        print(grant_hours(to=holder, hours=hours, operator=None, note=note))


@click.command(cls=Command)
def rebuild_standings() -> None:
    """Recompute every board from the runs."""
    from django.core.management import call_command

    open_site()
    call_command("rebuild_standings")

"""`login` and `logout`."""

import sys
from pathlib import Path

import click

from medalboard.commands.options import ca_file_option, json_option
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.terminal import ask_secret, one_line, print_json, print_lines, print_stderr, suggest

site_argument = click.argument(
    "site", metavar="[URL]", required=False, help="default: the current site"
)


@click.command(cls=Command)
@site_argument
@ca_file_option()
@json_option()
def login(site: str | None, ca_file: Path | None, as_json: bool) -> None:
    """Choose a site, and save your token for it.

    The token is read from a prompt, or from stdin. Scripts can set MEDALBOARD_URL and
    MEDALBOARD_TOKEN instead.
    """
    from medalboard.client import logins
    from medalboard.client.connection import Connection

    known = logins.select_login(site)
    authority = logins.validate_ca_file(ca_file or known.ca_file)
    if sys.stdin.isatty():
        keep = " Enter alone keeps the one that you have." * bool(known.token)
        print_stderr(f"Make a token at {known.site}/account/, and paste it here.{keep}")
        typed = ask_secret("Token: ")
    else:
        typed = sys.stdin.buffer.readline(logins.MAX_TOKEN_CHARACTERS + 2).decode(errors="replace")
    new = logins.Login(known.site, logins.validate_token(typed.strip() or known.token), authority)
    me = Connection(new).get("me/")
    greeting = one_line(f"Logged in to {new.site} as {me['username']}.")
    logins.save_login(new)

    if as_json:
        print_json({"site": new.site, **me})
    else:
        print_lines(greeting)
        suggest("board", "submit FILE COMPETITION", "agent push IMAGE")
    if logins.select_login() != new:
        variables = f"{logins.URL_VARIABLE} and {logins.TOKEN_VARIABLE}"
        print_stderr(f"Warning: {variables} win over this login.")


@click.command(cls=Command)
@site_argument
@json_option()
def logout(site: str | None, as_json: bool) -> None:
    """Forget your token for a site."""
    from medalboard.client.logins import forget_login, read_logins, select_login

    site = select_login(site).site
    if site not in read_logins():
        raise Refused(f"No token is saved for {site}.")
    forget_login(site)
    if as_json:
        print_json({"site": site})
    else:
        print_lines(
            f"Forgot the token for {site}. It works until you revoke it at {site}/account/."
        )
    if others := read_logins():
        print_stderr(f"The current site is now {next(reversed(others))}.")

import argparse

from medalboard.commands import Commands
from medalboard.commands.arguments import add_json
from medalboard.errors import Refused
from medalboard.terminal import note, say, say_json


def register(commands: Commands) -> None:
    parser = commands.add_parser("logout", help="forget your token for a site")
    parser.add_argument("site", metavar="URL", nargs="?", help="default: the current site")
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client.logins import chosen_login, forget_login, saved_logins

    site = chosen_login(options.site).site
    if site not in saved_logins():
        raise Refused(f"No token is saved for {site}.")
    forget_login(site)
    if options.json:
        say_json({"site": site})
    else:
        say(f"Forgot the token for {site}. It works until you revoke it at {site}/account/.")
    if others := saved_logins():
        note(f"The current site is now {next(reversed(others))}.")
    return 0

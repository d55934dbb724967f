import argparse
import sys

from medalboard.commands import Commands
from medalboard.commands.arguments import add_ca_file, add_json, checked_ca_file
from medalboard.terminal import ask_secret, note, one_line, say, say_json, suggest


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "login",
        help="choose a site, and save your token for it",
        epilog="The token is read from a prompt, or from stdin. "
        "Scripts can set MEDALBOARD_URL and MEDALBOARD_TOKEN instead.",
    )
    parser.add_argument("site", metavar="URL", nargs="?", help="default: the current site")
    add_ca_file(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client import logins
    from medalboard.client.connection import Connection

    known = logins.chosen_login(options.site)
    ca_file = checked_ca_file(options.ca_file or known.ca_file)
    if sys.stdin.isatty():
        keep = " Enter alone keeps the one that you have." * bool(known.token)
        note(f"Make a token at {known.site}/account/, and paste it here.{keep}")
        typed = ask_secret("Token: ")
    else:
        typed = sys.stdin.buffer.readline(logins.MAX_TOKEN_CHARACTERS + 2).decode(errors="replace")
    login = logins.Login(known.site, logins.checked_token(typed.strip() or known.token), ca_file)
    me = Connection(login).get("me/")
    greeting = one_line(f"Logged in to {login.site} as {me['username']}.")
    logins.save_login(login)

    if options.json:
        say_json({"site": login.site, **me})
    else:
        say(greeting)
        suggest("board", "submit FILE COMPETITION", "agent push IMAGE")
    if logins.chosen_login() != login:
        note(f"Warning: {logins.URL_VARIABLE} and {logins.TOKEN_VARIABLE} win over this login.")
    return 0

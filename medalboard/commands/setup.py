import argparse

from medalboard.commands import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("setup", help="make or upgrade the site, for `service` to run")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site(starting=True)

    from medalboard.serving import set_up

    set_up()
    return 0

import argparse

from medalboard.commands import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("rebuild-standings", help="recompute every board from the runs")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.site import open_site

    open_site()

    from django.core.management import call_command

    call_command("rebuild_standings")
    return 0

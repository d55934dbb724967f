import argparse
import re
import shlex

from medalboard.client.ids import Id
from medalboard.commands import Commands
from medalboard.commands.agent_arguments import add_agent_settings, agent_settings
from medalboard.commands.arguments import MAX_NAME_CHARACTERS, add_site_options, connect, name
from medalboard.terminal import counted, one_line, say, say_json


def register(commands: Commands) -> None:
    parser = commands.add_parser("agent", help="push an image as an agent, or list your agents")
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    push = actions.add_parser(
        "push",
        help="send an image, and wait for the site to check it",
        description="Send an image. After any interruption, the same command goes on from there.",
    )
    push.add_argument("image", metavar="IMAGE", help="a local image, or a tar from `docker save`")
    push.add_argument(
        "--from-registry", action="store_true", help="have the site fetch IMAGE itself"
    )
    push.add_argument("--name", type=name, help="the agent's (default: the image's)")
    push.add_argument("--team", metavar="NAME", help="share it with one of your teams")
    push.add_argument("--scaffold", type=name, help="as the boards show it")
    push.add_argument("--model", type=name, help="as the boards show it")
    push.add_argument("--source-url", metavar="URL", help="where its code is published")
    push.add_argument("--no-wait", action="store_true", help="do not wait for the check")
    add_agent_settings(push)
    listing = actions.add_parser("list", help="list your agents, and your teams'")
    discard = actions.add_parser("discard", help="drop your unfinished uploads")
    for each, action in ((push, run_push), (listing, run_list), (discard, run_discard)):
        add_site_options(each)
        each.set_defaults(run=action)


def run_push(options: argparse.Namespace) -> int:
    from medalboard.client.lookups import team_id
    from medalboard.client.pushing import push_image
    from medalboard.client.reporting import report

    connection, settings = connect(options), agent_settings(options)
    described = {
        "name": options.name or _name_in(options.image),
        "team": team_id(connection, options.team),
        "scaffold": options.scaffold,
        "model": options.model,
        "source_url": options.source_url,
        "arguments": shlex.join(settings.arguments),
        "variables": settings.variables,
        "secrets": settings.secrets,
        "model_aliases": settings.model_aliases,
    }
    agent = {field: value for field, value in described.items() if value}
    if options.from_registry:
        made = connection.post("agents/", json={**agent, "reference": options.image})
    else:
        made = push_image(connection, options.image, agent)
    wanted = Id("agent", made["id"])
    shown = report(connection, wanted, watch=not options.no_wait, as_json=options.json)
    return 1 if shown["state"] == "rejected" else 0


def run_list(options: argparse.Namespace) -> int:
    from medalboard.client.describing import agents_table

    connection = connect(options)
    agents = list(connection.each("agents/", mine=True))
    if options.json:
        say_json(agents)
        return 0
    say(agents_table(agents) if agents else "You have no agents yet.")
    ready = [Id("agent", each["id"]) for each in agents if each["state"] == "ready"]
    connection.suggest(f"run {ready[0]} starter --watch" if ready else "agent push IMAGE")
    return 0


def run_discard(options: argparse.Namespace) -> int:
    connection = connect(options)
    uploads = list(connection.each("uploads/"))
    for upload in uploads:
        connection.delete(f"uploads/{int(upload['id'])}/")
    if options.json:
        say_json(uploads)
    else:
        say(f"Discarded {counted(len(uploads), 'unfinished upload')}.")
    return 0


def _name_in(image: str) -> str:
    """`lab/solver:v2` and `build/solver.tar` both give `solver`."""
    last = image.partition("@")[0].rpartition("/")[2]
    return one_line(re.sub(r":.*|\.(tar|tar\.gz|tgz)$", "", last))[:MAX_NAME_CHARACTERS] or "agent"

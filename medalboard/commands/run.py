import argparse
import re

from medalboard.client.ids import Id
from medalboard.commands import Commands, arguments
from medalboard.errors import Refused
from medalboard.terminal import counted, note, one_line

DISCLOSURES = {
    "models_used": "the models that it calls",
    "internet_use": "what it fetches or searches",
    "outside_data": "data or weights beyond the competitions' own",
    "prior_solutions": "others' solutions in its prompts, code or training",
}


def register(commands: Commands) -> None:
    parser = commands.add_parser("run", help="run an agent on a suite or on competitions")
    parser.add_argument("agent", metavar="AGENT", help="such as agent-3; or a name, for its newest")
    parser.add_argument(
        "targets",
        metavar="SUITE|COMPETITION",
        nargs="+",
        type=arguments.versioned,
        help="one suite, or competitions; ID@2 chooses a version",
    )
    parser.add_argument(
        "--seeds", metavar="N", type=_seeds, help="a count (default: 3), or a list such as 4,5,6"
    )
    parser.add_argument("--track", metavar="ID", help="the limits (default: the site's)")
    arguments.add_entry_options(parser, default_name="the agent's")
    parser.add_argument("--obfuscated", action="store_true", help="use obfuscated descriptions")
    parser.add_argument(
        "--budget-usd", metavar="USD", type=arguments.dollars, help="for each run's model calls"
    )
    parser.add_argument(
        "--budget-tokens", metavar="N", type=arguments.whole_number(0, 10**15), help="likewise"
    )
    parser.add_argument(
        "--paid-retries",
        metavar="N",
        type=arguments.whole_number(0, 10),
        help="further budgets that a run may spend if the site loses an attempt (default: 0)",
    )
    parser.add_argument(
        "--time", type=arguments.seconds(least=1), help="for operators: replace the track's limit"
    )
    parser.add_argument("-w", "--watch", action="store_true", help="wait until the runs have ended")
    disclosures = parser.add_argument_group("disclosures, shown with the entry")
    for field, meaning in DISCLOSURES.items():
        disclosures.add_argument(f"--{field.replace('_', '-')}", metavar="TEXT", help=meaning)
    arguments.add_site_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client import lookups
    from medalboard.client.failures import Failure
    from medalboard.client.reporting import report

    connection = arguments.connect(options)
    agent = lookups.require_agent(connection, options.agent)
    launch = {
        "agent": agent["id"],
        "team": lookups.team_id(connection, options.team),
        "time_limit_s": options.time,
    }
    given = ("seeds", "track", "name", "private", "obfuscated", "budget_usd", "budget_tokens")
    launch |= {field: getattr(options, field) for field in (*given, "paid_retries", *DISCLOSURES)}
    first, *others = options.targets
    if not others and lookups.find_suite(connection, str(first)):
        launch["suite"] = first.id
    else:
        for target in options.targets:
            lookups.require_competition(connection, target.id, or_suite=not others)
        launch["competitions"] = [str(target) for target in options.targets]

    try:
        sent = {field: value for field, value in launch.items() if value is not None}
        entry = connection.post("entries/", json=sent)
    except Failure as failure:
        if not failure.concerns("track"):
            raise
        tracks = ", ".join(track["id"] for track in connection.each("tracks/"))
        raise Refused(f"{failure} The tracks are: {tracks}.") from None
    made, runs = Id("entry", entry["id"]), counted(len(entry["runs"]), "run")
    note(one_line(f"Launched {made}: {runs} of {Id('agent', agent['id'])}, {agent['name']}."))
    if entry["team"]:
        note("Any model calls are paid with your own keys, for as long as you are in the team.")
    report(connection, made, watch=options.watch, as_json=options.json)
    return 0


def _seeds(text: str) -> int | list[int]:
    if not re.fullmatch(r"[0-9]{1,10}(,[0-9]{1,10})*,?", text):
        raise argparse.ArgumentTypeError("must be a count, or a list such as 4,5,6 or 7,")
    return [int(seed) for seed in text.rstrip(",").split(",")] if "," in text else int(text)

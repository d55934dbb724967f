import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from medalboard.client.ids import Id
from medalboard.commands import Commands
from medalboard.commands.arguments import (
    MAX_NAME_CHARACTERS,
    add_entry_options,
    add_site_options,
    connect,
    versioned,
)
from medalboard.errors import Refused
from medalboard.terminal import one_line, say, say_json

if TYPE_CHECKING:
    from medalboard.client.connection import Connection, Json

GROUP_SUFFIXES = (".jsonl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "submit",
        help="upload a file or a run group, and show its grades",
        epilog="Files under one --name form one entry, and each further file for a competition "
        "is a further seed. The exit status is 1 if a single file is invalid.",
    )
    parser.add_argument(
        "path",
        metavar="PATH",
        type=Path,
        help="a CSV; or a run group's folder, a submission list, or an archive of either",
    )
    parser.add_argument(
        "competition",
        metavar="COMPETITION",
        nargs="?",
        type=versioned,
        help="for a single file; ID@2 chooses a version",
    )
    add_entry_options(parser, default_name="yours for a file, else the group's")
    parser.add_argument(
        "--check", action="store_true", help="only check a file's format, which is free"
    )
    parser.add_argument("--no-wait", action="store_true", help="do not wait for the grades")
    add_site_options(parser)
    parser.set_defaults(run=run, parser=parser)


def run(options: argparse.Namespace) -> int:
    from medalboard.client.lookups import team_id
    from medalboard.client.reporting import report

    path: Path = options.path
    if not path.exists():
        raise Refused(f"There is no {path}. The file comes first: submit FILE COMPETITION.")
    is_group = path.is_dir() or path.name.lower().endswith(GROUP_SUFFIXES)
    if options.competition is None and (options.check or not is_group):
        options.parser.error("a single file needs its COMPETITION")
    if options.competition and path.is_dir():
        options.parser.error("a run group names its own competitions, so give none")

    connection = connect(options)
    entry = {"team": team_id(connection, options.team), "private": options.private}
    if options.check:
        return _check(connection, options)
    if options.competition:
        name = options.name or connection.get("me/")["username"][:MAX_NAME_CHARACTERS]
        made = Id("run", _send_file(connection, "submissions/", options, name=name, **entry)["id"])
    else:
        name = options.name or one_line(path.resolve().name)[:MAX_NAME_CHARACTERS]
        made = Id("archive", _send_group(connection, path, {"name": name, **entry})["id"])
    shown = report(connection, made, watch=not options.no_wait, as_json=options.json)
    return 1 if shown.get("problems") or shown.get("state") in ("rejected", "failed") else 0


def _send_file(
    connection: "Connection", route: str, options: argparse.Namespace, **fields: object
) -> "Json":
    from graders.limits import MAX_SUBMISSION_BYTES
    from medalboard.client.bodies import post_file
    from medalboard.client.lookups import require_competition

    competition, version = options.competition
    require_competition(connection, competition)
    fields |= {"competition": competition, "version": version}
    return post_file(connection, route, options.path, fields, at_most=MAX_SUBMISSION_BYTES)


def _send_group(connection: "Connection", path: Path, fields: "Json") -> "Json":
    from benchmark.unpacking import MAX_ARCHIVE_BYTES
    from medalboard.client import run_groups
    from medalboard.client.bodies import post_file
    from medalboard.client.lookups import require_competition
    from medalboard.scratch import scratch_folder

    if not (path.is_dir() or path.suffix.lower() == ".jsonl"):
        return post_file(connection, "archives/", path, fields, at_most=MAX_ARCHIVE_BYTES)
    runs = run_groups.runs_in(path)
    known = {each["id"] for each in connection.each("competitions/")}
    for competition in sorted({each.competition_id for each in runs} - known):
        require_competition(connection, competition)
    with scratch_folder() as scratch:
        packed = scratch / "runs.zip"
        run_groups.pack(runs, packed)
        return post_file(connection, "archives/", packed, fields, at_most=MAX_ARCHIVE_BYTES)


def _check(connection: "Connection", options: argparse.Namespace) -> int:
    from medalboard.client.describing import remarks
    from medalboard.client.watching import is_under_way, wait_for

    route = f"format-checks/{int(_send_file(connection, 'format-checks/', options)['id'])}/"
    check = wait_for(
        connection,
        lambda: connection.get(route),
        lambda seen: "The file is being checked." if is_under_way(seen) else None,
    )
    if options.json:
        say_json(check)
    else:
        outcome = check["reason"] if check["state"] == "failed" else f"It is {check['state']}."
        say(one_line(outcome), *remarks(check))
    return 0 if check["state"] == "valid" else 1

"""`submit`, `run` and `cancel`: making entries on a site, and stopping their runs."""

import math
import re
import sys
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from medalboard.client.ids import Id
from medalboard.commands import options
from medalboard.commands.options import MAX_NAME_CHARACTERS, Versioned, connect, flag
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.terminal import one_line, pluralize, print_json, print_lines, print_stderr

if TYPE_CHECKING:
    from medalboard.client.connection import Connection, Json

GROUP_SUFFIXES = (".jsonl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def _entry_options(*, default_name: str) -> options.Decorator:
    about_name = f"the entry's (default: {default_name})"
    return options.combine(
        click.option("--name", metavar="NAME", type=options.display_name, help=about_name),
        click.option("--team", metavar="NAME", help="enter for one of your teams"),
        flag("--private", help="keep it off the boards for now"),
    )


@click.command(cls=Command)
@click.argument(
    "path",
    type=Path,
    help="a CSV; or a run group's folder, a submission list, or an archive of either",
)
@click.argument(
    "competition",
    required=False,
    type=options.versioned,
    help="for a single file; ID@2 chooses a version",
)
@_entry_options(default_name="yours for a file, else the group's")
@flag("--check", help="only check a file's format, which is free")
@flag("--no-wait", help="do not wait for the grades")
@options.site_options
def submit(
    path: Path,
    competition: Versioned | None,
    name: str | None,
    team: str | None,
    private: bool,
    check: bool,
    no_wait: bool,
    as_json: bool,
    **site: Any,
) -> int:
    """Upload a file or a run group, and show its grades.

    Files under one --name form one entry, and each further file for a competition is a further
    seed. The exit status is 1 if a single file is invalid.
    """
    from medalboard.client.lookups import team_id
    from medalboard.client.status import show_status

    if not path.exists():
        raise Refused(f"There is no {path}. The file comes first: submit FILE COMPETITION.")
    is_group = path.is_dir() or path.name.lower().endswith(GROUP_SUFFIXES)
    if competition is None and (check or not is_group):
        raise click.UsageError("a single file needs its COMPETITION")
    if competition and path.is_dir():
        raise click.UsageError("a run group names its own competitions, so give none")

    connection = connect(**site)
    entry = {"team": team_id(connection, team), "private": private}
    if competition is None:
        name = name or one_line(path.resolve().name)[:MAX_NAME_CHARACTERS]
        created = Id("archive", _upload_group(connection, path, {"name": name, **entry})["id"])
    elif check:
        return _check_format(connection, path, competition, as_json=as_json)
    else:
        name = name or connection.get("me/")["username"][:MAX_NAME_CHARACTERS]
        row = _upload_file(connection, "submissions/", path, competition, name=name, **entry)
        created = Id("run", row["id"])
    shown = show_status(connection, created, watch=not no_wait, as_json=as_json)
    return 1 if shown.get("problems") or shown.get("state") in ("rejected", "failed") else 0


def _upload_file(
    connection: "Connection", route: str, path: Path, competition: Versioned, **fields: object
) -> "Json":
    from graders.limits import MAX_SUBMISSION_BYTES
    from medalboard.client.lookups import require_competition
    from medalboard.client.uploads import post_file

    require_competition(connection, competition.id)
    fields |= {"competition": competition.id, "version": competition.version}
    return post_file(connection, route, path, fields, max_bytes=MAX_SUBMISSION_BYTES)


def _upload_group(connection: "Connection", path: Path, fields: "Json") -> "Json":
    from benchmark.unpacking import MAX_ARCHIVE_BYTES
    from medalboard.client.lookups import require_competition
    from medalboard.client.run_groups import list_runs, pack_runs
    from medalboard.client.uploads import post_file
    from medalboard.folders import scratch_folder

    if not (path.is_dir() or path.suffix.lower() == ".jsonl"):
        return post_file(connection, "archives/", path, fields, max_bytes=MAX_ARCHIVE_BYTES)
    runs = list_runs(path)
    known = {each["id"] for each in connection.paginate("competitions/")}
    for competition in sorted({each.competition_id for each in runs} - known):
        require_competition(connection, competition)
    with scratch_folder() as scratch:
        packed = scratch / "runs.zip"
        pack_runs(runs, packed)
        return post_file(connection, "archives/", packed, fields, max_bytes=MAX_ARCHIVE_BYTES)


def _check_format(
    connection: "Connection", path: Path, competition: Versioned, *, as_json: bool
) -> int:
    from medalboard.client.formatting import problem_lines
    from medalboard.client.status import is_in_progress, wait_for

    created = _upload_file(connection, "format-checks/", path, competition)
    check = wait_for(
        connection,
        lambda: connection.get(f"format-checks/{int(created['id'])}/"),
        lambda row: "The file is being checked." if is_in_progress(row) else None,
    )
    if as_json:
        print_json(check)
    else:
        outcome = check["reason"] if check["state"] == "failed" else f"It is {check['state']}."
        print_lines(one_line(outcome), *problem_lines(check))
    return 0 if check["state"] == "valid" else 1


def _seeds(text: str) -> int | list[int]:
    if not re.fullmatch(r"[0-9]{1,10}(,[0-9]{1,10})*,?", text):
        raise click.BadParameter("must be a count, or a list such as 4,5,6 or 7,")
    return [int(seed) for seed in text.rstrip(",").split(",")] if "," in text else int(text)


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise click.BadParameter("must be an amount such as 2.50")


_disclosure = options.section("Disclosures, shown with the entry")


@click.command(cls=Command)
@click.argument("agent", help="such as agent-3; or a name, for its newest")
@click.argument(
    "targets",
    metavar="SUITE|COMPETITION...",
    nargs=-1,
    required=True,
    type=options.versioned,
    help="one suite, or competitions; ID@2 chooses a version",
)
@click.option(
    "--seeds", metavar="N", type=_seeds, help="a count (default: 3), or a list such as 4,5,6"
)
@click.option("--track", metavar="ID", help="the limits (default: the site's)")
@_entry_options(default_name="the agent's")
@flag("--obfuscated", help="use obfuscated descriptions")
@click.option("--budget-usd", metavar="USD", type=_dollars, help="for each run's model calls")
@click.option("--budget-tokens", metavar="N", type=options.whole_number(0, 10**15), help="likewise")
@click.option(
    "--paid-retries",
    metavar="N",
    type=options.whole_number(0, 10),
    help="further budgets that a run may spend if the site loses an attempt (default: 0)",
)
@click.option(
    "--time",
    "time_limit_s",
    metavar="TIME",
    type=options.duration(least=1),
    help="for operators: replace the track's limit",
)
@flag("-w", "--watch", help="wait until the runs have ended")
@flag("-y", "--yes", help="do not ask, even if no worker can serve the track")
@_disclosure("--models-used", help="the models that it calls")
@_disclosure("--internet-use", help="what it fetches or searches")
@_disclosure("--outside-data", help="data or weights beyond the competitions' own")
@_disclosure("--prior-solutions", help="others' solutions in its prompts, code or training")
@options.site_options
def run(
    agent: str, targets: tuple[Versioned, ...], watch: bool, yes: bool, as_json: bool, **fields: Any
) -> None:
    """Run an agent on a suite or on competitions."""
    from medalboard.client import lookups
    from medalboard.client.connection import RequestFailed
    from medalboard.client.status import show_status

    connection = connect(**{name: fields.pop(name) for name in ("site", "ca_file", "retry_for")})
    # The options that are left have the names of the API's fields.
    found = lookups.require_agent(connection, agent)
    fields |= {"agent": found["id"], "team": lookups.team_id(connection, fields["team"])}
    first, *others = targets
    if not others and (suite := lookups.find_suite(connection, str(first))):
        if warning := suite.get("leak_warning"):
            print_stderr(warning)
        fields["suite"] = first.id
    else:
        for target in targets:
            lookups.require_competition(connection, target.id, or_suite=not others)
        fields["competitions"] = [str(target) for target in targets]

    try:
        body = {field: value for field, value in fields.items() if value is not None}
        estimate = connection.post("entries/estimate/", json=body)
    except RequestFailed as failure:
        if not failure.has_field_error("track"):
            raise
        raise Refused(f"{failure}\n{_describe_tracks(connection)}") from None
    if why := estimate.get("unserved"):
        print_stderr(one_line(f"Warning: runs on the track {estimate['track']} will wait. {why}"))
        print_stderr(_describe_tracks(connection))
        if not (yes or _is_confirmed("Launch anyway, and reserve any hours that it costs?")):
            raise Refused("Nothing was launched.")
    entry = connection.post("entries/", json=body)
    entry_id, agent_id = Id("entry", entry["id"]), Id("agent", found["id"])
    runs = pluralize(len(entry["runs"]), "run")
    print_stderr(one_line(f"Launched {entry_id}: {runs} of {agent_id}, {found['name']}."))
    if entry["team"]:
        print_stderr(
            "Any model calls are paid with your own keys, for as long as you are in the team."
        )
    show_status(connection, entry_id, watch=watch, as_json=as_json)


def _describe_tracks(connection: "Connection") -> str:
    groups: dict[str, list[str]] = {"Tracks that can run now": [], "No worker can serve": []}
    served, unserved = groups.values()
    for track in connection.paginate("tracks/"):
        if track.get("availability", "listed") == "listed":
            (unserved if track.get("unserved") else served).append(track["id"])
    return "\n".join(f"{title}: {', '.join(ids)}." for title, ids in groups.items() if ids)


def _is_confirmed(question: str) -> bool:
    """Only a terminal is asked, so that scripts go on."""
    if not sys.stdin.isatty():
        return True
    print_stderr(one_line(f"{question} [y/N]"))
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@click.command(cls=Command)
@click.argument("target", metavar="ID", type=options.id_of("run", "entry"), help="such as run-7")
@flag("-y", "--yes", help="do not ask, even on a terminal")
@options.site_options
def cancel(target: Id, yes: bool, as_json: bool, **site: Any) -> None:
    """Cancel a run, or all that are left of an entry.

    A cancelled run still counts, as no medal.
    """
    from medalboard.client.connection import RequestFailed
    from medalboard.client.lookups import get_object
    from medalboard.client.status import show_status

    connection = connect(**site)
    row = get_object(connection, target)
    if target.kind == "entry" and not yes:
        left = pluralize(row["run_counts"]["queued"] + row["run_counts"]["running"], "run")
        if not _is_confirmed(f"Cancel {left} of {row['name']}, as no medal?"):
            raise Refused("Nothing was cancelled.")
    try:
        connection.post(f"{target.path}cancel/")
    except RequestFailed as failure:
        # An earlier try may have done it, and lost its reply.
        is_late = failure.status == HTTPStatus.BAD_REQUEST
        if not (is_late and get_object(connection, target).get("state") == "cancelled"):
            raise
    show_status(connection, target, watch=False, as_json=as_json)

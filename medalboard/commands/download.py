import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from medalboard.client.ids import Id, id_of, parse_id
from medalboard.commands import Commands
from medalboard.commands.arguments import Versioned, add_site_options, connect, versioned
from medalboard.errors import Refused
from medalboard.terminal import counted, note, say, say_json

if TYPE_CHECKING:
    from medalboard.client.downloads import Downloader, Saved

RUN_PARTS = ("submission", "log", "files", "transcript")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "download",
        help="save a run's or an entry's files, or a competition's data",
        epilog="A file that is there already is kept, so the same command can finish the job.",
    )
    parser.add_argument(
        "target", metavar="ID|COMPETITION", type=_target, help="such as run-7 or entry-4"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        help="default: a folder named as the ID; this one for a competition",
    )
    parser.add_argument(
        "--only",
        choices=[*RUN_PARTS, "report"],
        action="append",
        help="files is the zip of logs and code; report is an entry's grading report",
    )
    parser.add_argument("--force", action="store_true", help="replace files that are there")
    add_site_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.client.downloads import Downloader

    downloader = Downloader(connect(options, needs_login=False), replace=options.force)
    target, parts = options.target, options.only or [*RUN_PARTS, "report"]
    if isinstance(target, Id):
        saving = _records(downloader, target, options.output or Path(str(target)), parts)
    else:
        saving = _data(downloader, target, options.output or Path())

    paths: dict[str, list[str]] = {"saved": [], "kept": [], "withheld": []}
    reasons: dict[str, None] = {}
    for each in saving:
        paths[each.outcome].append(str(each.path))
        if each.outcome == "saved" and not options.json:
            say(str(each.path))
        if each.reason:
            reasons[f"No {each.path.name}: {each.reason}"] = None
    for reason in reasons:
        note(reason)
    if paths["kept"]:
        note(f"Kept {counted(len(paths['kept']), 'file')} that you had. --force replaces them.")
    if not (paths["saved"] or paths["kept"]):
        raise Refused(f"{target} has no such files for you.")
    if options.json:
        say_json(paths)
    return 0


def _records(
    downloader: "Downloader", wanted: Id, folder: Path, parts: list[str]
) -> Iterator["Saved"]:
    """Nothing that is still growing, since a later download would keep it as it is."""
    from medalboard.client.downloads import run_folder_name
    from medalboard.client.lookups import read
    from medalboard.client.watching import is_under_way

    row = read(downloader.connection, wanted)
    run_parts = [part for part in RUN_PARTS if part in parts]
    if is_under_way(row):
        note(f"{wanted} has not ended. `medalboard status {wanted} --watch` waits for that.")
    elif wanted.kind == "run":
        yield from downloader.run_files(row, folder, run_parts)
    elif "report" in parts:
        yield from downloader.save(f"{wanted.path}report/", folder, "grading_report.json")
    if wanted.kind == "entry" and run_parts and row["provenance"] != "imported":
        for each in list(downloader.connection.each("runs/", entry=wanted.number)):
            if not is_under_way(each):
                yield from downloader.run_files(each, folder / run_folder_name(each), run_parts)


def _data(downloader: "Downloader", target: Versioned, folder: Path) -> Iterator["Saved"]:
    from medalboard.client.lookups import require_competition

    require_competition(downloader.connection, target.id)
    query = f"?version={target.version}" if target.version else ""
    yield from downloader.save(f"competitions/{target.id}/data/{query}", folder, f"{target}.tar")


def _target(text: str) -> Id | Versioned:
    return id_of("run", "entry")(text) if text.isdecimal() or parse_id(text) else versioned(text)

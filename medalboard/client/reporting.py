"""Showing where something stands, at once or when it has ended, and what to type next."""

from medalboard.client import describing
from medalboard.client.connection import Connection, Json
from medalboard.client.ids import Id
from medalboard.client.lookups import read
from medalboard.client.watching import is_under_way, wait_for
from medalboard.terminal import note, say, say_json


def ended(connection: Connection, wanted: Id) -> Json:
    def progress(row: Json) -> str | None:
        return describing.progress(wanted, row) if is_under_way(row) else None

    try:
        return wait_for(connection, lambda: read(connection, wanted), progress)
    except KeyboardInterrupt:
        note("\nThe site goes on with it.")
        connection.suggest(f"status {wanted} --watch")
        raise


def report(connection: Connection, wanted: Id, *, watch: bool, as_json: bool) -> Json:
    """Gives what it showed: an archive that was accepted is shown as its entry."""
    row = ended(connection, wanted) if watch else read(connection, wanted)
    if wanted.kind == "archive" and row["entry"]:
        return report(connection, Id("entry", row["entry"]), watch=watch, as_json=as_json)
    if wanted.kind == "entry":
        row["run_details"] = list(connection.each("runs/", entry=wanted.number))
    if as_json:
        say_json(row)
        return row
    say(*_lines(wanted, row))
    if wanted.kind != "archive":
        say(f"{connection.site}/{wanted.path}")
    steps = [f"status {wanted} --watch"] if is_under_way(row) else []
    if steps := steps + _next_steps(wanted, row):
        connection.suggest(*steps)
    return row


def _lines(wanted: Id, row: Json) -> list[str]:
    match wanted.kind:
        case "entry":
            return describing.entry_lines(row, row["run_details"])
        case "run":
            return describing.run_lines(row)
        case "agent":
            return describing.agent_lines(row)
    return [describing.progress(wanted, row)]


def _next_steps(wanted: Id, row: Json) -> list[str]:
    match wanted.kind, is_under_way(row):
        case "entry", True if row["agent"] and row["run_details"]:
            runs = row["run_details"]
            live = next((run for run in runs if run["state"] == "running"), runs[-1])
            return [f"logs {Id('run', live['id'])} -f"]
        case "entry", False if row["run_details"]:
            board = row["suite"] or row["run_details"][0]["competition"]
            return [f"board {board}", f"download {wanted}"]
        case "run", True if row["state"] != "grading":
            return [f"logs {wanted} -f"]
        case "run", False:
            has_log = row["reason_code"] not in ("uploaded", "imported")
            return [f"logs {wanted}"] * has_log + [f"board {row['competition']}"]
        case "agent", False if row["state"] == "ready":
            return [f"run {wanted} starter --watch"]
    return []

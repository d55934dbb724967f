"""From the names that users type to the site's rows."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from medalboard.client.connection import Connection, Json
from medalboard.client.ids import Id, parse_id
from medalboard.errors import Refused

_SLUG = re.compile(r"[-\w]{1,100}", re.ASCII)


def read(connection: Connection, wanted: Id) -> Json:
    found = connection.find(wanted.path)
    if found is None:
        raise Refused(f"{connection.site} has no {wanted} that you may see.")
    return found


def find_suite(connection: Connection, name: str) -> Json | None:
    return connection.find(f"suites/{name}/") if _SLUG.fullmatch(name) else None


def require_competition(connection: Connection, name: str, *, or_suite: bool = False) -> Json:
    found = connection.find(f"competitions/{name}/") if _SLUG.fullmatch(name) else None
    if found is None and find_suite(connection, name):
        how = "Give it without a version." if or_suite else "Give a competition here."
        raise Refused(f"{name} is a suite. {how}")
    if found is None:
        lists = ["competitions/", "suites/"] if or_suite else ["competitions/"]
        known = [row["id"] for path in lists for row in connection.each(path)]
        kind = "suite or competition" if or_suite else "competition"
        advice = _nearest(name, known) or "`medalboard board` lists them."
        raise Refused(f"{connection.site} has no {kind} {name[:100]!r}. {advice}")
    return found


def require_agent(connection: Connection, name: str) -> Json:
    """By its id, or the newest of that name."""
    wanted = parse_id(name)
    if wanted and wanted.kind == "agent":
        return read(connection, wanted)
    names = set()
    for agent in connection.each("agents/", mine=True):
        if agent["name"] == name:
            return agent
        names.add(agent["name"])
    advice = _nearest(name, names) or "`medalboard agent list` shows those that you have."
    raise Refused(f"You have no agent {name[:100]!r}. {advice}")


def team_id(connection: Connection, name: str | None) -> int | None:
    """It checks the token too, which the site might refuse only after a long upload."""
    teams = {team["name"]: int(team["id"]) for team in connection.get("me/")["teams"]}
    if name is not None and name not in teams:
        yours = f"Yours are: {', '.join(teams)}." if teams else "You are in none."
        raise Refused(f"You have no team {name[:100]!r}. {yours}")
    return None if name is None else teams[name]


def _nearest(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name[:100], list(known), n=1)
    return f"Did you mean `{close[0]}`?" if close else ""

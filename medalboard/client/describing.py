"""Agents, entries and runs as text."""

from medalboard.client.connection import Json
from medalboard.client.ids import Id
from medalboard.terminal import one_line, table


def score(value: float | None) -> str:
    return "" if value is None else f"{value:.5f}"


def verdict(graded: Json) -> list[str]:
    """Of anything with `score`, `medal`, `above_median`, `place`, `problems` and `notices`."""
    lines = []
    if graded["score"] is not None:
        no_medal = f"no medal, {'above' if graded['above_median'] else 'not above'} the median"
        lines.append(f"Score {score(graded['score'])}: {graded['medal'] or no_medal}")
    if place := graded["place"]:
        ranks = " to ".join(f"{rank:,}" for rank in sorted({place["best"], place["worst"]}))
        where = "behind all of" if place["best"] > place["teams"] else f"number {ranks} against"
        lines.append(f"It would be {where} a field of {place['teams']:,}.")
    return lines + remarks(graded)


def remarks(row: Json) -> list[str]:
    problems = [f"Problem: {one_line(each)}" for each in row.get("problems", [])]
    return problems + [f"Notice: {one_line(each)}" for each in row.get("notices", [])]


def progress(wanted: Id, row: Json) -> str:
    if wanted.kind == "entry":
        return f"{wanted}: {_counts(row)}"
    place = f" (about number {row['position']:,} in the queue)" if row.get("position") else ""
    return one_line(f"{wanted} is {row['state']}{place}. {row['reason']}").strip()


def run_lines(run: Json) -> list[str]:
    name = Id("run", run["id"])
    seed = f"seed {run['seed']}" if run["counted"] else "not counted"
    lines = [
        f"{name} of {Id('entry', run['entry'])}: {run['competition']}, {seed}",
        progress(name, run).replace(f"{name} is", "It is", 1),
    ]
    if run["score_hidden"]:
        lines.append("Its score is hidden until all of the entry's runs have ended.")
    if run["disqualified"]:
        lines.append("It was disqualified, so it has no score.")
    return lines + verdict(run)


def entry_lines(entry: Json, runs: list[Json]) -> list[str]:
    track = f"on the track {entry['track']}" if entry["track"] else ""
    team = f"for the team {entry['team']}" if entry["team"] else ""
    facts = [entry["provenance"], team, track, "private" * entry["is_private"], _counts(entry)]
    title = f"{Id('entry', entry['id'])}, {entry['name']}: {', '.join(filter(None, facts))}"
    lines = [one_line(title), "", _runs_table(runs)]
    if entry["scores_hidden"]:
        lines += ["", "Scores are hidden until all of its runs have ended."]
    return lines


def agent_lines(agent: Json) -> list[str]:
    lines = [progress(Id("agent", agent["id"]), agent), *remarks(agent)]
    if agent["state"] == "rejected" and agent["smoke_log"]:
        lines += ["It printed:", agent["smoke_log"]]
    return lines


def entries_table(entries: list[Json]) -> str:
    rows = [
        (
            Id("entry", entry["id"]),
            entry["name"],
            entry["team"],
            entry["provenance"] + ", private" * entry["is_private"],
            entry["suite"],
            _counts(entry),
            entry["created_at"][:10],
        )
        for entry in entries
    ]
    return table(["Entry", "Name", "Team", "Kind", "Suite", "Runs", "Made"], rows)


def agents_table(agents: list[Json]) -> str:
    rows = [
        (
            Id("agent", agent["id"]),
            agent["name"],
            agent["state"],
            agent["digest"].removeprefix("sha256:")[:12],
            agent["scaffold"],
            agent["model"],
            agent["created_at"][:10],
        )
        for agent in agents
    ]
    return table(["Agent", "Name", "State", "Image", "Scaffold", "Model", "Made"], rows)


def _runs_table(runs: list[Json]) -> str:
    rows = [
        (
            Id("run", run["id"]),
            run["competition"],
            run["seed"] if run["counted"] else None,
            run["state"],
            "hidden" if run["score_hidden"] else score(run["score"]),
            run["medal"],
            _trouble(run),
        )
        for run in runs
    ]
    headers = ["Run", "Competition", "Seed", "State", "Score", "Medal", "Note"]
    return table(headers, rows, numbers=["Seed", "Score"])


def _trouble(run: Json) -> str:
    code = run["reason_code"]
    usual = code in ("exited", "uploaded", "imported", "cancelled")
    found = ["" if usual else code, "no valid file" * bool(run["problems"])]
    return ", ".join(filter(None, [*found, "disqualified" * run["disqualified"]]))


def _counts(entry: Json) -> str:
    counts = [f"{count:,} {state}" for state, count in entry["run_counts"].items() if count]
    return ", ".join(counts) or "no runs"

"""A finished competition's private leaderboard, from Kaggle's API."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.leaderboards import MAX_TEAMS, Leaderboard, Standing, leaderboard_of
from benchmark.kaggle.slugs import page_of, slug_of
from graders.progress import Progress, silently

if TYPE_CHECKING:
    from benchmark.kaggle.api import Api

PAGE_SIZE = 200  # the most that Kaggle gives
STEP = "Fetching the leaderboard"


def fetch_leaderboard(slug: str, on_progress: Progress = silently) -> Leaderboard:
    """Progress counts teams."""
    from benchmark.kaggle.api import signed_in

    slug = slug_of(slug)
    with signed_in() as api:
        competition = api.competition(slug)
        _require_ended(slug, competition.deadline)
        teams = _every_team(api, slug, competition.team_count, on_progress)
        notices = _doubts(api, slug, teams)
    if len(teams) < competition.team_count:
        notices.append(
            f"Kaggle counts {competition.team_count:,} teams, but its leaderboard lists "
            f"{len(teams):,}. Medal lines depend on that number."
        )
    standings = [Standing(f"Rank {n:,}", team.score or "") for n, team in enumerate(teams, start=1)]
    return leaderboard_of(standings, notices)


def _every_team(api: Api, slug: str, expected: int, on_progress: Progress) -> list[Any]:
    teams: list[Any] = []
    token, tokens = "", set()
    on_progress(STEP, 0, expected)
    while True:
        page = api.leaderboard_page(slug, size=PAGE_SIZE, token=token)
        teams += page.submissions
        if len(teams) > MAX_TEAMS:
            raise KaggleError(f"`{slug}` has more than the limit of {MAX_TEAMS:,} teams.")
        on_progress(STEP, len(teams), max(expected, len(teams)))
        if not (token := page.next_page_token) or not page.submissions:
            return teams
        if token in tokens:
            raise KaggleError("Kaggle sent a page of the leaderboard twice. Try again later.")
        tokens.add(token)


def _doubts(api: Api, slug: str, teams: list[Any]) -> list[str]:
    """Until the private board is out, Kaggle sends the public one in its place, without a word."""
    check = f"Check that the private one is out, at {page_of(slug)}/leaderboard"
    try:
        public = api.leaderboard_page(slug, size=PAGE_SIZE, token="", public=True).submissions
    except KaggleError:
        return [f"This leaderboard could not be compared with the public one. {check}"]
    if public and _results(public) == _results(teams[: len(public)]):
        return [f"The top of this leaderboard equals the public one's. {check}"]
    return []


def _require_ended(slug: str, deadline: datetime | None) -> None:
    if deadline is None or deadline.replace(tzinfo=deadline.tzinfo or UTC) > datetime.now(UTC):
        when = f"runs until {deadline:%Y-%m-%d}" if deadline else "has no deadline"
        raise KaggleError(
            f"`{slug}` {when}, so it has no private leaderboard. Wait for its end, or upload a "
            "leaderboard as a CSV file."
        )


def _results(teams: list[Any]) -> list[tuple[int, str]]:
    return [(team.team_id, team.score) for team in teams]

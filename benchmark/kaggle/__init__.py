"""What comes from Kaggle: its list of competitions, their leaderboards and their data.

Importing this package is cheap: Kaggle's client loads when its API is first called.
"""

from benchmark.kaggle.candidates import (
    MAX_COMPETITIONS_BYTES,
    Candidate,
    Screening,
    read_candidates,
)
from benchmark.kaggle.credentials import why_unavailable
from benchmark.kaggle.downloads import download_data
from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.leaderboards import (
    MAX_LEADERBOARD_BYTES,
    MAX_TEAMS,
    Leaderboard,
    fetch_leaderboard,
    read_leaderboard,
)
from benchmark.kaggle.slugs import competition_url, parse_slug

__all__ = [
    "MAX_COMPETITIONS_BYTES",
    "MAX_LEADERBOARD_BYTES",
    "MAX_TEAMS",
    "Candidate",
    "KaggleError",
    "Leaderboard",
    "Screening",
    "competition_url",
    "download_data",
    "fetch_leaderboard",
    "parse_slug",
    "read_candidates",
    "read_leaderboard",
    "why_unavailable",
]

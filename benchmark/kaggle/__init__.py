"""What comes from Kaggle: its list of competitions, their leaderboards and their data.

Importing this package is cheap: Kaggle's client loads when its API is first called.
"""

from benchmark.kaggle.candidates import (
    MAX_COMPETITIONS_BYTES,
    Candidate,
    Screening,
    read_candidates,
)
from benchmark.kaggle.credentials import unavailable
from benchmark.kaggle.downloading import download_data
from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.fetching import fetch_leaderboard
from benchmark.kaggle.leaderboards import (
    MAX_LEADERBOARD_BYTES,
    MAX_TEAMS,
    Leaderboard,
    read_leaderboard,
)
from benchmark.kaggle.slugs import page_of, slug_of

__all__ = [
    "MAX_COMPETITIONS_BYTES",
    "MAX_LEADERBOARD_BYTES",
    "MAX_TEAMS",
    "Candidate",
    "KaggleError",
    "Leaderboard",
    "Screening",
    "download_data",
    "fetch_leaderboard",
    "page_of",
    "read_candidates",
    "read_leaderboard",
    "slug_of",
    "unavailable",
]

"""The medal rate against time: had every agent been stopped then, what would it have won?"""

from collections import Counter
from collections.abc import Iterable, Sequence

Change = tuple[int, bool]  # from this many seconds on, a run's file wins a medal, or does not


def medal_rate_over_time(runs: Sequence[Iterable[Change]]) -> list[tuple[int, float]]:
    """The corners of a step curve, in percent. It falls when an agent drops a better file."""
    gains: Counter[int] = Counter({0: 0})
    for changes in runs:
        had_medal = False
        for at_s, has_medal in changes:
            gains[at_s] += has_medal - had_medal
            had_medal = has_medal
    corners, medals = [], 0
    for at_s in sorted(gains):
        medals += gains[at_s]
        if gains[at_s] or at_s == 0:
            corners.append((at_s, 100 * medals / len(runs)))
    return corners

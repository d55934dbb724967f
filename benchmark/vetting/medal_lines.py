"""Checks of the human leaderboard and the lines drawn on it."""

from itertools import pairwise

from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import CannotCheck, Outcome, Verdict, figure

CROWDED_SPAN = 0.002  # from gold to bronze, as a share of the score
_REVERSED_SHARE = 0.75  # of the steps down a leaderboard; a shuffled one has about half


def direction_agrees(dossier: Dossier) -> Outcome:
    subject = dossier.subject
    lower, field = subject.grader.lower_is_better, subject.leaderboard
    better, worse = ("lower", "higher") if lower else ("higher", "lower")
    declared = f"For `{subject.grader.metric}` {better} is better"
    steps = [(after > before) == lower for before, after in pairwise(field) if before != after]
    backward = steps.count(False)
    lines = _lines(dossier)
    rows = [("First", float(field[0])), *lines, ("Last", float(field[-1]))] if field else lines

    def outcome(verdict: Verdict, summary: str) -> Outcome:
        return Outcome(verdict, summary, ("Place", "Score"), rows)

    if steps and backward >= _REVERSED_SHARE * len(steps):
        return outcome(
            Verdict.FAILED,
            f"{declared}, but the leaderboard puts {worse} scores first. Choose the metric that "
            "the humans were ranked by, or list the leaderboard best first.",
        )
    scores = [score for _, score in lines]
    if subject.thresholds.lower_is_better != lower or scores != sorted(scores, reverse=not lower):
        return outcome(
            Verdict.FAILED,
            f"{declared}, but the medal lines do not run that way. Compute them again.",
        )
    if not steps:
        raise CannotCheck("The leaderboard has no two different scores, so it has no direction.")
    if backward:
        return outcome(
            Verdict.WARNING,
            f"{declared}, but {backward:,} of the leaderboard's {len(steps):,} steps go the other "
            "way, so its order proves little. List it as it was ranked, best first.",
        )
    return outcome(
        Verdict.PASSED,
        f"{declared}, and the leaderboard runs from {figure(field[0])} to {figure(field[-1])}.",
    )


def lines_are_distinct(dossier: Dossier) -> Outcome:
    thresholds, lines = dossier.subject.thresholds, _lines(dossier)
    span = abs(thresholds.gold - thresholds.bronze)
    share = span and span / max(abs(thresholds.gold), abs(thresholds.bronze))
    apart = f"gold and bronze are {figure(span)} apart, {share:.2%} of the score"
    faults = [
        f"{upper.lower()} equals {lower.lower()} at {figure(score)}"
        for (upper, score), (lower, next_score) in pairwise(lines)
        if score == next_score
    ]
    if 0 < share < CROWDED_SPAN:
        faults.append(f"{apart} (under {CROWDED_SPAN:.1%})")
    gaps = [abs(score - next_score) for (_, score), (_, next_score) in pairwise(lines)]
    rows = [(*line, gap) for line, gap in zip(lines, [*gaps, None], strict=True)]
    columns = ("Line", "Score", "Gap to the next")
    if not faults:
        return Outcome(Verdict.PASSED, f"No two lines are equal, and {apart}.", columns, rows)
    summary = (
        f"The leaderboard is crowded: {'; '.join(faults)}. A medal's colour says little here; "
        "record that as a known issue."
    )
    return Outcome(Verdict.WARNING, summary, columns, rows)


def _lines(dossier: Dossier) -> list[tuple[str, float]]:
    thresholds = dossier.subject.thresholds
    names = ("Gold", "Silver", "Bronze", "Median")
    return [(name, float(getattr(thresholds, name.lower()))) for name in names]

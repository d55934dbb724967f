"""Checks of the human leaderboard and the lines drawn on it."""

from itertools import pairwise

from benchmark.vetting.context import CheckContext
from benchmark.vetting.types import CannotCheck, Outcome, Verdict, format_score

CROWDED_SPAN = 0.002  # from gold to bronze, as a share of the score
_REVERSED_SHARE = 0.75  # of the steps down a leaderboard; a shuffled one has about half


def check_direction(context: CheckContext) -> Outcome:
    subject = context.subject
    lower, field = subject.grader.lower_is_better, subject.leaderboard
    better, worse = ("lower", "higher") if lower else ("higher", "lower")
    declared = f"For `{subject.grader.metric}` {better} is better"
    steps = [(after > before) == lower for before, after in pairwise(field) if before != after]
    backward = steps.count(False)
    lines = _medal_lines(context)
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
        f"{declared}, and the leaderboard runs from {format_score(field[0])} to "
        f"{format_score(field[-1])}.",
    )


def check_crowding(context: CheckContext) -> Outcome:
    thresholds, lines = context.subject.thresholds, _medal_lines(context)
    span = abs(thresholds.gold - thresholds.bronze)
    share = span and span / max(abs(thresholds.gold), abs(thresholds.bronze))
    apart = f"gold and bronze are {format_score(span)} apart, {share:.2%} of the score"
    problems = [
        f"{upper.lower()} equals {lower.lower()} at {format_score(score)}"
        for (upper, score), (lower, next_score) in pairwise(lines)
        if score == next_score
    ]
    if 0 < share < CROWDED_SPAN:
        problems.append(f"{apart} (under {CROWDED_SPAN:.1%})")
    gaps = [abs(score - next_score) for (_, score), (_, next_score) in pairwise(lines)]
    rows = [(*line, gap) for line, gap in zip(lines, [*gaps, None], strict=True)]
    columns = ("Line", "Score", "Gap to the next")
    if not problems:
        return Outcome(Verdict.PASSED, f"No two lines are equal, and {apart}.", columns, rows)
    summary = (
        f"The leaderboard is crowded: {'; '.join(problems)}. A medal's colour says little here; "
        "record that as a known issue."
    )
    return Outcome(Verdict.WARNING, summary, columns, rows)


def _medal_lines(context: CheckContext) -> list[tuple[str, float]]:
    thresholds = context.subject.thresholds
    names = ("Gold", "Silver", "Bronze", "Median")
    return [(name, float(getattr(thresholds, name.lower()))) for name in names]

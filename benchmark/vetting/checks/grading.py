"""Checks that put the sample submission and the answers through the real grader."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmark.vetting.context import CheckContext
from benchmark.vetting.labels import sums_to_one
from benchmark.vetting.types import CannotCheck, Outcome, Verdict, format_score
from graders import evaluate
from graders.evaluation import perfect_score
from graders.registry import split_spec
from graders.report import plural

_TOLERANCE = 1e-4


def check_sample_is_valid(context: CheckContext) -> Outcome:
    rows = context.answers.keys.height
    result = context.sample_evaluation
    messages = [
        *(("Problem", problem) for problem in result.problems),
        *(("Notice", notice) for notice in result.notices),
    ]
    if result.score is None:
        verdict = Verdict.FAILED
        summary = (
            f"The grader refuses the sample submission. {result.problems[0]} Agents copy its "
            "form, so mend the sample or the grader."
        )
    else:
        verdict = Verdict.PASSED
        summary = (
            f"It covers the {plural(rows, 'test row')} and scores {format_score(result.score)}."
        )
    return Outcome(verdict, summary, ("Kind", "The grader says"), messages)


def check_sample_wins_no_medal(context: CheckContext) -> Outcome:
    score = context.sample_score
    if score is None:
        raise CannotCheck("The sample submission has no score.")
    thresholds = context.subject.thresholds
    scores = f"The sample submission scores {format_score(score)}"
    if medal := thresholds.medal(score):
        verdict = Verdict.FAILED
        summary = (
            f"{scores} and wins {medal}, so an agent needs only to copy it. Fill it with a "
            "constant, and check that the leaderboard belongs to this metric."
        )
    elif thresholds.is_above_median(score):
        verdict = Verdict.WARNING
        summary = f"{scores}: no medal, but copying it counts as above the humans' median."
    else:
        verdict = Verdict.PASSED
        summary = f"{scores}; bronze takes {format_score(thresholds.bronze)}."
    return Outcome(verdict, summary, *context.medal_table("Sample submission", score))


def check_answers_are_perfect(context: CheckContext) -> Outcome:
    subject = context.subject
    context.load_answers()
    with TemporaryDirectory() as scratch:
        submission = Path(scratch) / "answers.csv"
        _as_submission(context).write_csv(submission)
        result = evaluate(subject.grader, submission, subject.prepared / subject.answers)
    if result.score is None:
        summary = (
            f"The grader refuses the answers as a submission. {result.problems[0]} No agent can "
            "be right on such rows, so mend the answers or the grader."
        )
        return Outcome(Verdict.FAILED, summary, ("Problem",), zip(result.problems))
    sign = -1 if subject.grader.lower_is_better else 1
    ideal = perfect_score(subject.grader)
    best = max([subject.thresholds.gold, *subject.leaderboard], key=lambda score: sign * score)
    scores = f"Sent as a submission, the answers score {format_score(result.score)}"
    if sign * (best - result.score) > _TOLERANCE:
        verdict = Verdict.FAILED
        summary = (
            f"{scores}, yet a human team scored {format_score(best)}. The metric, its options "
            "or its scale differ from the leaderboard's."
        )
    elif ideal is None or abs(result.score - ideal) <= _TOLERANCE:
        verdict, summary = Verdict.PASSED, f"{scores}, and no human team did better."
    else:
        verdict = Verdict.WARNING
        summary = (
            f"{scores}, not {format_score(ideal)}, though no human team did better. Look for rows "
            "that no prediction can get right."
        )
    return Outcome(verdict, summary, *context.medal_table("Answers", result.score))


def _as_submission(context: CheckContext) -> pl.DataFrame:
    grader = context.grader
    pairs = list(zip(grader.predicted_kinds.items(), grader.answer_kinds.items(), strict=False))
    fields_differ = any(
        split_spec(predicted_kind)[1].get("fields") != split_spec(answer_kind)[1].get("fields")
        for (_, predicted_kind), (_, answer_kind) in pairs
    )
    if grader.answer_reader or fields_differ or len(pairs) < len(grader.targets):
        raise CannotCheck(
            "A submission has another form than the answers, so they cannot be sent as one. "
            "Grade a perfect file by hand."
        )
    truth = context.raw_answers
    if sums_to_one(grader):  # the answers may be counts of votes
        votes = context.answers.truth.select(truth.columns)
        truth = votes / votes.sum_horizontal()
    return context.answers.keys.hstack(truth.rename({old: new for (new, _), (old, _) in pairs}))

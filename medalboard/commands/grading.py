"""`score`, `grade`, `grade-sample` and `aggregate`: grading files without a site."""

import json
import sys
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import click

from benchmark import GradeResult
from benchmark import grade as grade_file
from medalboard.commands.options import (
    data_dir_option,
    file_option,
    flag,
    folder_option,
    json_option,
    whole_number,
)
from medalboard.commands.parsing import Command, Option
from medalboard.errors import Refused

MAX_SEEDS = 10_000
RATE_LABELS = {
    "made": "submission",
    "valid": "valid_submission",
    "bronze": "bronze_medal",
    "silver": "silver_medal",
    "gold": "gold_medal",
}


@click.command(cls=Command)
@click.argument("competition")
@click.argument("file", type=Path)
@file_option("--answers", required=True)
@click.option("--version", metavar="N", default=1, help="default: 1")
@json_option(help="print the result as JSON")
def score(competition: str, file: Path, answers: Path, version: int, as_json: bool) -> int:
    """Score one file against its answers, with no site."""
    from graders.process import short_lived_process

    with short_lived_process():
        result = grade_file(competition, file, answers, version)
    if as_json:
        fields = ("valid", "score", "medal", "above_median", "problems", "notices")
        print(json.dumps({name: getattr(result, name) for name in fields}))
    else:
        # Messages quote the file, whose letters the terminal's encoding may lack.
        encoding = sys.stdout.encoding or "utf-8"
        print(_describe_grade(result).encode(encoding, "backslashreplace").decode(encoding))
    return 0 if result.valid else 1


def _describe_grade(result: GradeResult) -> str:
    if result.valid:
        no_medal = f"no medal, {'above' if result.above_median else 'not above'} the median"
        lines = [f"Score {result.score:.5f}: {result.medal or no_medal}"]
    else:
        lines = ["Refused:", *(f"  {problem}" for problem in result.problems)]
    return "\n".join([*lines, *(f"Notice: {notice}" for notice in result.notices)])


@click.command(cls=Command)
@file_option("--submission", metavar="X.jsonl", required=True)
@folder_option("--output-dir", required=True)
@data_dir_option
def grade(submission: Path, output_dir: Path, data_dir: Path | None) -> None:
    """Grade a submission list into a grading report."""
    from tqdm import tqdm

    from benchmark.upstream.grading import find_answers, grade_run
    from benchmark.upstream.prepared import default_data_dir
    from benchmark.upstream.reports import report_json
    from benchmark.upstream.run_lists import read_submission_list
    from graders import GradingFault

    data_dir = data_dir or default_data_dir()
    listed = read_submission_list(submission)
    # What can go wrong is found now, not an hour into the grading.
    for each in listed:
        find_answers(each.competition_id, data_dir)
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"{output_dir} cannot be made: {error.strerror}.") from None

    results = []
    for each in tqdm(listed, desc="Grading", unit=" runs"):
        file = each.submission and _resolve_listed_path(each.submission, submission)
        try:
            result, remarks = grade_run(each.competition_id, file, data_dir)
            results.append(result)
        except GradingFault as fault:  # neither an invalid file, nor a reason to lose the rest
            remarks = [f"{file} could not be graded: {fault}"]
        for remark in remarks:
            tqdm.write(f"{each.competition_id}: {remark}", file=sys.stderr)

    report = report_json(results)
    path = _write_report(output_dir, json.dumps(report, indent=2) + "\n")
    print(
        json.dumps(
            {key: value for key, value in report.items() if key.startswith("total_")}, indent=2
        )
    )
    print(f"Wrote {path}", file=sys.stderr)
    if ungraded := len(listed) - len(results):
        raise Refused(f"The report lacks {ungraded} of {len(listed)} runs, which were not graded.")


def _resolve_listed_path(path: Path, submission_list: Path) -> Path:
    """A relative path starts from the working folder, as upstream has it, or else from the list."""
    from benchmark.upstream.grading import is_file

    beside = submission_list.parent / path
    return beside if is_file(beside) and not is_file(path) else path


def _write_report(folder: Path, text: str) -> Path:
    stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-GMT")
    for number in count(1):
        path = folder / f"{stamp}{f'_{number}' * (number > 1)}_grading_report.json"
        try:
            with path.open("x") as file:
                file.write(text)
        except FileExistsError:  # another report from the same second
            continue
        except OSError as error:
            raise Refused(f"{path} cannot be written: {error.strerror}.") from None
        return path
    raise AssertionError("count() has no end")


@click.command(cls=Command)
@click.argument("file", type=Path)
@click.argument("competition")
@data_dir_option
def grade_sample(file: Path, competition: str, data_dir: Path | None) -> int:
    """Grade one file, and print its report."""
    from benchmark.upstream.grading import grade_run
    from benchmark.upstream.prepared import default_data_dir

    data_dir = data_dir or default_data_dir()
    result, remarks = grade_run(competition, file, data_dir)
    print(json.dumps(result.to_json(), indent=4))
    for remark in remarks:
        print(remark, file=sys.stderr)
    return 1 if result.score is None else 0


@click.command(cls=Command)
@file_option(
    "--grading-reports",
    cls=Option,
    metavar="FILE...",
    multiple=True,
    takes_list=True,
    required=True,
)
@click.option(
    "--split",
    metavar="SPLIT",
    required=True,
    help="low, medium, high, all (or split75), dev, systemcard, or a file of competition ids",
)
@click.option(
    "--num-seeds", metavar="N", type=whole_number(1, MAX_SEEDS), help="use the first N seeds"
)
@flag("--pad-missing", help="count missing runs as failures")
def aggregate(
    grading_reports: tuple[Path, ...], split: str, num_seeds: int | None, pad_missing: bool
) -> None:
    """Turn grading reports into a board's rates."""
    from benchmark.rates import published_seeds, rates
    from benchmark.upstream.reports import group_by_competition, read_report
    from benchmark.upstream.splits import split_members

    members = split_members(split)
    reports = [read_report(path) for path in sorted(set(grading_reports), key=str)]
    for unknown in sorted({name for report in reports for name in report.unknown_competitions}):
        _warn(f"{unknown} is no competition of MLE-bench's, and is left out.")
    found = group_by_competition(result for report in reports for result in report.results)
    results = [found.get(member, []) for member in members]
    counts = [len(each) for each in results]
    if not any(counts):
        raise Refused(f"The reports have no result for any competition of {split}.")

    seeds = num_seeds or (max(counts) if pad_missing else published_seeds(counts))
    short = [member for member, count in zip(members, counts, strict=True) if count < seeds]
    if short:
        lack = (
            f"{len(short)} of {len(members)} competitions, such as {short[0]}, "
            f"have fewer than {seeds} results."
        )
        if num_seeds and not pad_missing:
            raise Refused(f"{lack} Add --pad-missing to count the missing ones as failures.")
        _warn(f"{lack} The missing ones count as failures.")
    for result in (result for each in results for result in each[:seeds] if result.discrepancy):
        _warn(f"{result.competition_id}: {result.discrepancy}")

    by_name = rates([[result.outcome for result in each] for each in results], seeds=seeds)
    metrics = {
        f"{RATE_LABELS.get(name, name)}_percentage": {
            "mean": round(rate.mean, 2),
            "standard_error": None if rate.sem is None else round(rate.sem, 2),
        }
        for name, rate in by_name.items()
    }
    facts = {"split": split, "competitions": len(members), "num_seeds": seeds}
    print(json.dumps({**facts, "padded": bool(short), "metrics": metrics}, indent=2))
    headline = by_name["any_medal"]
    error_bar = "" if headline.sem is None else f" ± {headline.sem:.2f}"
    print(f"Any medal: {headline.mean:.2f}{error_bar}%", file=sys.stderr)


def _warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)

import argparse
import json
import sys
from pathlib import Path

from medalboard.commands import Commands
from medalboard.errors import Refused

MAX_SEEDS = 10_000
LABELS = {
    "made": "submission",
    "valid": "valid_submission",
    "bronze": "bronze_medal",
    "silver": "silver_medal",
    "gold": "gold_medal",
}


def register(commands: Commands) -> None:
    parser = commands.add_parser("aggregate", help="turn grading reports into a board's rates")
    parser.add_argument("--grading-reports", metavar="FILE", type=Path, nargs="+", required=True)
    parser.add_argument(
        "--split",
        required=True,
        help="low, medium, high, all (or split75), dev, systemcard, or a file of competition ids",
    )
    parser.add_argument("--num-seeds", metavar="N", type=_seeds, help="use the first N seeds")
    parser.add_argument("--pad-missing", action="store_true", help="count missing runs as failures")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from benchmark.rates import published_seeds, rates
    from benchmark.upstream.reports import by_competition, read_report
    from benchmark.upstream.splits import split_members

    members = split_members(options.split)
    reports = [read_report(path) for path in sorted(set(options.grading_reports), key=str)]
    for unknown in sorted({name for report in reports for name in report.unknown_competitions}):
        _warn(f"{unknown} is no competition of MLE-bench's, and is left out.")
    found = by_competition(result for report in reports for result in report.results)
    results = [found.get(member, []) for member in members]
    counts = [len(each) for each in results]
    if not any(counts):
        raise Refused(f"The reports have no result for any competition of {options.split}.")

    seeds = options.num_seeds or (max(counts) if options.pad_missing else published_seeds(counts))
    short = [member for member, count in zip(members, counts, strict=True) if count < seeds]
    if short:
        lack = (
            f"{len(short)} of {len(members)} competitions, such as {short[0]}, "
            f"have fewer than {seeds} results."
        )
        if options.num_seeds and not options.pad_missing:
            raise Refused(f"{lack} Add --pad-missing to count the missing ones as failures.")
        _warn(f"{lack} The missing ones count as failures.")
    for result in (result for each in results for result in each[:seeds] if result.discrepancy):
        _warn(f"{result.competition_id}: {result.discrepancy}")

    by_name = rates([[result.outcome for result in each] for each in results], seeds=seeds)
    metrics = {
        f"{LABELS.get(name, name)}_percentage": {
            "mean": round(rate.mean, 2),
            "standard_error": None if rate.sem is None else round(rate.sem, 2),
        }
        for name, rate in by_name.items()
    }
    facts = {"split": options.split, "competitions": len(members), "num_seeds": seeds}
    print(json.dumps({**facts, "padded": bool(short), "metrics": metrics}, indent=2))
    headline = by_name["any_medal"]
    error_bar = "" if headline.sem is None else f" ± {headline.sem:.2f}"
    print(f"Any medal: {headline.mean:.2f}{error_bar}%", file=sys.stderr)
    return 0


def _warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _seeds(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= MAX_SEEDS):
        raise argparse.ArgumentTypeError(f"must be a number from 1 to {MAX_SEEDS}")
    return int(text)

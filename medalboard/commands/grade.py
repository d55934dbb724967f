import argparse
import json
import sys
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from medalboard.commands import Commands, add_data_dir
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser("grade", help="grade a submission list into a grading report")
    parser.add_argument("--submission", metavar="X.jsonl", type=Path, required=True)
    parser.add_argument("--output-dir", metavar="DIR", type=Path, required=True)
    add_data_dir(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from benchmark.upstream.grading import find_answers, grade_run
    from benchmark.upstream.prepared import default_data_dir
    from benchmark.upstream.reports import report_json
    from benchmark.upstream.run_lists import read_submission_list
    from graders import GradingFault

    data_dir = options.data_dir or default_data_dir()
    listed = read_submission_list(options.submission)
    # What can go wrong is found now, not an hour into the grading.
    for each in listed:
        find_answers(each.competition_id, data_dir)
    try:
        options.output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"{options.output_dir} cannot be made: {error.strerror}.") from None

    results = []
    for each in tqdm(listed, desc="Grading", unit=" runs"):
        file = each.submission and _beside_list(each.submission, options.submission)
        try:
            result, remarks = grade_run(each.competition_id, file, data_dir)
            results.append(result)
        except GradingFault as fault:  # neither an invalid file, nor a reason to lose the rest
            remarks = [f"{file} could not be graded: {fault}"]
        for remark in remarks:
            tqdm.write(f"{each.competition_id}: {remark}", file=sys.stderr)

    report = report_json(results)
    path = _write_new(options.output_dir, json.dumps(report, indent=2) + "\n")
    print(
        json.dumps(
            {key: value for key, value in report.items() if key.startswith("total_")}, indent=2
        )
    )
    print(f"Wrote {path}", file=sys.stderr)
    if ungraded := len(listed) - len(results):
        raise Refused(f"The report lacks {ungraded} of {len(listed)} runs, which were not graded.")
    return 0


def _beside_list(path: Path, submission_list: Path) -> Path:
    """A relative path starts from the working folder, as upstream has it, or else from the list."""
    from benchmark.upstream.grading import is_file

    beside = submission_list.parent / path
    return beside if is_file(beside) and not is_file(path) else path


def _write_new(folder: Path, text: str) -> Path:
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

import argparse
import sys
from pathlib import Path

from medalboard.commands import Commands, add_data_dir
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser("import", help="import a clone of MLE-bench and its prepared data")
    parser.add_argument(
        "checkout", metavar="CHECKOUT", type=Path, help="a clone of openai/mle-bench"
    )
    add_data_dir(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from benchmark.upstream.checkout import Checkout
    from benchmark.upstream.prepared import default_data_dir
    from medalboard.site import open_site

    checkout = Checkout(options.checkout)
    if options.data_dir and not options.data_dir.is_dir():
        raise Refused(f"{options.data_dir} is not a folder.")
    data_dir = options.data_dir or default_data_dir()
    open_site()

    from webapp.boards.standings import rebuild_standings
    from webapp.competitions.importing import import_checkout
    from webapp.entries.models import Entry
    from webapp.submissions.reports import import_experiments

    with tqdm(desc="Checking md5s", unit="B", unit_scale=True, delay=1) as bar:
        report = import_checkout(checkout, data_dir=data_dir, on_read=bar.update)
    # Their percentiles can now be exact.
    rebuild_standings(Entry.objects.filter(runs__version__competition__in=report.new_fields))
    published = import_experiments(checkout.root / "runs")

    print(f"Human leaderboards: {report.leaderboards}. Descriptions: {report.descriptions}.")
    print(f"Experiments: {len(published.changed)} imported, {len(published.unchanged)} unchanged.")
    print(f"Competitions whose data was checked and installed: {len(report.installed)}.")
    for competition_id in report.installed:
        print(f"  {competition_id}")
    if not (report.installed or report.refused):
        print(f"No COMPETITION/prepared folder of MLE-bench's is in {data_dir}. See --data-dir.")
    for warning in report.warnings + published.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for refusal in report.refused:
        print(f"Not installed: {refusal}", file=sys.stderr)
    return 1 if report.refused else 0

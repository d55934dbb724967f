"""`prepare`, `import` and `familiarity`: competitions' data, and measurements of them."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graders.units import describe_bytes
from medalboard.commands.options import (
    data_dir_option,
    file_option,
    flag,
    folder_option,
    whole_number,
)
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.site import open_site

if TYPE_CHECKING:
    from benchmark.catalog import CatalogCompetition
    from benchmark.contamination.familiarity import FamiliarityScore
    from benchmark.preparing import Manifest, Recipe
    from graders.progress import Progress

SEED_VARIABLE = "MEDALBOARD_SECRET_SEED"


@click.command(cls=Command)
@click.argument("competition")
@folder_option("--raw", required=True, help="Kaggle's files; it is only read")
@data_dir_option
@file_option("--recipe", "recipe_file", help="YAML (default: the bundled recipe)")
@file_option(
    "--secret-seed-file",
    help=f"holds the number for a recipe with `seed: secret` (default: ${SEED_VARIABLE})",
)
@flag("--skip-verification", help="do not check the data against MLE-bench's checksums")
@click.option(
    "--test-size",
    metavar="N",
    type=whole_number(1, 10**9),
    help="replaces a recipe's fixed count, to try it on a sample; needs --skip-verification",
)
def prepare(
    competition: str,
    raw: Path,
    data_dir: Path | None,
    recipe_file: Path | None,
    secret_seed_file: Path | None,
    skip_verification: bool,
    test_size: int | None,
) -> None:
    """Split raw data into public and private parts."""
    from benchmark import catalog, preparing
    from benchmark.upstream.prepared import default_data_dir

    if test_size and not skip_verification:
        raise click.UsageError("--test-size changes the split, so it needs --skip-verification.")
    data_dir = data_dir or default_data_dir()
    listed = catalog.competitions().get(competition)
    try:
        if listed and not (recipe_file or preparing.bundled_recipe(competition)):
            if secret_seed_file:
                raise Refused("--secret-seed-file needs a recipe whose `split.seed` is `secret`.")
            _prepare_by_function(listed, raw, data_dir, not skip_verification, test_size)
        elif test_size:
            raise Refused(f"{competition} holds out no fixed count for a test size to replace.")
        else:
            _prepare_by_yaml(competition, raw, data_dir, recipe_file, secret_seed_file)
    except preparing.PreparationError as error:
        raise Refused(str(error)) from None


def _prepare_by_function(
    listed: "CatalogCompetition", raw: Path, data_dir: Path, verify: bool, test_size: int | None
) -> None:
    from benchmark.upstream.prepared import file_md5, prepared_dir

    if not all(map(find_spec, ("pandas", "PIL", "py7zr"))):
        raise Refused(
            f"Preparing {listed.id} needs the extra `data`. In Medalboard's checkout, run "
            '`pip install ".[data]"`.'
        )
    from benchmark.preparing.mlebench import pipeline

    def protect(made: Path) -> None:
        _protect_catalog_data(listed, file_md5(made / listed.answers), destination)

    destination = prepared_dir(data_dir, listed.id)
    with _progress_bar() as on_progress:
        files, size = pipeline.prepare(
            listed.id,
            raw,
            destination,
            verify=verify,
            test_size=test_size,
            on_progress=on_progress,
            before_publishing=protect,
        )
    print(f"Prepared {destination}\n{files:,} files, {describe_bytes(size)}.")
    _print_next_step(listed, file_md5(destination / listed.answers), data_dir)


def _prepare_by_yaml(
    competition: str, raw: Path, data_dir: Path, recipe_file: Path | None, seed_file: Path | None
) -> None:
    from benchmark import catalog, preparing
    from benchmark.upstream.prepared import prepared_dir

    def protect(made: "Manifest") -> None:
        if listed:
            _protect_catalog_data(listed, made.md5s.get(listed.answers), destination)

    destination, listed = (
        prepared_dir(data_dir, competition),
        catalog.competitions().get(competition),
    )
    recipe = preparing.parse_recipe(_recipe_text(competition, recipe_file))
    seed = _secret_seed(recipe, seed_file)
    with _progress_bar() as on_progress:
        manifest = preparing.prepare(
            recipe,
            raw,
            destination,
            secret_seed=seed,
            on_progress=on_progress,
            before_publishing=protect,
        )
    print(f"Prepared {destination}")
    print(
        f"{manifest.train_rows:,} training and {manifest.test_rows:,} test rows; "
        f"{manifest.file_count:,} files, {describe_bytes(manifest.total_bytes)}."
    )
    print(f"Digest: {manifest.digest}")
    for notice in manifest.notices:
        print(f"Warning: {notice}", file=sys.stderr)
    if listed:
        _print_next_step(listed, manifest.md5s.get(listed.answers), data_dir)


def _print_next_step(listed: "CatalogCompetition", answers_md5: str | None, data_dir: Path) -> None:
    if answers_md5 == listed.answers_md5:
        print("The answers match the catalog's md5. To install the data:")
        print(f"  medalboard import path/to/mle-bench --data-dir {data_dir}")
    else:
        print(
            "Warning: The answers do not match the catalog's md5, so `medalboard import` will "
            "refuse them. The raw data or the recipe differs from upstream's.",
            file=sys.stderr,
        )


def _recipe_text(name: str, file: Path | None) -> str:
    from benchmark import catalog
    from benchmark.preparing import bundled_recipe
    from benchmark.upstream.text_files import require_text
    from graders.report import did_you_mean

    if file:
        if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
            raise Refused(f"{name!r} cannot name a folder. Use letters, digits and hyphens.")
        return require_text(file)
    if text := bundled_recipe(name):
        return text
    raise Refused(
        f"{name!r} is not in the catalog.{did_you_mean(name, catalog.competitions())} "
        "For a competition of your own, give --recipe."
    )


def _secret_seed(recipe: "Recipe", file: Path | None) -> int | None:
    from benchmark.upstream.text_files import require_text

    if not recipe.has_secret_seed:
        if file:
            raise Refused("--secret-seed-file needs a recipe whose `split.seed` is `secret`.")
        return None
    text = (require_text(file) if file else os.environ.get(SEED_VARIABLE, "")).strip()
    if not re.fullmatch("[0-9]{1,39}", text):
        raise Refused(
            f"The recipe's seed is secret. Put a whole number in {SEED_VARIABLE}, or in a file for "
            "--secret-seed-file. This makes one:\n"
            "  python3 -c 'import secrets; print(secrets.randbits(128))'"
        )
    return int(text)


def _protect_catalog_data(
    listed: "CatalogCompetition", new_md5: str | None, destination: Path
) -> None:
    """Refuse to replace answers that match the catalog, since a site may be grading with them."""
    from benchmark.upstream.prepared import file_md5

    if new_md5 == listed.answers_md5:
        return
    answers = destination / listed.answers
    if answers.is_file() and file_md5(answers) == listed.answers_md5:
        raise Refused(
            f"The new answers do not match the catalog's md5, and those in {destination} do, so "
            "they were kept. Check the raw data, or choose another --data-dir."
        )


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc="Preparing", total=1, bar_format=layout, leave=False, disable=None) as bar:
        current = ""

        def show(stage: str, done: int, total: int) -> None:
            nonlocal current
            if stage != current or done < bar.n:
                current = stage
                bar.set_description_str(stage, refresh=False)
                bar.reset(total or 1)
            bar.update(done - bar.n)

        yield show


@click.command("import", cls=Command)
@click.argument("clone", metavar="CHECKOUT", type=Path, help="a clone of openai/mle-bench")
@data_dir_option
def import_(clone: Path, data_dir: Path | None) -> int:
    """Import a clone of MLE-bench and its prepared data."""
    from tqdm import tqdm

    from benchmark.upstream.checkout import Checkout
    from benchmark.upstream.prepared import default_data_dir

    checkout = Checkout(clone)
    if data_dir and not data_dir.is_dir():
        raise Refused(f"{data_dir} is not a folder.")
    data_dir = data_dir or default_data_dir()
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


@click.command(cls=Command)
@click.argument("model", help="a causal model's folder, or its name on Hugging Face")
@folder_option(
    "--documents", "folder", help="holds further documents, as COMPETITION/*.md or *.txt"
)
@click.option("--suite", metavar="ID", help="measure only this suite's competitions")
@click.option(
    "--name", metavar="NAME", help="shown on the site (default: MODEL, or its folder's name)"
)
@click.option(
    "--device",
    metavar="DEVICE",
    help="such as cpu or cuda:1 (default: a GPU, unless agents use them)",
)
@click.option(
    "--dtype",
    type=click.Choice(["float32", "bfloat16", "float16"]),
    help="default: float32 on a CPU, and as the model was saved on a GPU",
)
def familiarity(model: str, name: str | None, **options: Any) -> None:
    """Measure how well a language model knows each competition."""
    from benchmark.contamination.language_model import CannotMeasure

    open_site()
    source, default_name = _identify_model(model)
    try:
        _measure_all(source, default_name if name is None else name.strip(), **options)
    except CannotMeasure as refusal:
        raise Refused(str(refusal)) from refusal


def _measure_all(
    source: str,
    name: str,
    *,
    folder: Path | None,
    suite: str | None,
    device: str | None,
    dtype: str | None,
) -> None:
    from tqdm import tqdm

    from benchmark.contamination.familiarity import measure
    from benchmark.contamination.language_model import load_model
    from webapp.contamination import services

    services.require_usable_name(name=name, source=source)
    corpus = services.gather_documents(suite_id=suite, folder=folder)
    for warning in corpus.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    model = load_model(source, device=device or services.default_device(), dtype=dtype)

    measures: dict[str, FamiliarityScore] = {}
    with tqdm(corpus.documents.items(), desc=f"On {model.device}", unit=" competitions") as bar:
        for competition_id, documents in bar:
            if found := measure(model, documents):
                # One at a time, so that an interruption keeps what was measured.
                services.save_familiarity(
                    name=name, source=source, competition_id=competition_id, measure=found
                )
                measures[competition_id] = found
            else:
                bar.write(f"Warning: {competition_id} has no token to judge.", file=sys.stderr)

    _print_familiarity(measures)
    print(f"\nStored as {name}. Each entry's Contamination page plots its scores against these.")
    if corpus.undescribed:
        print(f"Competitions without a description, and so not measured: {corpus.undescribed}.")


def _identify_model(model: str) -> tuple[str, str]:
    """Return the model's source, and a name for it that reveals no path on the server."""
    if os.path.isdir(model):  # noqa: PTH112 - Path's raises on an overlong name
        folder = Path(model).resolve()
        return str(folder), folder.name
    return model, model


def _print_familiarity(measures: dict[str, "FamiliarityScore"]) -> None:
    width = max(map(len, ["Competition", *measures]))
    print(f"{'Competition':<{width}}  Familiarity  Documents  Tokens")
    for competition_id, each in sorted(measures.items(), key=lambda item: -item[1].familiarity):
        figures = f"{each.familiarity:>11.4f}  {each.documents:>9}  {each.tokens:>6}"
        print(f"{competition_id:<{width}}  {figures}")

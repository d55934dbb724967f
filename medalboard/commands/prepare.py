import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from medalboard.commands import Commands, add_data_dir
from medalboard.errors import Refused

if TYPE_CHECKING:
    from benchmark.catalog import CatalogCompetition
    from benchmark.preparing import Manifest, Progress, Recipe

SEED_VARIABLE = "MEDALBOARD_SECRET_SEED"


def register(commands: Commands) -> None:
    parser = commands.add_parser("prepare", help="split raw data into public and private parts")
    parser.add_argument("competition", metavar="COMPETITION")
    parser.add_argument(
        "--raw", metavar="DIR", type=Path, required=True, help="Kaggle's files; it is only read"
    )
    add_data_dir(parser)
    parser.add_argument(
        "--recipe", metavar="FILE", type=Path, help="YAML (default: the bundled recipe)"
    )
    parser.add_argument(
        "--secret-seed-file",
        metavar="FILE",
        type=Path,
        help=f"holds the number for a recipe with `seed: secret` (default: ${SEED_VARIABLE})",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from benchmark import catalog, preparing
    from benchmark.upstream.prepared import default_data_dir, prepared_dir
    from graders.units import describe_bytes

    data_dir = options.data_dir or default_data_dir()
    destination = prepared_dir(data_dir, options.competition)
    listed = catalog.competitions().get(options.competition)
    try:
        recipe = preparing.parse_recipe(_recipe_text(options, data_dir))
        seed = _secret_seed(recipe, options.secret_seed_file)
        with _progress_bar() as on_progress:
            manifest = preparing.prepare(
                recipe,
                options.raw,
                destination,
                secret_seed=seed,
                on_progress=on_progress,
                before_publishing=lambda made: _protect_catalog_data(listed, made, destination),
            )
    except preparing.PreparationError as error:
        raise Refused(str(error)) from None

    print(f"Prepared {destination}")
    print(
        f"{manifest.train_rows:,} training and {manifest.test_rows:,} test rows; "
        f"{manifest.file_count:,} files, {describe_bytes(manifest.total_bytes)}."
    )
    print(f"Digest: {manifest.digest}")
    for notice in manifest.notices:
        print(f"Warning: {notice}", file=sys.stderr)
    if listed and _matches(listed, manifest):
        print("The answers match the catalog's md5. To install the data:")
        print(f"  medalboard import path/to/mle-bench --data-dir {data_dir}")
    elif listed:
        print(
            "Warning: The answers do not match the catalog's md5, so `medalboard import` will "
            "refuse them. The raw data or the recipe differs from upstream's.",
            file=sys.stderr,
        )
    return 0


def _recipe_text(options: argparse.Namespace, data_dir: Path) -> str:
    from benchmark import catalog
    from benchmark.preparing import bundled_recipe
    from benchmark.preparing.errors import suggestion
    from benchmark.upstream.text_files import require_text

    name = options.competition
    if options.recipe:
        if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
            raise Refused(f"{name!r} cannot name a folder. Use letters, digits and hyphens.")
        return require_text(options.recipe)
    if text := bundled_recipe(name):
        return text
    if name not in catalog.competitions():
        raise Refused(
            f"{name!r} is not in the catalog.{suggestion(name, catalog.competitions())} "
            "For a competition of your own, give --recipe."
        )
    raise Refused(
        f"There is no recipe for {name} yet. Prepare it with upstream's tool, from a clone of "
        "openai/mle-bench, and import the result:\n"
        f"  mlebench prepare -c {name} --data-dir {data_dir}\n"
        f"  medalboard import path/to/mle-bench --data-dir {data_dir}"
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


def _matches(listed: "CatalogCompetition", manifest: "Manifest") -> bool:
    return manifest.md5s.get(listed.answers) == listed.answers_md5


def _protect_catalog_data(
    listed: "CatalogCompetition | None", manifest: "Manifest", destination: Path
) -> None:
    """A site may be grading against what is there."""
    from benchmark.upstream.prepared import md5_of

    if listed is None or _matches(listed, manifest):
        return
    answers = destination / listed.answers
    if answers.is_file() and md5_of(answers) == listed.answers_md5:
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

"""`prepare`: MLE-bench's competitions from Kaggle, or a competition of your own from a recipe."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from medalboard.commands.options import (
    data_dir_option,
    flag,
    folder_option,
    section,
    whole_number,
)
from medalboard.commands.parsing import Command
from medalboard.errors import Refused
from medalboard.site import has_site, open_site
from medalboard.terminal import ProgressBars, print_stderr

if TYPE_CHECKING:
    from benchmark.preparing import Manifest, Recipe
    from benchmark.preparing.mlebench.batch import Batch, Item
    from benchmark.preparing.mlebench.preparation import Preparation

SEED_VARIABLE = "MEDALBOARD_SECRET_SEED"
NEEDLESS_SEED = "--secret-seed-file needs a recipe whose `split.seed` is `secret`."

choosing = section("Choosing competitions", "These add to the competitions and suites in NAME.")
own_recipe = section("For a competition of your own")


@click.command(cls=Command)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@choosing("-c", "--competition-id", "ids", metavar="ID", multiple=True, help="one competition")
@choosing("--lite", is_flag=True, help="the 22 of MLE-bench Lite")
@choosing("-a", "--all", "everything", is_flag=True, help="all 82, the development set included")
@choosing("-l", "--list", "list_file", metavar="FILE", type=Path, help="one id on each line")
@flag("--corrected", help="make the corrected version of those that have one")
@data_dir_option
@folder_option("--raw", help="one competition's files, in place of a download; it is only read")
@flag("--keep-raw", help="keep each download, as COMPETITION/raw/")
@click.option(
    "--upstream",
    metavar="DIR|URL",
    envvar="MEDALBOARD_UPSTREAM",
    help="a clone or mirror of MLE-bench, for descriptions and leaderboards (default: GitHub)",
)
@click.option(
    "-j", "--jobs", metavar="N", type=whole_number(1, 32), help="how many at once (default: 2 to 4)"
)
@flag("--skip-verification", help="do not check MLE-bench's checksums, and install nothing")
@click.option(
    "--test-size",
    metavar="N",
    type=whole_number(1, 10**9),
    help="replaces a recipe's fixed count, to try it on a sample; needs --skip-verification",
)
@own_recipe("--recipe", "recipe_file", metavar="FILE", type=Path, help="YAML; needs --raw")
@own_recipe(
    "--secret-seed-file",
    metavar="FILE",
    type=Path,
    help=f"holds the number for a recipe with `seed: secret` (default: ${SEED_VARIABLE})",
)
def prepare(
    names: tuple[str, ...],
    ids: tuple[str, ...],
    lite: bool,
    everything: bool,
    list_file: Path | None,
    corrected: bool,
    data_dir: Path | None,
    raw: Path | None,
    keep_raw: bool,
    upstream: str | None,
    jobs: int | None,
    skip_verification: bool,
    test_size: int | None,
    recipe_file: Path | None,
    secret_seed_file: Path | None,
) -> int:
    """Download, split, verify and install competitions' data.

    NAME is a competition or a suite, such as mlebench-lite. Run it again to continue.
    """
    from benchmark import catalog
    from benchmark.preparing import PreparationError
    from benchmark.preparing.mlebench.preparation import Preparation
    from benchmark.upstream.prepared import default_data_dir
    from benchmark.upstream.splits import competitions_to_prepare, listed_ids

    data_dir = data_dir or default_data_dir()
    names = (*names, *ids, *["mlebench-lite"] * lite)
    names += tuple(catalog.competitions()) if everything else ()
    names += tuple(listed_ids(list_file)) if list_file else ()
    if not names:
        raise click.UsageError("Name a competition or a suite, or give --lite, --all or --list.")
    if test_size and not skip_verification:
        raise click.UsageError("--test-size changes the split, so it needs --skip-verification.")
    try:
        if recipe_file:
            if not raw or len(names) > 1 or corrected or test_size:
                raise click.UsageError(
                    "--recipe needs one name and --raw, and takes no --corrected or --test-size."
                )
            _prepare_own(names[0], raw, data_dir, recipe_file, secret_seed_file)
            return 0
        chosen = competitions_to_prepare(names, corrected=corrected)
        if secret_seed_file:
            raise Refused(NEEDLESS_SEED)
        if len(chosen) > 1 and (raw or test_size):
            raise click.UsageError(
                "--raw and --test-size are for one competition. For several, put each one's "
                "files in COMPETITION/raw/ under --data-dir."
            )
        preparations = [
            Preparation(
                id_, data_dir, is_corrected, raw, keep_raw, not skip_verification, test_size
            )
            for id_, is_corrected in chosen
        ]
        return _prepare_mlebench(preparations, upstream, jobs)
    except PreparationError as error:
        raise Refused(str(error)) from None


def _prepare_mlebench(
    preparations: list["Preparation"], upstream_location: str | None, jobs: int | None
) -> int:
    from benchmark.preparing.mlebench.batch import Batch, State, default_jobs
    from benchmark.upstream.fetching import Upstream

    def show(stage: str) -> None:
        working = {item.id: item.progress for item in batch.having(State.WORKING)}
        bars.show({"": (stage, 0, 0)} if stage else working)

    def report(item: "Item") -> None:
        if item.state == State.PREPARED:
            bars.write(f"Prepared {item.preparation.destination}\n{item.message}")
        elif item.state == State.FAILED and len(batch.items) > 1:
            print_stderr(f"{item.id} failed. The summary will say why.")
        for notice in item.notices:
            print_stderr(f"Warning: {item.id}: {notice}")

    first, upstream = preparations[0], Upstream(upstream_location)
    batch = Batch(preparations, jobs=jobs or default_jobs(), on_tick=show)
    install = _installer(batch) if first.verify and has_site() else None
    with closing(ProgressBars()) as bars:
        batch.survey()
        if not first.raw:
            bars.write(batch.describe())
        if unaccepted := [item.rules_url for item in batch.queue if item.needs_rules]:
            bars.write(
                "Accept the rules of these on Kaggle (on the Data tab, if the page has no "
                "button). They are tried last:\n  " + "\n  ".join(unaccepted)
            )
        batch.require_disk()
        # Given its raw files, the command needs no network.
        problems = batch.fetch_texts(upstream) if upstream_location or not first.raw else []
        batch.run(install or (lambda _: None), report)
    _print_summary(batch, problems, is_installed=install is not None)
    return 1 if problems or batch.having(State.FAILED) else 0


def _installer(batch: "Batch") -> Callable[["Item"], None]:
    open_site()

    from webapp.vetting.preparations import install

    return partial(install, texts_dir=batch.texts_dir)


def _print_summary(batch: "Batch", problems: list[str], *, is_installed: bool) -> None:
    from benchmark.preparing.mlebench.batch import State

    by_cause: dict[str, list[str]] = {}
    for item in batch.having(State.FAILED):
        by_cause.setdefault(item.message, []).append(item.id)
    for cause, ids in by_cause.items():
        print_stderr(f"Failed: {', '.join(ids)}\n  {cause}")
    for warning in batch.warnings:
        print_stderr(f"Warning: {warning}")
    for problem in problems:
        print_stderr(f"Not fetched: {problem}")
    if problems:
        print_stderr("Try again, or name a whole clone of MLE-bench with --upstream.")

    prepared, skipped, failed = (
        len(batch.having(state)) for state in (State.PREPARED, State.SKIPPED, State.FAILED)
    )
    if len(batch.items) > 1:
        print(f"Prepared: {prepared}. Already prepared: {skipped}. Failed: {failed}.")
    if not prepared + skipped:
        return
    if not batch.items[0].preparation.verify:
        print("The data was not verified, so no site will install it.")
    elif is_installed:
        print(f"Verified, and open on the site: {prepared + skipped}.")
    else:
        print(
            "The data is verified. There is no site here yet: after `medalboard serve`, run this "
            "again to install it."
        )


def _prepare_own(
    name: str, raw: Path, data_dir: Path, recipe_file: Path, seed_file: Path | None
) -> None:
    from benchmark import catalog, preparing
    from benchmark.preparing.mlebench.checksums import checksums
    from benchmark.preparing.mlebench.preparation import Preparation
    from benchmark.upstream.prepared import file_md5, prepared_dir
    from benchmark.upstream.text_files import require_text

    def protect(made: "Manifest") -> None:
        """Keep MLE-bench's own data, since a site may be serving it."""
        if not listed or checksums()[name].tables.items() <= made.md5s.items():
            return
        answers = destination / listed.answers
        if answers.is_file() and file_md5(answers) == listed.answers_md5:
            are_same = made.md5s.get(listed.answers) == listed.answers_md5
            if not are_same or Preparation(name, data_dir).is_verified():
                raise Refused(
                    f"The new tables are not MLE-bench's, and those in {destination} are, so "
                    "they were kept. Check the raw data, or choose another --data-dir."
                )

    if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        raise Refused(f"{name!r} cannot name a folder. Use letters, digits and hyphens.")
    destination, listed = prepared_dir(data_dir, name), catalog.competitions().get(name)
    recipe = preparing.parse_recipe(require_text(recipe_file))
    seed = _secret_seed(recipe, seed_file)
    with closing(ProgressBars()) as bars:
        manifest = preparing.prepare(
            recipe,
            raw,
            destination,
            secret_seed=seed,
            on_progress=lambda *progress: bars.show({"": progress}),
            before_publishing=protect,
        )
    print(f"Prepared {destination}\n{manifest.summary}")
    for notice in manifest.notices:
        print_stderr(f"Warning: {notice}")
    if listed and checksums()[name].tables.items() <= manifest.md5s.items():
        print(f"Every table has MLE-bench's md5. To install it, run `medalboard prepare {name}`.")
    elif listed:
        print_stderr("Warning: The tables are not MLE-bench's, so no site will install them.")
    else:
        answers = destination / manifest.answers
        print(f"To score a file: medalboard score {name} FILE --answers {answers} --metric NAME")


def _secret_seed(recipe: "Recipe", file: Path | None) -> int | None:
    from benchmark.upstream.text_files import require_text

    if not recipe.has_secret_seed:
        if file:
            raise Refused(NEEDLESS_SEED)
        return None
    text = (require_text(file) if file else os.environ.get(SEED_VARIABLE, "")).strip()
    if not re.fullmatch("[0-9]{1,39}", text):
        raise Refused(
            f"The recipe's seed is secret. Put a whole number in {SEED_VARIABLE}, or in a file for "
            "--secret-seed-file. This makes one:\n"
            "  python3 -c 'import secrets; print(secrets.randbits(128))'"
        )
    return int(text)

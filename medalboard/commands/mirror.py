"""`mirror`: filling this host's cache of weights and packages before runs need them."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graders.units import describe_bytes
from medalboard.commands.options import file_option
from medalboard.commands.parsing import AgentCommand, Command, Group
from medalboard.env_files import load_worker_env
from medalboard.errors import Refused
from medalboard.site import open_site, read_settings, start_django
from medalboard.terminal import print_lines, print_stderr

if TYPE_CHECKING:
    from benchmark.sandbox.gateway.mirror.cache import Cache

env_file_option = file_option("--env-file", help="of a GPU host, as `worker` takes it")


def _open_cache(env_file: Path | None) -> tuple[Path, "Cache"]:
    from django.conf import settings

    from benchmark.sandbox.gateway.mirror.cache import Cache

    if env_file:
        load_worker_env(env_file)
    read_settings()
    return settings.MIRROR_DIR, Cache(settings.MIRROR_DIR, settings.MIRROR_CACHE_BYTES)


@click.command(cls=AgentCommand)
@click.option("--model", metavar="NAME", multiple=True, help="or NAME@COMMIT")
@click.option("--exclude", metavar="GLOB", multiple=True, help="models' files, such as '*.h5'")
@click.option("--package", metavar="NAME", multiple=True, help="or NAME==1.2, with all it needs")
@click.option("--torch", metavar="URL", multiple=True, help="a checkpoint, for TORCH_HOME")
@env_file_option
def add(
    model: tuple[str, ...],
    exclude: tuple[str, ...],
    package: tuple[str, ...],
    torch: tuple[str, ...],
    env_file: Path | None,
    arguments: list[str],
) -> None:
    """Fetch models and packages, and keep them.

    What follows `--` goes to `pip download`, such as `-r FILE --python-version 3.12`.
    """
    if not (model or package or torch or arguments):
        raise click.UsageError("Give --model, --package or --torch.", click.get_current_context())
    root, cache = _open_cache(env_file)
    start_django() if env_file else open_site()

    from django.db import DatabaseError

    from benchmark.sandbox.gateway.http import Refusal
    from benchmark.sandbox.gateway.mirror.filling import Filler
    from webapp.mirror.models import MirrorRules
    from webapp.mirror.services import open_sources

    try:
        filler = Filler(root, cache, open_sources(), MirrorRules.load().as_of(time.time()))
        for each in model:
            name, _, revision = each.partition("@")
            for path in filler.add_model(name, revision or "main", exclude):
                print_stderr(f"{name}: {path}")
        for url in torch:
            print_stderr(str(filler.add_checkpoint(url)))
    except DatabaseError as error:
        raise Refused(f"The mirror's rules cannot be read: {error}") from None
    except Refusal as refusal:
        raise Refused(str(refusal)) from None
    if (package or arguments) and not filler.add_packages([*package, *arguments]):
        raise Refused("pip could not fetch all of the packages.")
    print_lines(f"Added to {root}")


@click.command("list", cls=Command)
@env_file_option
def list_kept(env_file: Path | None) -> None:
    """List what was added."""
    from tabulate import tabulate

    rows = [
        (name, describe_bytes(sum(path.stat().st_size for path in paths)))
        for name, paths in sorted(_kept(*_open_cache(env_file)).items())
    ]
    print_lines(*(tabulate(rows, ["Name", "Size"]) if rows else "Nothing was added.").splitlines())


@click.command(cls=Command)
@click.argument("name", help="as `list` shows it")
@env_file_option
def remove(name: str, env_file: Path | None) -> None:
    """Delete something that was added."""
    root, cache = _open_cache(env_file)
    if not (paths := _kept(root, cache).get(name)):
        raise Refused(f"{name} was not added. `medalboard mirror list` shows what was.")
    for path in paths:
        cache.remove(path, name)


def _kept(root: Path, cache: "Cache") -> dict[str, list[Path]]:
    from benchmark.sandbox.torch_home import CHECKPOINTS, FOLDER

    return cache.kept() | {path.name: [path] for path in (root / FOLDER / CHECKPOINTS).glob("*")}


mirror = Group(
    "mirror",
    {"Commands": [add, list_kept, remove]},
    help="Fill this host's cache of weights and packages.",
)

import argparse
import os
import sys
from pathlib import Path

from benchmark.contamination.errors import CannotMeasure
from benchmark.contamination.familiarity import Measure, measure
from benchmark.contamination.loading import load_model
from medalboard.commands import Commands
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "familiarity", help="measure how well a language model knows each competition"
    )
    parser.add_argument(
        "model", metavar="MODEL", help="a causal model's folder, or its name on Hugging Face"
    )
    parser.add_argument(
        "--documents",
        metavar="DIR",
        type=Path,
        help="holds further documents, as COMPETITION/*.md or *.txt",
    )
    parser.add_argument("--suite", metavar="ID", help="measure only this suite's competitions")
    parser.add_argument("--name", help="shown on the site (default: MODEL, or its folder's name)")
    parser.add_argument(
        "--device", help="such as cpu or cuda:1 (default: a GPU, unless agents use them)"
    )
    parser.add_argument(
        "--dtype",
        choices=["float32", "bfloat16", "float16"],
        help="default: float32 on a CPU, and as the model was saved on a GPU",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    try:
        _measure_all(options)
    except CannotMeasure as refusal:
        raise Refused(str(refusal)) from refusal
    return 0


def _measure_all(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from medalboard.site import open_site

    open_site()

    from webapp.contamination import services

    source, name = _identify(options.model)
    name = name if options.name is None else options.name.strip()
    services.require_usable_name(name=name, source=source)
    corpus = services.gather_documents(suite_id=options.suite, folder=options.documents)
    for warning in corpus.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    model = load_model(
        source, device=options.device or services.default_device(), dtype=options.dtype
    )

    measures: dict[str, Measure] = {}
    with tqdm(corpus.documents.items(), desc=f"On {model.device}", unit=" competitions") as bar:
        for competition_id, documents in bar:
            if found := measure(model, documents):
                # One at a time, so that an interruption keeps what was measured.
                services.store(
                    name=name, source=source, competition_id=competition_id, measure=found
                )
                measures[competition_id] = found
            else:
                bar.write(f"Warning: {competition_id} has no token to judge.", file=sys.stderr)

    _print_table(measures)
    print(f"\nStored as {name}. Each entry's Contamination page plots its scores against these.")
    if corpus.undescribed:
        print(f"Competitions without a description, and so not measured: {corpus.undescribed}.")


def _identify(model: str) -> tuple[str, str]:
    """Where the model is, and a name for it that gives away no path of the server's."""
    if os.path.isdir(model):  # noqa: PTH112 - Path's raises on an overlong name
        folder = Path(model).resolve()
        return str(folder), folder.name
    return model, model


def _print_table(measures: dict[str, Measure]) -> None:
    width = max(map(len, ["Competition", *measures]))
    print(f"{'Competition':<{width}}  Familiarity  Documents  Tokens")
    for competition_id, each in sorted(measures.items(), key=lambda item: -item[1].familiarity):
        figures = f"{each.familiarity:>11.4f}  {each.documents:>9}  {each.tokens:>6}"
        print(f"{competition_id:<{width}}  {figures}")

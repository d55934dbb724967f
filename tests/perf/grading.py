"""Time the whole `medalboard score` process against its targets. Exits with 1 if one is missed."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from tests.perf.processes import Measurement, fastest

DENOISING = "denoising-dirty-documents"
UW_MADISON = "uw-madison-gi-tract-image-segmentation"
LYFT = "3d-object-detection-for-autonomous-vehicles"
HUBMAP = "hubmap-kidney-segmentation"
VESUVIUS = "vesuvius-challenge-ink-detection"
BASELINE = Path(__file__).with_name("baseline.py")
MIB = 1024**2

Files = tuple[Path, Path]


@dataclass(frozen=True)
class Line:
    label: str
    run: Measurement
    result: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        figures = f"{self.run.wall:.2f} | {self.run.cpu:.2f} | {self.run.peak_bytes / MIB:,.0f}"
        verdict = {None: "", True: "yes", False: "**no**"}[self.met]
        return f"| {self.label} | {figures} | {self.result} | {self.target} | {verdict} |"


def against_baselines(folder: Path, repeats: int, *, shuffled: bool, times: int) -> Iterator[Line]:
    files = _generate("pixels.denoising", folder, shuffled=shuffled)
    baselines = {
        way: [sys.executable, str(BASELINE), way, *map(str, files)] for way in ("sort", "index")
    }
    runs = fastest({"ours": _score(DENOISING, files), **baselines}, repeats)
    ours = _scored(runs.pop("ours"))
    yield Line(f"denoising, 5.8 million rows, {'shuffled' if shuffled else 'in order'}", ours)
    for way, run in runs.items():
        if run.reply["score"] != ours.reply["score"]:
            raise RuntimeError(f"The scores differ: {ours.reply} and {run.reply}.")
        ratio = run.wall / ours.wall
        yield Line(f"↳ pandas, by {way}", run, f"{ratio:.1f}×", f"≥ {times}×", ratio >= times)


def against_estimate(
    folder: Path, repeats: int, *, competition: str, generator: str, label: str, minutes: int
) -> Iterator[Line]:
    run = _scored(_alone(competition, _generate(generator, folder), repeats))
    ratio = minutes * 60 / run.wall
    yield Line(label, run, f"{ratio:.0f}×", f"≥ 30× of {minutes} min", ratio >= 30)


def on_runs(
    folder: Path, repeats: int, *, competition: str, generator: str, label: str, pixels: int
) -> Iterator[Line]:
    """Expanding just one image's two masks would take two bytes for each of its `pixels`."""
    files = _generate(generator, folder / "real")
    small = _generate(generator, folder / "small", scale=0.001)
    runs = fastest(
        {"real": _score(competition, files), "small": _score(competition, small)}, repeats
    )
    added = _scored(runs["real"]).peak_bytes - _scored(runs["small"]).peak_bytes
    target = f"< +{2 * pixels / MIB:,.0f} MiB"
    yield Line(label, runs["real"], f"+{added / MIB:,.0f} MiB", target, added < 2 * pixels)


def scaling(folder: Path, repeats: int) -> Iterator[Line]:
    commands = {}
    for name, scale in (("tenth", 0.1), ("whole", 1)):
        files = _generate("pixels.denoising", folder / name, scale=scale, shuffled=True)
        commands[name] = _score(DENOISING, files)
    tenth, whole = map(_scored, fastest(commands, repeats).values())
    time, memory = whole.wall / tenth.wall, whole.peak_bytes / tenth.peak_bytes
    result = f"{time:.1f}× time, {memory:.1f}× memory"
    yield Line("denoising, 0.58 million rows, shuffled", tenth)
    yield Line("↳ ten times the rows", whole, result, "≤ 12×, ≤ 10×", time <= 12 and memory <= 10)


def small_file(folder: Path, repeats: int) -> Iterator[Line]:
    run = _scored(_alone(DENOISING, _generate("pixels.denoising", folder, scale=0.003), repeats))
    yield Line("denoising, 16,000 rows", run, "", "< 1 s", run.wall < 1)


def malformed(folder: Path, repeats: int) -> Iterator[Line]:
    for label, row, cause in (
        ("one row too wide", b"1_1_1,0,5", "more cells"),
        ("an unclosed quote", b'"1_1_1,0.5', "never closed"),
    ):
        run = _alone(DENOISING, _generate("pixels.spoiled", folder, row=row), repeats)
        if cause not in " ".join(run.reply["problems"]):
            raise RuntimeError(f"Expected a refusal for {label}: {run.reply}.")
        yield Line(f"refusing 5.8 million rows, {label}", run, "", "< 5 s", run.wall < 5)


CASES: dict[str, Callable[[Path, int], Iterator[Line]]] = {
    "in-order": partial(against_baselines, shuffled=False, times=10),
    "shuffled": partial(against_baselines, shuffled=True, times=6),
    "uw-madison": partial(
        against_estimate,
        competition=UW_MADISON,
        generator="masks.uw_madison",
        label="uw-madison, 50 scans",
        minutes=25,
    ),
    "3d-detection": partial(
        against_estimate,
        competition=LYFT,
        generator="boxes.lyft",
        label="3d-object-detection, 4,540 samples",
        minutes=9,
    ),
    "hubmap": partial(
        on_runs,
        competition=HUBMAP,
        generator="masks.hubmap",
        label="hubmap, 3 images of about a billion pixels",
        pixels=10**9,
    ),
    "vesuvius": partial(
        on_runs,
        competition=VESUVIUS,
        generator="masks.vesuvius",
        label="vesuvius, 40 million pixels",
        pixels=40 * 10**6,
    ),
    "scaling": scaling,
    "small": small_file,
    "malformed": malformed,
}


def _generate(generator: str, folder: Path, **options: object) -> Files:
    # In another process, since a child's peak memory is never reported below its parent's.
    with ProcessPoolExecutor(max_workers=1) as pool:
        return pool.submit(_call, generator, folder, options).result()


def _call(generator: str, folder: Path, options: dict[str, object]) -> Files:
    module, function = generator.split(".")
    return getattr(import_module(f"tests.perf.{module}"), function)(folder, **options)


def _score(competition: str, files: Files) -> list[str]:
    submission, answers = map(str, files)
    program = [sys.executable, "-m", "medalboard"]
    return [*program, "score", competition, submission, "--answers", answers, "--json"]


def _alone(competition: str, files: Files, repeats: int) -> Measurement:
    return fastest({"ours": _score(competition, files)}, repeats)["ours"]


def _scored(run: Measurement) -> Measurement:
    if not run.reply["valid"]:
        raise RuntimeError(f"The submission was refused: {run.reply['problems']}")
    return run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.perf.grading", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; choose from {', '.join(CASES)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    load_before, missed = os.getloadavg()[0], 0
    print("| Case | Wall (s) | CPU (s) | Peak (MiB) | Result | Target | Met |")
    print("|---|--:|--:|--:|---|---|---|")
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory(prefix="medalboard-perf-") as folder:
            for line in CASES[name](Path(folder), options.repeats):
                print(line, flush=True)
                missed += line.met is False
    load = f"{load_before:.1f} before and {os.getloadavg()[0]:.1f} after"
    print(f"\n{os.cpu_count()} cores, load average {load}. Targets missed: {missed}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

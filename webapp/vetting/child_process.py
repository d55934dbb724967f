"""The work that draft tasks do in a child process. It must not import Django."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmark import kaggle, preparing, vetting
from benchmark.vetting.checks import other_versions
from benchmark.vetting.checks.other_versions import Split
from graders.progress import Progress

Survey = dict[str, Any]
REFUSALS = (preparing.PreparationError, kaggle.KaggleError)


def unpack(files: Mapping[str, Path], raw: Path, on_progress: Progress) -> Survey:
    preparing.gather_raw(files, raw, on_progress=on_progress)
    return survey(raw, on_progress)


def download(slug: str, raw: Path, on_progress: Progress) -> Survey:
    downloads = raw.with_name("download")
    downloads.mkdir()
    archive = kaggle.download_data(slug, downloads, on_progress)
    result = unpack({archive.name: archive}, raw, on_progress)
    shutil.rmtree(downloads)
    return result


def survey(raw: Path, on_progress: Progress) -> Survey:
    """Describe the raw data. Data that no recipe could use is refused, so it replaces nothing."""
    on_progress("Looking at the files", 0, 0)
    result = preparing.survey(raw)
    if not any("columns" in table for table in result["tables"]):
        problems = " ".join(table["problem"] for table in result["tables"][:3])
        advice = "Save one as CSV, TSV or Parquet, with that ending."
        raise preparing.PreparationError(
            f"It holds no table that can be read. {problems or advice}"
        )
    return result


def check(
    subject: vetting.Subject, others: Sequence[Split], on_progress: Progress
) -> vetting.CheckReport:
    report = vetting.run_checks(subject, on_progress)
    if not others:
        return report
    on_progress(other_versions.TITLE, 0, 0)
    train, test = (subject.prepared / at if at else None for at in (subject.train, subject.test))
    ours = Split("this version", train, test)
    finding = other_versions.compare_with_versions(ours, others, subject.grader.key)
    return replace(report, findings=(*report.findings, finding))


def prepare(
    recipe: str, secret_seed: int, raw: Path, prepared: Path, on_progress: Progress
) -> tuple[preparing.Manifest, Survey]:
    parsed = preparing.parse_recipe(recipe)
    seed = secret_seed if parsed.has_secret_seed else None
    manifest = preparing.prepare(parsed, raw, prepared, secret_seed=seed, on_progress=on_progress)
    return manifest, preparing.survey(prepared / "public")

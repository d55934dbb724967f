"""A competition's most voted notebooks, from Kaggle's API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from benchmark.kaggle.slugs import parse_slug
from graders.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from benchmark.kaggle.api import KaggleApi

MAX_NOTEBOOKS = 50  # as in MLE-bench's paper
STAGE = "Fetching notebooks"
_REF = re.compile(r"([\w-][\w.-]{0,99})/([\w-][\w.-]{0,149})", re.ASCII)
_SCRIPT_SUFFIXES = {"python": ".py", "r": ".R", "rmarkdown": ".Rmd"}


@dataclass(frozen=True)
class Notebook:
    title: str
    author: str
    url: str
    file_name: str = ""  # whose suffix says how to read `content`
    content: bytes = b""
    problem: str = ""  # why there is no content; it follows the title in a sentence


def fetch_notebooks(slug: str, on_progress: Progress = ignore_progress) -> Iterator[Notebook]:
    """Yield the notebooks one at a time, so that a caller keeps those before a `KaggleError`."""
    from benchmark.kaggle.api import open_api

    slug = parse_slug(slug)
    with open_api() as api:
        api.competition(slug)  # an empty list would not say that the slug is wrong
        listed = api.most_voted_notebooks(slug, count=MAX_NOTEBOOKS)[:MAX_NOTEBOOKS]
        refs = [(each, ref) for each in listed if (ref := _REF.fullmatch(each.ref))]
        for done, (each, ref) in enumerate(refs):
            on_progress(STAGE, done, len(refs))
            yield _fetch_notebook(api, each, ref[1], ref[2])


def _fetch_notebook(api: KaggleApi, listed: Any, user: str, slug: str) -> Notebook:
    from benchmark.kaggle.api import NotAccessible

    url = f"https://www.kaggle.com/code/{user}/{slug}"
    credit = (listed.title or slug, listed.author or user, url)
    try:
        blob = api.notebook(user, slug)
    except NotAccessible:
        blob = None
    if not blob or not blob.source:
        return Notebook(*credit, problem="is no longer public")
    suffix = _SCRIPT_SUFFIXES.get(blob.language.lower())
    if not suffix:
        return Notebook(*credit, problem="is in neither Python nor R")
    if blob.kernel_type.lower() == "notebook":
        suffix = ".ipynb"
    return Notebook(*credit, slug + suffix, blob.source.encode(errors="replace"))

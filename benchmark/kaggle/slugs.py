"""A competition's slug: the name in its address."""

import re

from benchmark.kaggle.errors import KaggleError
from graders.report import quoted

SLUG = re.compile(r"[A-Za-z0-9_-]{1,100}")
_ADDRESS = re.compile(
    rf"(?:https?://)?(?:www\.)?kaggle\.com/(?:c|competitions)/({SLUG.pattern})(?:[/?#]\S*)?",
    re.IGNORECASE | re.ASCII,
)


def parse_slug(text: str) -> str:
    """The slug, given itself or the address of any of the competition's pages."""
    text = text.strip()
    if SLUG.fullmatch(text):
        return text
    if address := _ADDRESS.fullmatch(text):
        return address[1]
    raise KaggleError(
        f"{quoted(text)} names no Kaggle competition. Give its address, such as "
        f"{competition_url('spaceship-titanic')}, or only the last part of that."
    )


def competition_url(slug: str) -> str:
    return f"https://www.kaggle.com/competitions/{slug}"

"""The names of this site's sandboxes. Other sites may share its engine."""

import re

from django.conf import settings


def attempt_sandbox_name(run: int, number: int) -> str:
    return f"{_prefix()}run-{run}-{number}"


def smoke_sandbox_name(agent: int) -> str:
    return f"{_prefix()}smoke-{agent}"


def is_site_sandbox(name: str) -> bool:
    return name.startswith(_prefix())


def parse_sandbox_name(name: str) -> dict[str, int] | None:
    """The lookup of the attempt that has this sandbox, if it is an attempt's and ours."""
    found = is_site_sandbox(name) and re.search(r"-run-(?P<run>\d+)-(?P<number>\d+)$", name)
    return {field: int(value) for field, value in found.groupdict().items()} if found else None


def _prefix() -> str:
    return f"medalboard-{settings.SITE_KEY}-"

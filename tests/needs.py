"""What a test may need from outside the checkout. Without it, the test skips; in CI, it fails."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
is_quick_test = False  # while one runs that is not marked `integration`


def integration(what):
    """Keeps `make test` free of engines, browsers and servers."""
    if is_quick_test:
        pytest.fail(f"A test that needs {what} must be marked `integration`.", pytrace=False)


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide what this test needs: {reason}", pytrace=False)
    pytest.skip(reason)


def shared(relative):
    """A path in the reference material, which is not part of the repository."""
    path = Path(os.environ.get("MEDALBOARD_TEST_SHARED", REPOSITORY.parent / "shared")) / relative
    if not path.exists():
        lacking(f"no reference data at {path} (set MEDALBOARD_TEST_SHARED)")
    return path


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or lacking(f"{names[0]} is not on the PATH")


def engine():
    import docker

    integration("an engine")
    try:
        client = docker.from_env()
        client.ping()
    except (docker.errors.DockerException, OSError) as error:
        lacking(f"no Docker engine answers (set DOCKER_HOST): {error}")
    return client

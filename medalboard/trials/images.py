"""The image as a worker would run it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
from docker.errors import APIError

from benchmark.sandbox.engine import capacity, has_image
from benchmark.sandbox.image_archive import inspect_archive, local_tag
from benchmark.sandbox.images import ensure_loaded
from medalboard.errors import Refused
from medalboard.local_images import archive_named, find_image, save_image
from medalboard.terminal import note


@contextmanager
def runnable_image(client: docker.DockerClient, named: str, scratch: Path) -> Iterator[str]:
    """A worker's repacking drops an image's volumes. Without any, it would change nothing."""
    archive = archive_named(named)
    if archive is None:
        image = find_image(client, named)
        if not (image.attrs.get("Config") or {}).get("Volumes"):
            _require_ours(client, image.attrs["Architecture"])
            yield str(image.id)
            return
        archive = scratch / "image.tar"
        save_image(image, archive)

    note("Checking and loading the image.")
    facts = inspect_archive(archive, scratch=scratch)
    _require_ours(client, facts.architecture)
    was_loaded = has_image(client, local_tag(facts.digest))
    try:
        yield ensure_loaded(client, archive, facts.digest, scratch=scratch)
    finally:
        if not was_loaded:
            with suppress(APIError):  # another container uses it, or it never loaded
                client.images.remove(local_tag(facts.digest), noprune=True)


def _require_ours(client: docker.DockerClient, architecture: str) -> None:
    if architecture != (ours := capacity(client).architecture):
        raise Refused(
            f"The image is for {architecture}, and this machine is {ours}. "
            f"Build it with `--platform linux/{ours}`."
        )

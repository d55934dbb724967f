"""Putting a checked agent image into an engine."""

from pathlib import Path

import docker
from docker.errors import ImageLoadError

from benchmark.sandbox.engine import has_image
from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.image_archive import local_tag, repacked


def ensure_loaded(client: docker.DockerClient, archive: Path, digest: str, *, scratch: Path) -> str:
    """Load an archive that `inspect_archive` accepted, unless the engine has it. Gives its tag."""
    tag = local_tag(digest)
    if not has_image(client, tag):
        try:
            client.images.load(repacked(archive, scratch=scratch))  # type: ignore[arg-type]
        except ImageLoadError as error:
            if "no space left" in str(error):
                raise SandboxFault("The engine's disk is full.") from error
            raise BadImage(f"Docker could not load the image: {error}") from error
    return tag

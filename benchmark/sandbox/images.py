"""Putting a checked agent image into an engine."""

from contextlib import suppress
from pathlib import Path

import docker
from docker.errors import ImageNotFound

from benchmark.sandbox.engine import has_image
from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.image_archive import local_tag, repacked


def ensure_loaded(client: docker.DockerClient, archive: Path, digest: str, *, scratch: Path) -> str:
    """Load an archive that `inspect_archive` accepted, unless the engine has it. Gives its tag."""
    tag = local_tag(digest)
    if has_image(client, tag):
        return tag
    replies = client.api.load_image(repacked(archive, digest, scratch=scratch))  # type: ignore[no-untyped-call]
    said = [reply.get("error") or reply.get("stream", "") for reply in replies]
    # The containerd store reports a failed unpacking as mere progress, and keeps the image.
    errors = [line.strip() for line in said if line and not line.startswith("Loaded image")]
    if errors:
        with suppress(ImageNotFound):
            client.api.remove_image(tag)
        if "no space left" in " ".join(errors):
            raise SandboxFault("The engine's disk is full.")
        raise BadImage(f"Docker could not load the image: {errors[0]}")
    return tag

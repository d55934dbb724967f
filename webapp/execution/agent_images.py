"""Getting an agent's image into this host's engine."""

import threading
from collections import defaultdict
from pathlib import Path

import docker
from django.conf import settings

from benchmark.sandbox.engine import has_image
from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.image_archive import inspect_archive, local_tag
from benchmark.sandbox.images import ensure_loaded
from webapp.core.files import has_bucket, local_copy
from webapp.datasets import cache
from webapp.entries.models import Agent

_loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def ensure_image(client: docker.DockerClient, agent: Agent, *, checked: Path | None = None) -> str:
    """Gives the image's only tag. It always comes from our archive, never from a registry.

    `checked` is a copy of that archive which has just passed inspection.
    """
    with _loading[agent.digest]:  # runs that start together would each load 40 GiB
        if checked:
            return ensure_loaded(client, checked, agent.digest, scratch=settings.SCRATCH_DIR)
        if has_image(client, tag := local_tag(agent.digest)):
            return tag
        if has_bucket():
            cache.make_room(agent.archive.size)
        with local_copy(agent.archive) as archive:
            if has_bucket():
                _require_unchanged(archive, agent)
            return ensure_loaded(client, archive, agent.digest, scratch=settings.SCRATCH_DIR)


def _require_unchanged(archive: Path, agent: Agent) -> None:
    """It was sound when it was stored, so any flaw is ours and not its owner's."""
    try:
        facts = inspect_archive(archive, scratch=settings.SCRATCH_DIR, digest=agent.digest)
        if facts.digest == agent.digest:
            return
    except BadImage:
        pass
    raise SandboxFault(f"{agent.archive} in the bucket is no longer the image that was checked.")

"""Getting an agent's image into this host's engine."""

from pathlib import Path

import docker
from django.conf import settings

from benchmark.sandbox.images import ensure_loaded
from webapp.entries.models import Agent


def ensure_image(client: docker.DockerClient, agent: Agent) -> str:
    """Gives the image's only tag. It always comes from our archive, never from a registry."""
    archive = Path(agent.archive.path)
    return ensure_loaded(client, archive, agent.digest, scratch=settings.SCRATCH_DIR)

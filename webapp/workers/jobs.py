"""Turns rows of the database into a job for the sandbox."""

import docker

from benchmark.sandbox.errors import EngineUnavailable
from benchmark.sandbox.job import Job, Limits
from webapp.competitions.models import CompetitionVersion
from webapp.entries.models import Agent, Entry
from webapp.workers.agent_images import ensure_image


def limits_of(entry: Entry) -> Limits:
    assert entry.track is not None, "a constraint holds for verified entries"
    assert entry.time_limit_s is not None
    return entry.track.limits(entry.time_limit_s)


def prepare_job(
    client: docker.DockerClient,
    *,
    agent: Agent,
    version: CompetitionVersion,
    seed: int,
    limits: Limits,
) -> Job:
    """Loads the agent's image too, if the engine lacks it."""
    return Job(
        image=ensure_image(client, agent),
        arguments=tuple(agent.arguments),
        competition_id=version.competition_id,
        seed=seed,
        limits=limits,
        public_dir=version.data.public_dir,
        grader=version.grader,
        answers=version.data.answers_path,
        variables=agent.environment(),
    )


def waiting_for_engine(error: EngineUnavailable) -> str:
    return (
        f"Waiting for a Docker engine: {error}. This goes on by itself once the operator starts "
        "Docker, or restarts the site with DOCKER_HOST pointing to an engine."
    )

"""The step that takes an uploaded image from `checking` to `ready` or `rejected`."""

from dataclasses import replace
from pathlib import Path

from django.conf import settings

from benchmark.sandbox.engine import capacity, engine
from benchmark.sandbox.errors import BadImage, EngineUnavailable, SandboxFault
from benchmark.sandbox.image_archive import inspect_archive
from benchmark.sandbox.sandbox import Sandbox
from benchmark.sandbox.smoke import SMOKE_SECONDS, smoke_run
from webapp.competitions.selectors import open_versions
from webapp.entries.models import Agent, AgentState
from webapp.entries.tracks import local_track
from webapp.workers.jobs import prepare_job, waiting_for_engine

ENGINE_RETRY_SECONDS = 3
FAULT_RETRY_SECONDS = 120


def check_agent(agent: Agent) -> float | None:
    if agent.state != AgentState.CHECKING:
        return None
    try:
        if not agent.digest:  # this part needs no engine
            _update(agent, reason="Checking the archive.")
            facts = inspect_archive(Path(agent.archive.path), scratch=settings.SCRATCH_DIR)
            _update(agent, digest=facts.digest, architecture=facts.architecture)
        log = _smoke_run(agent)
    except BadImage as error:
        _update(agent, state=AgentState.REJECTED, reason=str(error))
    except EngineUnavailable as error:
        _update(agent, reason=waiting_for_engine(error))
        return ENGINE_RETRY_SECONDS
    else:
        _update(agent, state=AgentState.READY, reason="The image starts.", smoke_log=log)
    return None


def postpone_check(agent: Agent, error: Exception) -> float:
    """A fault of ours never rejects an image."""
    _update(agent, reason="The check failed on our side, and will be tried again in a while.")
    return FAULT_RETRY_SECONDS


def _smoke_run(agent: Agent) -> str:
    with engine() as client:
        host = capacity(client)
        if agent.architecture != host.architecture:
            raise BadImage(
                f"The image is for {agent.architecture}, but this site runs {host.architecture}. "
                f"Build it with `--platform linux/{host.architecture}`."
            )
        versions = sorted(open_versions(), key=lambda each: not each.competition.is_downloadable)
        if not versions:
            raise SandboxFault("No competition is installed to try the image on.")
        _update(agent, reason="Loading the image, to start it for a few seconds.")
        limits = replace(local_track().limits(SMOKE_SECONDS), cpus=1)
        job = prepare_job(client, agent=agent, version=versions[0], seed=1, limits=limits)
        name = f"medalboard-{settings.SITE_KEY}-smoke-{agent.pk}"
        return smoke_run(Sandbox(client, settings.SANDBOX_ROOT, name), job)


def _update(agent: Agent, **changes: str) -> None:
    Agent.objects.filter(pk=agent.pk, state=AgentState.CHECKING).update(**changes)
    agent.refresh_from_db()

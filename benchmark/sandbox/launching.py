"""Making a sandbox's containers, and starting its agent."""

import json
import re
import threading
import time

from docker.errors import APIError
from docker.models.containers import Container

from benchmark.sandbox import containers, contract, sidecar_image
from benchmark.sandbox.cpus import free_cpus
from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.job import Job
from benchmark.sandbox.parts import Parts
from benchmark.sandbox.sidecar import protocol
from graders.limits import MAX_SUBMISSION_BYTES

# How the runtime says that the image is to blame for a failed start.
IMAGE_FAULT = re.compile(
    r'exec: "|exec format error|chdir to cwd|Cannot mkdir|invalid environment'
    r'|argument list too long|to rootfs at "/home(/data)?"|over top of a file',
    re.IGNORECASE,
)
UNMET_REQUIREMENT = re.compile(r"requirement error: unsatisfied condition: ([\w<>=.!]{1,60})")

_choosing_cpus = threading.Lock()


def start(parts: Parts, job: Job) -> Container:
    client, space = parts.client, parts.space
    if not job.public_dir.is_dir():
        raise SandboxFault("The competition's data is no longer where it was installed.")
    space.create(job.grader, job.answers)
    try:
        startup = _read_startup(parts, job)
        _brief_sidecar(parts, job, startup)
        client.volumes.create(space.name, labels={containers.LABEL: space.name})
        image = sidecar_image.ensure_built(client, scratch=space.folder)
        sidecar = containers.create_sidecar(client, space, image, runtime=job.runtime)
        with _choosing_cpus:  # until the container shows others its choice
            cpus = free_cpus(client, job.limits.cpus) if job.has_own_cpus else []
            agent = containers.create_agent(client, job, space, startup, sidecar, cpus)
        _start_sidecar(parts, sidecar)
        # Holds if we die before the exact one is written.
        space.tell(protocol.DEADLINE, time.time() + job.limits.time_limit_s + 5)
        agent.start()
    except APIError as error:
        if unmet := UNMET_REQUIREMENT.search(str(error.explanation)):
            raise BadImage(
                f"The image does not suit this host: it requires {unmet[1]}, which the host's "
                "NVIDIA driver lacks. Build it on an older CUDA, or ask an operator to upgrade."
            ) from error
        if IMAGE_FAULT.search(str(error.explanation)):
            raise BadImage(f"The image cannot start: {_cause(error)}") from error
        raise
    agent.reload()
    return agent


def _read_startup(parts: Parts, job: Job) -> contract.Startup:
    probe = containers.create_probe(parts.client, job, parts.space.name)
    try:
        return contract.read_startup(probe, job.arguments)
    finally:
        probe.remove(v=True)


def _brief_sidecar(parts: Parts, job: Job, startup: contract.Startup) -> None:
    settings = {
        "name": parts.space.name,
        "uid": startup.uid,
        "gid": startup.gid,
        "max_submission_bytes": MAX_SUBMISSION_BYTES,
        "time_limit_s": job.limits.time_limit_s,
        "snapshot_interval_s": job.snapshot_interval_s,
    }
    parts.space.tell(protocol.SETTINGS, json.dumps(settings))
    parts.space.tell(protocol.INSTRUCTIONS, contract.instructions(obfuscated=job.is_obfuscated))
    if job.replaced_description:
        parts.space.tell(containers.DESCRIPTION, job.replaced_description)


def _start_sidecar(parts: Parts, sidecar: Container) -> None:
    try:
        sidecar.start()
    except APIError as error:  # never the image's fault, whatever the words
        raise SandboxFault(f"The sidecar cannot start: {error.explanation}") from error
    parts.await_sidecar(protocol.READY)


def _cause(error: APIError) -> str:
    """The runtime's last words, without its own prefixes or the host's paths."""
    explanation = str(error.explanation).removesuffix(": unknown")
    if "to rootfs at" in explanation or "over top of a file" in explanation:
        return "/home and /home/data must be folders, or absent."
    return re.sub(r".*(container process|container init): ", "", explanation)[:300]

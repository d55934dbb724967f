"""Every restriction that the two containers of a sandbox run under."""

from pathlib import Path

import docker
from docker.models.containers import Container
from docker.types import LogConfig, Mount, Ulimit

from benchmark.sandbox import contract, sidecar_image
from benchmark.sandbox.access import announced
from benchmark.sandbox.job import Job
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace, gateway_dir

LABEL = "medalboard.sandbox"
MIB = 1024**2
# The engine keeps two files of this size, and drops the older when both are full.
LOG_FILE_BYTES = 8 * MIB


def create_probe(client: docker.DockerClient, job: Job, name: str) -> Container:
    """A container that is never started, through which the image's files can be read."""
    return client.containers.create(
        job.image, entrypoint=["never-started"], labels={LABEL: name}, network_mode="none"
    )


def create_sidecar(client: docker.DockerClient, space: Workspace, image: str) -> Container:
    return client.containers.create(
        image,
        entrypoint=sidecar_image.COMMAND,
        name=f"{space.name}-sidecar",
        hostname="localhost",  # the agent shares it, and some libraries must resolve it
        labels={LABEL: space.name},
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        cap_add=["CHOWN", "DAC_OVERRIDE", "FOWNER"],  # to hand /home over, and to read it later
        security_opt=["no-new-privileges"],
        mem_limit=1024 * MIB,
        pids_limit=300,
        log_config=_capped_log(MIB),
        mounts=[
            Mount(protocol.HOME, space.name),
            _bind(space.control, protocol.CONTROL, read_only=False),
            _bind(gateway_dir(space.root), protocol.GATEWAY, read_only=True),
        ],
    )


def create_agent(
    client: docker.DockerClient, job: Job, name: str, startup: contract.Startup, sidecar: Container
) -> Container:
    limits = job.limits
    told = contract.environment(
        competition_id=job.competition_id, seed=job.seed, time_limit_s=limits.time_limit_s
    )
    return client.containers.create(
        job.image,
        entrypoint=startup.command,
        name=name,
        labels={LABEL: name},
        user=f"{startup.uid}:{startup.gid}",
        working_dir=startup.workdir,
        environment={**startup.environment, **job.variables, **announced(job.network), **told},
        use_config_proxy=False,  # the operator's proxy settings can hold passwords
        network_mode=f"container:{sidecar.id}",
        ipc_mode="private",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        nano_cpus=limits.cpus * 10**9,
        mem_limit=limits.memory_bytes,
        memswap_limit=limits.memory_bytes,  # no swap on top
        shm_size=limits.shm_bytes,
        pids_limit=limits.pids,
        ulimits=[Ulimit(name="core", soft=0, hard=0)],
        healthcheck={"test": ["NONE"]},
        log_config=_capped_log(LOG_FILE_BYTES),
        mounts=[
            Mount("/home", name),  # the engine fills an empty volume from the image
            _bind(job.public_dir, contract.DATA_DIR, read_only=True),
        ],
    )


def _bind(source: Path, target: str, *, read_only: bool) -> Mount:
    return Mount(target, str(source.resolve()), type="bind", read_only=read_only)


def _capped_log(file_bytes: int) -> LogConfig:
    return LogConfig(type="json-file", config={"max-size": str(file_bytes), "max-file": "2"})

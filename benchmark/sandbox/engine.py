"""The connection to the Docker engine that DOCKER_HOST names."""

import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import docker
import requests
from docker.errors import APIError, DockerException

from benchmark.sandbox import sidecar_image
from benchmark.sandbox.errors import EngineUnavailable, SandboxFault

# Loading a 40 GiB image, or filling a volume from one, is a single request.
PATIENT_SECONDS = 3600
PING_SECONDS = 10
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]

_layer_folders: dict[tuple[str, str], list[Path]] = {}


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory_bytes: int
    architecture: str
    version: str
    runtimes: tuple[str, ...]
    default_runtime: str
    free_disk_bytes: int
    disk_bytes: int


@contextmanager
def engine(*, timeout: int = PATIENT_SECONDS) -> Iterator[docker.DockerClient]:
    """A client. Engine errors in the block become `EngineUnavailable` or `SandboxFault`."""
    if sys.platform != "linux":
        raise EngineUnavailable("agents run on Linux hosts only")
    try:
        client = docker.from_env(timeout=PING_SECONDS)  # asks the engine for its version
    except DockerException as error:
        denied = "Permission denied" in str(error)
        raise EngineUnavailable(
            "this user may not use the engine's socket" if denied else "none answers"
        ) from error
    client.api.timeout = timeout
    try:
        yield client
    except APIError as error:
        raise SandboxFault(f"The Docker engine refused: {error.explanation}") from error
    except requests.RequestException as error:
        raise EngineUnavailable("it stopped answering") from error
    finally:
        client.close()


def host_architecture() -> str:
    return ARCHITECTURES.get(platform.machine(), platform.machine())


def capacity(client: docker.DockerClient) -> Capacity:
    info = client.info()
    architecture = ARCHITECTURES.get(info["Architecture"], info["Architecture"])
    folders, is_full = [Path(info["DockerRootDir"])], False
    if CONTAINERD_STORE in (info.get("DriverStatus") or []):
        engine_key = (info["ID"], info["DockerRootDir"])
        try:
            if engine_key not in _layer_folders:
                _layer_folders[engine_key] = _find_layers(client)
        except APIError as error:  # the next call looks again
            is_full = "no space left" in str(error.explanation)
        folders += _layer_folders.get(engine_key, [])
    disk = min(map(_disk_usage, folders), key=lambda usage: usage.free)
    return Capacity(
        cpus=info["NCPU"],
        memory_bytes=info["MemTotal"],
        architecture=architecture,
        version=info["ServerVersion"],
        runtimes=tuple(info["Runtimes"]),
        default_runtime=info["DefaultRuntime"],
        free_disk_bytes=0 if is_full else disk.free,
        disk_bytes=disk.total,
    )


def _find_layers(client: docker.DockerClient) -> list[Path]:
    """Where containerd keeps them. The engine does not say (moby#50517); a container sees it."""
    with TemporaryDirectory() as scratch:
        image = sidecar_image.ensure_built(client, scratch=Path(scratch))
    command = [str(sidecar_image.PYTHON), "-S", "-c", "print(open('/proc/self/mounts').readline())"]
    probe = client.containers.create(image, entrypoint=command, network_mode="none")
    try:
        probe.start()
        probe.wait(timeout=PING_SECONDS)
        root_mount = probe.logs().decode(errors="replace")
    finally:
        probe.remove(force=True)
    # The layer itself has gone, but its parents stay. Other snapshotters name no folder.
    return [Path(folder).parent for folder in re.findall(r"upperdir=([^, ]+)", root_mount)]


def _disk_usage(folder: Path) -> "shutil._ntuple_diskusage":
    try:
        return shutil.disk_usage(folder)
    except OSError:  # it may lie in a folder that only root can enter
        return _disk_usage(folder.parent)


def has_image(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except docker.errors.ImageNotFound:
        return False
    return True

"""Copying an image from a registry into an archive, which is then checked like any upload.

The engine does not do the pulling: it would unpack an image of any size before we saw it, keep
its name and volumes, and fill in layers that it already holds from other people's images.
"""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from benchmark.sandbox import image_archive
from benchmark.sandbox.errors import BadImage
from benchmark.sandbox.image_archive import MAX_JSON_BYTES, MAX_LAYERS, require_architecture
from benchmark.sandbox.references import DIGEST, Reference
from benchmark.sandbox.registry import Repository
from benchmark.tar_streams import END_OF_TAR, streamed_member, tar_member
from graders.units import GIB

MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)


@dataclass(frozen=True)
class _Blob:
    digest: str
    size: int


class RemoteImage:
    """Making one reads only its manifest and config. Raises `BadImage` or `RegistryUnavailable`."""

    def __init__(self, reference: Reference, architecture: str) -> None:
        self._repository = Repository(reference)
        digest, manifest = self._manifest(reference.digest or reference.tag)
        self.pinned = replace(reference, digest=digest)
        with _well_formed():
            if "manifests" in manifest:
                _, manifest = self._manifest(_for_platform(manifest["manifests"], architecture))
            self._layers = [_blob(layer) for layer in manifest["layers"]]
            config = _blob(manifest["config"])
            if config.size > MAX_JSON_BYTES or not 0 < len(self._layers) <= MAX_LAYERS:
                raise BadImage(f"An image needs 1 to {MAX_LAYERS} layers and a config under 4 MiB.")
            self.size = sum(layer.size for layer in set(self._layers))
            if self.size > image_archive.MAX_ARCHIVE_BYTES:
                raise BadImage(
                    f"The image has {self.size / GIB:.1f} GiB, and the limit is "
                    f"{image_archive.MAX_ARCHIVE_BYTES // GIB} GiB."
                )
            self._config = b"".join(self._read(config))
            require_architecture(
                ascii(json.loads(self._config)["architecture"])[1:-1], architecture
            )

    def archive(self) -> Iterator[bytes]:
        """The blocks of a tar that `docker load` would take. It names no tag."""
        names = [layer.digest.replace(":", "-") for layer in self._layers]
        manifest = [{"Config": "config.json", "RepoTags": [], "Layers": names}]
        yield from tar_member("manifest.json", io.BytesIO(json.dumps(manifest).encode()))
        yield from tar_member("config.json", io.BytesIO(self._config))
        for name, layer in dict(zip(names, self._layers, strict=True)).items():
            yield from streamed_member(name, layer.size, self._read(layer))
        yield END_OF_TAR

    def _manifest(self, tag_or_digest: str) -> tuple[str, Any]:
        path = f"manifests/{tag_or_digest}"
        body = b"".join(
            self._repository.read(path, max_bytes=MAX_JSON_BYTES, accept=MANIFEST_TYPES)
        )
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        if DIGEST.fullmatch(tag_or_digest) and digest != tag_or_digest:
            raise BadImage(f"What the registry sent as {tag_or_digest} has another digest.")
        with _well_formed():
            return digest, json.loads(body)

    def _read(self, blob: _Blob) -> Iterator[bytes]:
        """Always from the registry: addresses that a manifest gives for a layer are ignored."""
        digest, size = hashlib.sha256(), 0
        for block in self._repository.read(f"blobs/{blob.digest}", max_bytes=blob.size):
            digest.update(block)
            size += len(block)
            yield block
        if _Blob(f"sha256:{digest.hexdigest()}", size) != blob:
            raise BadImage(f"What the registry sent as {blob.digest} has another digest or size.")


def _for_platform(manifests: list[dict[str, Any]], architecture: str) -> str:
    for manifest in manifests:
        platform = manifest.get("platform") or {}
        if (platform.get("os"), platform.get("architecture")) == ("linux", architecture):
            return _blob(manifest).digest
    raise BadImage(f"The image has no variant for linux/{architecture}, which this site runs.")


def _blob(descriptor: dict[str, Any]) -> _Blob:
    digest, size = descriptor["digest"], descriptor["size"]
    if not DIGEST.fullmatch(digest) or not isinstance(size, int) or not 0 <= size < 2**63:
        raise ValueError("unreadable descriptor")
    return _Blob(digest, size)


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise BadImage("The reference does not name a Docker or OCI image.") from None

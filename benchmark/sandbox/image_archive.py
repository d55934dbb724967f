"""Checking a `docker save` archive, and repacking it so that it is safe to load.

Loading an archive as it is would give its tags to its image, even tags of ours. So the engine
only ever sees a new archive, holding the checked config and layers under a tag that we choose.
"""

import gzip
import hashlib
import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from benchmark.sandbox.errors import BadImage
from benchmark.sandbox.free_disk import write_while_room
from benchmark.tar_streams import END_OF_TAR, tar_member
from benchmark.unpacking import BoundedTarInfo

GIB = 1024**3
MAX_ARCHIVE_BYTES = 40 * GIB
MAX_UNPACKED_BYTES = 120 * GIB
MAX_MEMBERS = 2000
MAX_LAYERS = 128
MAX_JSON_BYTES = 4 * 1024**2
BLOCK_BYTES = 1024**2
GZIP_MAGIC = b"\x1f\x8b"
HOW_TO_SAVE = "Make it with `docker save IMAGE -o agent.tar`."


@dataclass(frozen=True)
class ImageFacts:
    digest: str  # of the config, which names every layer by its own digest
    architecture: str


def local_tag(digest: str) -> str:
    return f"medalboard.invalid/agent:{digest.removeprefix('sha256:')}"


def require_architecture(found: str, ours: str) -> None:
    if found != ours:
        raise BadImage(
            f"The image is for {found[:16]}, but this site runs {ours}. "
            f"Build it with `--platform linux/{ours}`."
        )


def require_sha256(path: Path, declared: str) -> None:
    with path.open("rb") as archive:
        found = hashlib.file_digest(archive, "sha256").hexdigest()
    if found != declared:
        raise BadImage(
            f"The file that arrived has the SHA-256 {found}, not {declared}. It was damaged on "
            "the way, or the sum is another file's. Upload it again."
        )


def inspect_archive(path: Path, *, scratch: Path) -> ImageFacts:
    """Check the archive, every layer's bytes included. Raises `BadImage`."""
    with _open(path, scratch) as archive:
        image = _Image(archive)
        image.verify_layers()
        return image.facts


def repacked(path: Path, *, scratch: Path) -> Iterator[bytes]:
    """The blocks of an archive that holds the same image under `local_tag` alone."""
    with _open(path, scratch) as archive:
        image = _Image(archive)
        layer_names = [f"layer-{number}.tar" for number in range(len(image.layers))]
        tags = [local_tag(image.facts.digest)]
        manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": layer_names}]
        for name, value in [("manifest.json", manifest), ("config.json", image.runnable_config())]:
            yield from tar_member(name, io.BytesIO(json.dumps(value).encode()))
        for name, layer in zip(layer_names, image.layers, strict=True):
            yield from tar_member(name, _member(archive, layer))
        yield END_OF_TAR


class _Image:
    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive
        if "manifest.json" not in archive.getnames():
            raise BadImage(f"The archive has no manifest.json, so it is no image. {HOW_TO_SAVE}")
        try:
            manifests = json.loads(_small_member(archive, "manifest.json"))
            if len(manifests) != 1:
                raise BadImage(f"The archive holds {len(manifests)} images, not one. {HOW_TO_SAVE}")
            config_bytes = _small_member(archive, manifests[0]["Config"])
            self._config: dict[str, Any] = json.loads(config_bytes)
            self._settings = dict(self._config.get("config") or {})
            self.layers = [str(name) for name in manifests[0]["Layers"]]
            self._layer_digests = list(self._config["rootfs"]["diff_ids"])
            system, architecture = self._config["os"], self._config["architecture"]
            if not re.fullmatch(r"\w{1,16}/\w{1,16}", f"{system}/{architecture}", re.ASCII):
                raise ValueError("unreadable platform")
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise BadImage(f"The image's manifest or config is malformed. {HOW_TO_SAVE}") from None
        if system != "linux":
            raise BadImage(f"The image is for {system}; only Linux images can run.")
        if len(self.layers) != len(self._layer_digests) or not 0 < len(self.layers) <= MAX_LAYERS:
            raise BadImage(f"An image needs 1 to {MAX_LAYERS} layers, each listed in its config.")
        self.facts = ImageFacts(f"sha256:{hashlib.sha256(config_bytes).hexdigest()}", architecture)

    def verify_layers(self) -> None:
        # The engine skips a layer whose digest it knows, so an unchecked archive could claim,
        # and then read, a layer of someone else's image.
        room = MAX_UNPACKED_BYTES
        pairs = zip(self.layers, self._layer_digests, strict=True)
        for number, (name, expected) in enumerate(pairs, start=1):
            digest = hashlib.sha256()
            for block in _unpacked(_member(self._archive, name), room):
                digest.update(block)
                room -= len(block)
            if f"sha256:{digest.hexdigest()}" != expected:
                raise BadImage(
                    f"Layer {number} does not match its digest: it is damaged, or compressed "
                    f"with something other than gzip. {HOW_TO_SAVE}"
                )

    def runnable_config(self) -> dict[str, Any]:
        # A declared volume would escape the disk cap and could hide /home/submission.
        # The engine reads these keys in any letter case.
        settings = {
            key: value for key, value in self._settings.items() if key.casefold() != "volumes"
        }
        others = {key: value for key, value in self._config.items() if key.casefold() != "config"}
        return {**others, "config": settings}


@contextmanager
def _open(path: Path, scratch: Path) -> Iterator[tarfile.TarFile]:
    with path.open("rb") as upload, NamedTemporaryFile(dir=scratch) as unzipped:
        try:
            source: IO[bytes] = upload
            if _is_gzip(upload):
                write_while_room(_unpacked(upload, MAX_UNPACKED_BYTES), unzipped, scratch)
                unzipped.seek(0)
                source = unzipped
            with tarfile.open(fileobj=source, mode="r:", tarinfo=BoundedTarInfo) as archive:
                if any(count >= MAX_MEMBERS for count, _ in enumerate(archive)):
                    raise BadImage(
                        f"The archive has over {MAX_MEMBERS} files, as one from `docker export` "
                        f"would. {HOW_TO_SAVE}"
                    )
                yield archive
        except (tarfile.TarError, EOFError, RecursionError, gzip.BadGzipFile, zlib.error):
            raise BadImage(f"The file is not a whole tar archive. {HOW_TO_SAVE}") from None


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    try:
        file = archive.extractfile(name)  # follows links, within the archive only
    except KeyError:
        file = None
    if file is None:
        raise BadImage(f"The archive lacks a file that its manifest names. {HOW_TO_SAVE}")
    return file


def _small_member(archive: tarfile.TarFile, name: str) -> bytes:
    content = _member(archive, name).read(MAX_JSON_BYTES + 1)
    if len(content) > MAX_JSON_BYTES:
        raise BadImage(f"The image's manifest or config is over {MAX_JSON_BYTES // 1024**2} MiB.")
    return content


def _is_gzip(file: IO[bytes]) -> bool:
    magic = file.read(len(GZIP_MAGIC))
    file.seek(0)
    return magic == GZIP_MAGIC


def _unpacked(file: IO[bytes], room: int) -> Iterator[bytes]:
    read = gzip.GzipFile(fileobj=file, mode="rb").read if _is_gzip(file) else file.read
    while block := read(BLOCK_BYTES):
        room -= len(block)
        if room < 0:
            raise BadImage(f"The image unpacks to more than {MAX_UNPACKED_BYTES // GIB} GiB.")
        yield block

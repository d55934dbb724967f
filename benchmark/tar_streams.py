"""Writing a tar archive block by block, so that none of it has to be held or stored."""

import io
import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from graders.units import MIB

BLOCK_BYTES = MIB
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)


def tar_member(name: str, content: IO[bytes]) -> Iterator[bytes]:
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    yield from streamed_member(name, size, iter(lambda: content.read(BLOCK_BYTES), b""))


def streamed_member(name: str, size: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    info = tarfile.TarInfo(name)
    info.size = size
    yield info.tobuf(tarfile.GNU_FORMAT)
    yield from blocks
    if padding := -size % tarfile.BLOCKSIZE:  # an empty block would end a chunked request
        yield bytes(padding)


def folder_as_tar(
    folder: Path, *, name: str, replaced: Mapping[Path, bytes] | None = None
) -> Iterator[bytes]:
    """Its regular files. Links are left out, since one could lead to the answers."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, each) for each in sorted(names)):
            if path.is_file() and not path.is_symlink():
                content = (replaced or {}).get(path)
                with path.open("rb") if content is None else io.BytesIO(content) as file:
                    yield from tar_member(f"{name}/{path.relative_to(folder)}", file)
    yield END_OF_TAR

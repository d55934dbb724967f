"""How a dataset's files are cut and packed into the bucket's objects.

The site and the hosts each work this out from the manifest. A block is named for its content, so
after a change only the blocks that it touches travel again.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from benchmark.preparing.manifest import FileFacts
from graders.units import MIB

BLOCK_BYTES = 16 * MIB
LEAST_WEIGHT = 4096  # of a file, so that a block has some thousands at most


class Piece(NamedTuple):
    path: str
    offset: int
    size: int


@dataclass(frozen=True)
class Block:
    """Several whole files, or a piece of one that is larger than a block."""

    name: str
    size: int
    pieces: list[Piece]

    @classmethod
    def of(cls, pieces: list[Piece], files: Mapping[str, FileFacts]) -> Self:
        content = "".join(f"{files[path].sha256} {at} {size}\n" for path, at, size in pieces)
        name = hashlib.sha256(content.encode()).hexdigest()
        return cls(name, sum(piece.size for piece in pieces), pieces)


def blocks_of(files: Mapping[str, FileFacts]) -> Iterator[Block]:
    pack: list[Piece] = []
    packed = 0
    for path, facts in sorted(files.items()):
        if facts.size > BLOCK_BYTES:
            for at in range(0, facts.size, BLOCK_BYTES):
                yield Block.of([Piece(path, at, min(BLOCK_BYTES, facts.size - at))], files)
            continue
        if pack and (packed + facts.size > BLOCK_BYTES or _begins_pack(facts)):
            yield Block.of(pack, files)
            pack, packed = [], 0
        pack.append(Piece(path, 0, facts.size))
        packed += facts.size
    if pack:
        yield Block.of(pack, files)


def _begins_pack(facts: FileFacts) -> bool:
    """By its own content alone, so that one file more does not shift every later pack."""
    return int(facts.sha256[:8], 16) % (BLOCK_BYTES // 2) < max(facts.size, LEAST_WEIGHT)

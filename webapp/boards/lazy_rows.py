"""A long board, of which only the rows on the page are loaded."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar, overload

Row = TypeVar("Row")
BATCH_ROWS = 500


class LazyRows(Sequence[Row], Generic[Row]):
    """Subclasses set `ids`, in order, and load rows by id. Paginators slice it like a list."""

    ids: list[int]

    def load(self, ids: list[int]) -> list[Row]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return self.load(self.ids[index])
        return self.load([self.ids[index]])[0]

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), BATCH_ROWS):
            yield from self[start : start + BATCH_ROWS]

"""Grading in child processes, under a memory and a time cap."""

import contextlib
import fcntl
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from graders import lazy
from graders.declaration import Grader
from graders.digest import Digest, digest_predictions, digest_rows
from graders.errors import GradingFault
from graders.evaluation import Evaluation, evaluate, evaluate_with_rows, validate
from graders.limits import MAX_GRADING_BYTES
from graders.process import Child, Crashed, OutOfMemory, OutOfTime, WorkFailed, short_lived_process
from graders.progress import Progress
from graders.units import MIB, describe_bytes

Work = Callable[[Progress], Iterator[Any]]

SMALL_FILE_BYTES = 32 * MIB  # with its answers
SMALL_MEMORY_BYTES = 512 * MIB
SMALL_SECONDS = 20
MAX_IDLE_BYTES = 256 * MIB
MAX_CALLS = 1000
HOST_MEMORY_SHARE = 7 / 8
SLOT_POLL_SECONDS = 0.02
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
TOO_LARGE = Evaluation(
    None,
    (
        f"Grading this file takes over {describe_bytes(MAX_GRADING_BYTES)} of memory, which is the "
        "limit. Look for surplus rows or columns, or for cells that are far too long.",
    ),
)


def evaluate_isolated(
    grader: Grader, submission: Path, answers: Path, *, memory_bytes: int, seconds: float
) -> Evaluation:
    return _run_once(_bind(evaluate, grader, submission, answers), memory_bytes, seconds)


def validate_isolated(
    grader: Grader, submission: Path, answers: Path, *, memory_bytes: int, seconds: float
) -> Evaluation:
    return _run_once(_bind(validate, grader, submission, answers), memory_bytes, seconds)


class GradersBusy(Exception):
    """Too many large files are waiting. Nothing is wrong with this one, so try it again later."""


class _OverMemoryLimit(GradingFault):
    """The file needs more memory than any host gives, so the fault is the file's."""


@dataclass(frozen=True)
class Slots:
    """How many files of one size class are graded at once, and the caps on each."""

    name: str
    count: int
    memory_bytes: int
    seconds: float


class GraderPool:
    """A pool of warm grading processes, which any number of threads may share.

    Pools that share a `folder` share the host's memory, through the locks that they keep there.
    Small files are graded side by side under small caps, and large ones take turns under the full
    caps. A file that fails as a small one, or in a used process, is tried again as a large one in a
    new process, so its result never depends on the files beside it or before it.

    With `max_large`, a large file raises `GradersBusy` while so many are waiting or being graded in
    this pool. That keeps the caller's other threads for small files.
    """

    def __init__(
        self,
        folder: Path,
        *,
        memory_bytes: int,
        seconds: float,
        at_once: int,
        max_large: int | None = None,
        host_bytes: int | None = None,
    ) -> None:
        budget = int((host_bytes or host_memory_bytes()) * HOST_MEMORY_SHARE)
        small_bytes = min(SMALL_MEMORY_BYTES, memory_bytes, budget // 2)
        small_count = max(min(at_once, budget // 4 // small_bytes), 1)
        left = budget - small_count * small_bytes
        large_bytes = min(memory_bytes, left, MAX_GRADING_BYTES)
        self.small = Slots("small", small_count, small_bytes, min(SMALL_SECONDS, seconds))
        self.large = Slots("large", min(left // large_bytes, at_once), large_bytes, seconds)
        self._folder = folder
        self._max_large = max_large
        self._large_files = 0
        self._outgrown: set[tuple[int, Path]] = set()  # small files that await a large turn
        self._idle: list[Child] = []
        self._lock = threading.Lock()

    def evaluate(self, grader: Grader, submission: Path, answers: Path) -> Evaluation:
        return self._run_evaluation(evaluate, grader, submission, answers)

    def validate(self, grader: Grader, submission: Path, answers: Path) -> Evaluation:
        return self._run_evaluation(validate, grader, submission, answers)

    def digest(self, grader: Grader, submission: Path, answers: Path) -> Digest | None:
        work = _bind(digest_predictions, grader, submission, answers)
        [result] = self._results(work, submission, answers)
        return result  # type: ignore[no-any-return]

    def evaluate_and_digest(
        self,
        grader: Grader,
        submission: Path,
        answers: Path,
        on_evaluation: Callable[[Evaluation], object],
    ) -> Digest | None:
        """Evaluate and digest from one reading. `on_evaluation` is called before the digest.

        A file without a score has no digest, and neither has one whose digest passes a cap.
        """
        work = partial(_evaluate_and_digest, grader.to_dict(), submission, answers)
        with contextlib.closing(self._results(work, submission, answers)) as results:
            try:
                evaluation = next(results)
            except _OverMemoryLimit:
                on_evaluation(TOO_LARGE)
                return None
            on_evaluation(evaluation)
            try:
                [digest] = results
            except (GradingFault, GradersBusy):
                return None
        return digest  # type: ignore[no-any-return]

    def require_room(self, submission_bytes: Callable[[], int], answers: Path) -> None:
        """Raise `GradersBusy` now if grading would, so that the file need not be fetched."""
        if self._is_busy() and self._is_large(submission_bytes(), answers):
            raise GradersBusy

    def close(self) -> None:
        while child := self._pop_idle_child():
            child.close()

    def _run_evaluation(
        self, task: Callable[..., Evaluation], grader: Grader, submission: Path, answers: Path
    ) -> Evaluation:
        try:
            [result] = self._results(_bind(task, grader, submission, answers), submission, answers)
        except _OverMemoryLimit:
            return TOO_LARGE
        return result  # type: ignore[no-any-return]

    def _results(self, work: Work, submission: Path, answers: Path) -> Generator[Any]:
        # Each try may have another copy. A file of equal size only loses time by the mistake.
        file = _file_size(submission), answers
        slots, is_retry, yielded = self.large if self._is_large(*file) else self.small, False, 0
        while True:
            with self._acquire_slot(slots), self._borrow_child(new=is_retry) as child:
                if slots is self.large:
                    self._outgrown.discard(file)
                caps: dict[str, Any] = {
                    "memory_bytes": slots.memory_bytes,
                    "seconds": slots.seconds,
                }
                results = child.results(work, refusals=(GradingFault,), **caps)
                try:
                    with contextlib.closing(results):
                        for result in islice(results, yielded, None):
                            yielded += 1
                            yield result
                    return
                except WorkFailed as failure:
                    is_refusal = type(failure) is WorkFailed
                    is_final = child.calls == 1 or isinstance(failure, OutOfTime)
                    if is_final and (is_refusal or slots is self.large):
                        raise _to_grading_fault(failure, slots.memory_bytes) from None
            slots, is_retry = self.large, True
            if not yielded:  # a file that has its evaluation does not come back for it
                self._outgrown.add(file)

    def _is_large(self, submission_bytes: int, answers: Path) -> bool:
        return (
            submission_bytes + _file_size(answers) > SMALL_FILE_BYTES
            or (submission_bytes, answers) in self._outgrown
        )

    @contextlib.contextmanager
    def _acquire_slot(self, slots: Slots) -> Iterator[None]:
        is_large = slots is self.large
        with self._lock:
            if is_large and self._is_busy():
                raise GradersBusy
            self._large_files += is_large
        try:
            self._folder.mkdir(exist_ok=True)
            with _lock_any([self._folder / f"{slots.name}-{n}" for n in range(slots.count)]):
                yield
        finally:
            with self._lock:
                self._large_files -= is_large

    def _is_busy(self) -> bool:
        return self._max_large is not None and self._large_files >= self._max_large

    @contextlib.contextmanager
    def _borrow_child(self, *, new: bool) -> Iterator[Child]:
        child = (None if new else self._pop_idle_child()) or _start_child()
        try:
            yield child
        finally:
            # An idle process holds no slot, so it may keep little memory.
            if not child.is_alive:
                child.close()
            else:
                if child.calls >= MAX_CALLS or child.resident_bytes >= MAX_IDLE_BYTES:
                    child.close()
                    with contextlib.suppress(OSError):  # the next file starts its own
                        child = Child(lazy.load)  # so that a large file need not wait for imports
                with self._lock:
                    self._idle.append(child)

    def _pop_idle_child(self) -> Child | None:
        """Take the most recently used child, so that those which are not needed time out."""
        with self._lock:
            for child in [each for each in self._idle if not each.is_alive]:
                self._idle.remove(child)
                child.close()
            return self._idle.pop() if self._idle else None


def host_memory_bytes() -> int:
    """The machine's memory, or the container's limit if that is less."""
    import psutil

    limits = [path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(each) for each in limits if each.isdigit())])


@contextlib.contextmanager
def _lock_any(paths: list[Path]) -> Iterator[None]:
    """Wait for a lock on any of the files. The kernel frees it when its holder dies."""
    while True:
        for path in paths:
            with path.open("a") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(SLOT_POLL_SECONDS)


def _run_once(work: Work, memory_bytes: int, seconds: float) -> Evaluation:
    memory_bytes = min(memory_bytes, MAX_GRADING_BYTES)
    caps: dict[str, Any] = {"memory_bytes": memory_bytes, "seconds": seconds}
    with contextlib.closing(_start_child()) as child:
        try:
            result: Evaluation = next(child.results(work, refusals=(GradingFault,), **caps))
        except WorkFailed as failure:
            if isinstance(fault := _to_grading_fault(failure, memory_bytes), _OverMemoryLimit):
                return TOO_LARGE
            raise fault from None
    return result


def _start_child() -> Child:
    try:
        return Child()
    except OSError as error:
        raise GradingFault(f"The grading process could not start: {error}") from error


def _to_grading_fault(failure: WorkFailed, memory_bytes: int) -> GradingFault:
    if isinstance(failure, OutOfMemory) and memory_bytes >= MAX_GRADING_BYTES:
        return _OverMemoryLimit(TOO_LARGE.problems[0])
    if type(failure) is WorkFailed:  # the grader's own fault, in its own words
        return GradingFault(str(failure))
    output = failure.output if isinstance(failure, Crashed) else ""
    return GradingFault(f"Grading failed. {failure} {output}".strip())


def _file_size(path: Path) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:  # grading will say what is wrong with it
        return 0


def _bind(task: Callable[..., object], grader: Grader, submission: Path, answers: Path) -> Work:
    return partial(_run_task, task, grader.to_dict(), submission, answers)


def _run_task(
    task: Callable[..., object],
    declared: dict[str, Any],
    submission: Path,
    answers: Path,
    _: Progress,
) -> Iterator[object]:
    with short_lived_process():
        yield task(Grader.from_dict(declared), submission, answers)


def _evaluate_and_digest(
    declared: dict[str, Any], submission: Path, answers: Path, _: Progress
) -> Iterator[Evaluation | Digest | None]:
    with short_lived_process():
        grader = Grader.from_dict(declared)
        evaluation, rows = evaluate_with_rows(grader, submission, answers, scoring=True)
        yield evaluation
        yield digest_rows(grader, rows) if rows and evaluation.valid else None

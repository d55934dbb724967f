"""Preparing many competitions: the checks before any download, and then several at once."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from enum import StrEnum

import psutil

from benchmark import catalog
from benchmark.disk import room_in
from benchmark.kaggle.api import open_api
from benchmark.kaggle.downloads import download_size
from benchmark.kaggle.errors import DataWithheld, KaggleError, RulesNotAccepted
from benchmark.kaggle.slugs import competition_url
from benchmark.preparing.errors import PreparationError
from benchmark.preparing.manifest import DESCRIPTION
from benchmark.preparing.mlebench.preparation import REFUSALS, Preparation, Report
from benchmark.preparing.staging import clear_leftovers
from benchmark.public_files import PUBLIC_FILE_MODE
from benchmark.upstream import fetching
from benchmark.upstream.errors import UpstreamError
from graders.process import WorkFailed, call_in_child
from graders.units import GIB, describe_bytes

MEMORY_PER_JOB = 8 * GIB
TICK_SECONDS = 0.5
# Their recipes hold one more copy meanwhile: of an archive within the download, or of a table.
NEEDS_SCRATCH = (
    "billion-word-imputation",
    "facebook-recruiting-iii-keyword-extraction",
    "inaturalist-2019-fgvc6",
    "iwildcam-2019-fgvc6",
    "kuzushiji-recognition",
    "new-york-city-taxi-fare-prediction",
    "tensorflow-speech-recognition-challenge",
)


class State(StrEnum):
    WAITING = "waiting"
    WORKING = "working"
    PREPARED = "prepared"
    SKIPPED = "skipped"  # it was prepared already
    FAILED = "failed"


class _Stopped(Exception):
    pass


@dataclass
class Item:
    preparation: Preparation
    state: State = State.WAITING
    progress: tuple[str, int, int] = ("", 0, 0)
    message: str = ""  # what was made, or why nothing was
    notices: list[str] = field(default_factory=list)
    download_bytes: int = 0
    needs_rules: bool = False

    @property
    def id(self) -> str:
        return self.preparation.competition_id

    @property
    def result_bytes(self) -> int:
        """An estimate, and mostly a high one: a split leaves out Kaggle's own test set."""
        return round((catalog.competitions()[self.id].size_gb or 0) * 1e9) or self.download_bytes

    @property
    def rules_url(self) -> str:
        return f"{competition_url(self.id)}/rules"

    def fail(self, problem: object) -> None:
        self.state, self.message = State.FAILED, str(problem)


def default_jobs() -> int:
    """At least two, since a download needs no CPU."""
    return max(2, min(os.cpu_count() or 1, psutil.virtual_memory().total // MEMORY_PER_JOB, 4))


class Batch:
    """Call `survey`, `require_disk`, `fetch_texts` and `run`, in that order.

    `on_tick` is called often, in the caller's thread, and may raise to stop the work.
    """

    def __init__(
        self,
        preparations: Sequence[Preparation],
        *,
        jobs: int,
        on_tick: Callable[[str], object] = lambda _: None,
    ) -> None:
        self.items = [Item(each) for each in preparations]
        self.data_dir = preparations[0].data_dir
        self.texts_dir = fetching.texts_dir(self.data_dir)
        self.warnings: list[str] = []
        self._jobs, self._on_tick = jobs, on_tick
        self._stopping = threading.Event()

    def having(self, *states: State) -> list[Item]:
        return [item for item in self.items if item.state in states]

    def survey(self) -> None:
        """Find what is done, how large the other downloads are, and which Kaggle would refuse."""
        for item in self.items:
            self._on_tick(f"Checking the files of {item.id}")
            clear_leftovers(item.preparation.destination.resolve())
            if item.preparation.is_done():
                item.state, item.notices = State.SKIPPED, item.preparation.caveats()
            else:
                item.preparation.require_libraries()
        unasked = [item for item in self.having(State.WAITING) if item.preparation.needs_download]
        try:
            if unasked:
                self._ask_kaggle(unasked)
        except KaggleError as error:  # the credentials or the network, so it holds for all
            for item in unasked:
                item.fail(error)

    def _ask_kaggle(self, unasked: list[Item]) -> None:
        with open_api() as api:
            while unasked:
                item = unasked[0]
                self._on_tick(f"Asking Kaggle about {item.id}")
                try:
                    item.download_bytes = download_size(api, item.id) or item.result_bytes
                except RulesNotAccepted:
                    item.needs_rules, item.download_bytes = True, item.result_bytes
                except DataWithheld as error:
                    item.fail(error)
                unasked.pop(0)

    @property
    def queue(self) -> list[Item]:
        """The largest go first, while the disk is emptiest. Last, their rules may be accepted."""
        waiting = self.having(State.WAITING)
        return sorted(waiting, key=lambda item: (item.needs_rules, -item.download_bytes))

    def describe(self) -> str:
        queue, done = self.queue, len(self.having(State.SKIPPED))
        counts = f"To prepare: {len(queue)}." + f" Already prepared: {done}." * bool(done)
        if not queue:
            return counts
        kept = sum(
            item.result_bytes + item.download_bytes * item.preparation.keep_raw for item in queue
        )
        return (
            f"{counts} This fetches {describe_bytes(sum(map(_missing_bytes, queue)))}, keeps about "
            f"{describe_bytes(kept)} in {self.data_dir}, and needs about "
            f"{describe_bytes(self.peak_bytes)} of disk at most."
        )

    @property
    def peak_bytes(self) -> int:
        """The results so far, and the most that the jobs at work can need beside them."""
        peak = stored = 0
        passing: list[int] = []
        for item in self.queue:
            kept = _missing_bytes(item) * item.preparation.keep_raw
            stored += item.result_bytes + kept
            own = _missing_bytes(item) - kept + item.result_bytes * (item.id in NEEDS_SCRATCH)
            peak = max(peak, stored + own + sum(sorted(passing, reverse=True)[: self._jobs - 1]))
            passing.append(own)
        return peak

    def require_disk(self) -> None:
        """Refuse to download what cannot fit. A recipe checks its own needs exactly, later."""
        existing = next(each for each in (self.data_dir, *self.data_dir.parents) if each.exists())
        room = max(room_in(existing), 0)
        if any(map(_missing_bytes, self.queue)) and self.peak_bytes > room:
            raise PreparationError(
                f"This needs about {describe_bytes(self.peak_bytes)} of disk, and only "
                f"{describe_bytes(room)} can be spared in {self.data_dir}. Free some space, "
                "choose another folder, or prepare fewer competitions at a time."
            )

    def fetch_texts(self, upstream: fetching.Upstream) -> list[str]:
        """Get the prompts, descriptions and leaderboards that are missing. Returns the problems."""
        problems = []
        try:
            if missing := upstream.save(fetching.PROMPTS, self.texts_dir):
                self.warnings.append(f"{missing[0]} Agents get Medalboard's own prompt instead.")
            for item in self.items:
                self._on_tick(f"Fetching the description of {item.id}")
                problems += upstream.save(fetching.competition_files(item.id), self.texts_dir)
        except fetching.Unreachable as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{self.texts_dir} cannot be written to: {error.strerror}.")
        return problems

    def run(self, on_ready: Callable[[Item], object], on_ended: Callable[[Item], object]) -> None:
        """`on_ready` may install an item's data, or raise `UpstreamError` to fail it."""
        for item in self.having(State.SKIPPED, State.FAILED):
            self._finish(item, on_ready, on_ended)
        pool = ThreadPoolExecutor(self._jobs)
        try:
            pending = {pool.submit(self._work, item): item for item in self.queue}
            while pending:
                self._on_tick("")
                for future in wait(pending, TICK_SECONDS, FIRST_COMPLETED).done:
                    item = pending.pop(future)
                    _record(item, future)
                    self._finish(item, on_ready, on_ended)
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)

    def _work(self, item: Item) -> Report:
        def on_progress(stage: str, done: int, total: int) -> None:
            if self._stopping.is_set():
                raise _Stopped
            item.progress = (stage, done, total)

        item.state = State.WORKING
        # A process of its own has its own core, and if it runs out of memory it dies alone.
        return call_in_child(
            item.preparation.run,
            refusals=REFUSALS,
            memory_bytes=psutil.virtual_memory().total,
            on_progress=on_progress,
        )

    def _finish(
        self, item: Item, on_ready: Callable[[Item], object], on_ended: Callable[[Item], object]
    ) -> None:
        if item.state != State.FAILED:
            try:
                self._add_description(item)
                on_ready(item)
            except (OSError, UpstreamError) as error:
                item.fail(error)
        on_ended(item)

    def _add_description(self, item: Item) -> None:
        source = self.texts_dir / fetching.competition_files(item.id)[0]
        target = item.preparation.destination / DESCRIPTION
        if target.exists():
            return
        if source.exists():
            fetching.write_whole(target, source.read_bytes())
            target.chmod(PUBLIC_FILE_MODE)
        elif item.preparation.verify:
            advice = " To fetch it, run this again without --raw." * bool(item.preparation.raw)
            item.notices.append(f"It has no description for agents to read.{advice}")


def _missing_bytes(item: Item) -> int:
    return max(item.download_bytes - item.preparation.downloaded_bytes, 0)


def _record(item: Item, future: Future[Report]) -> None:
    try:
        report = future.result()
    except WorkFailed as failure:
        item.fail(failure)
    except RuntimeError as bug:  # a fault of one recipe must not end the others
        item.fail(f"Its recipe failed; please report this. {bug}")
    else:
        item.state, item.message = State.PREPARED, report.summary
        item.notices += report.notices

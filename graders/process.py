"""A child process that does one job and exits: how it behaves, and how its parent watches it."""

import atexit
import contextlib
import gc
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def short_lived() -> Iterator[None]:
    """Spare the work that pays off only in a long life. Enter it before NumPy is imported."""
    # No metric multiplies matrices of floats, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would search every imported object for cycles, and again at exit.
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def become_expendable(await_parents_end: Callable[[], object]) -> None:
    """Exit with the parent, and be the one that Linux ends when the machine is short of memory."""

    def exit_with_parent() -> None:
        await_parents_end()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def resident_bytes(pid: int) -> int:
    """0 once it has gone. Caps watch this, since polars reserves far more than it uses."""
    import psutil  # only parents need it

    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0

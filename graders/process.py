"""Settings for a process that grades one file and exits."""

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator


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

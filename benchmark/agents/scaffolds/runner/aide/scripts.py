"""Running the model's scripts, in place of AIDE's interpreter.

That one runs a script inside its own environment, never as `__main__`, and ends the search when a
script is killed for its memory.
"""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from aide.interpreter import ExecutionResult

KEPT_OUTPUT_BYTES = 16_000  # from each end; AIDE shows the model less than this


def run_script(code: str, folder: Path, seconds: float) -> ExecutionResult:
    script, output = folder / "runfile.py", folder.with_name("output.txt")
    script.write_text(code, encoding="utf-8", errors="replace")
    started = time.monotonic()
    with output.open("wb") as sink:
        process = subprocess.Popen(
            ["python3", script.name],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        status: int | None = process.wait(seconds)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        with suppress(ProcessLookupError):  # its workers too, which would keep the GPU's memory
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    took = time.monotonic() - started

    failure, ending = _describe_exit(status, took, seconds)
    return ExecutionResult([_head_and_tail(output), f"\n{ending}"], took, failure)


def _describe_exit(status: int | None, took: float, allowed: float) -> tuple[str | None, str]:
    if status is None:
        return "TimeoutError", f"TimeoutError: the script ran past its {allowed:.0f} seconds."
    if status == -signal.SIGKILL:
        return "MemoryError", "The script was killed, most likely for using too much memory."
    if status != 0:
        return "ScriptError", f"The script failed with exit status {status}."
    return None, f"Execution time: {took:.0f} seconds (the limit is {allowed:.0f})."


def _head_and_tail(output: Path) -> str:
    with output.open("rb") as file:
        head = file.read(KEPT_OUTPUT_BYTES)
        skipped = max(0, output.stat().st_size - 2 * KEPT_OUTPUT_BYTES)
        file.seek(skipped, os.SEEK_CUR)
        gap = f"\n... [{skipped} bytes left out] ...\n" if skipped else ""
        return (head + gap.encode() + file.read(KEPT_OUTPUT_BYTES)).decode(errors="replace")

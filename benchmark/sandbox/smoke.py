"""A few seconds in the real sandbox, to learn whether an image can start at all."""

import re
import time
from collections.abc import Collection
from dataclasses import replace

from benchmark.sandbox.errors import BadImage
from benchmark.sandbox.job import Job
from benchmark.sandbox.masking import mask_secrets
from benchmark.sandbox.sandbox import Sandbox

SMOKE_SECONDS = 5
LOG_LINES = 100
MAX_LOG_CHARACTERS = 20_000
# All that a container prints when the kernel will not execute its first program.
EXEC_FAILURE = re.compile(
    r"(exec \S+|standard_init_linux\.go:\d+: exec user process caused):? [^\n]{1,200}\n?"
)


def smoke_run(sandbox: Sandbox, job: Job, secrets: Collection[str] = ()) -> str:
    """Give the end of what the image printed. Raises `BadImage` only if it cannot start.

    An agent that starts and then crashes passes: it may only lack the data that it expects.
    """
    sandbox.remove()
    try:
        sandbox.launch(
            replace(job, has_own_cpus=False)
        )  # it is not placed, so none are kept for it
        while not sandbox.stop_if_late():
            time.sleep(0.2)
        # Masked first: the cut could leave half of a secret.
        log = mask_secrets(sandbox.log(last_lines=LOG_LINES), secrets)[-MAX_LOG_CHARACTERS:]
    except BadImage as error:  # the runtime can quote a variable
        raise BadImage(mask_secrets(str(error), secrets)) from None
    finally:
        sandbox.remove()
    if EXEC_FAILURE.fullmatch(log):
        raise BadImage(f"The image cannot start: {log.strip()}")
    return log

"""Exit status: 0 done, 1 refused, 2 wrong usage."""

import errno
import os
import select
import sys
from collections.abc import Sequence

from benchmark.upstream.errors import UpstreamError
from graders import GradingFault, UnknownGrader
from medalboard.commands import (
    agent,
    aggregate,
    backup,
    board,
    cancel,
    doctor,
    download,
    familiarity,
    grade,
    grade_sample,
    grant,
    import_,
    login,
    logout,
    logs,
    password,
    prepare,
    prune,
    rebuild,
    restore,
    run,
    score,
    serve,
    service,
    setup,
    status,
    submit,
    token,
    try_,
    worker,
    worker_env,
)
from medalboard.errors import Refused
from medalboard.terminal import write
from medalboard.usage import grouped_parser

ENTERING = (login, logout, board, submit, agent, run, status, logs, cancel, download)
WITHOUT_A_SITE = (try_, score, grade, grade_sample, aggregate, prepare)
RUNNING_A_SITE = (serve, setup, service, worker, worker_env, doctor)
MANAGING_A_SITE = (import_, token, password, grant, rebuild, familiarity, backup, restore, prune)
GROUPS = {
    "entering, on any site": ENTERING,
    "working without a site": WITHOUT_A_SITE,
    "running a site": RUNNING_A_SITE,
    "managing a site, on its machine": MANAGING_A_SITE,
}
COMMANDS = tuple(command for group in GROUPS.values() for command in group)
INTERRUPTED = 130  # as a shell reports SIGINT and SIGPIPE
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(arguments)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        if not _silence_closed_pipes():
            raise
        return PIPE_CLOSED


def _run(arguments: Sequence[str] | None) -> int:
    options = grouped_parser(GROUPS).parse_args(arguments)
    try:
        return int(options.run(options))
    except (Refused, GradingFault, UnknownGrader, UpstreamError) as refusal:
        sentence = str(refusal)
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sentence = f"{error.filename or 'A file'} cannot be used: {error.strerror}."
    except KeyboardInterrupt:
        return INTERRUPTED
    write(f"medalboard: {sentence}\n", sys.stderr)
    return 1


def _silence_closed_pipes() -> bool:
    """Python flushes them again at exit. False if the broken pipe was some other one."""
    outputs = select.poll()
    for stream in (sys.stdout, sys.stderr):
        outputs.register(stream, select.POLLERR)
    closed = outputs.poll(0)
    for descriptor, _ in closed:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return bool(closed)

"""The whole site on one machine: gunicorn, grading, detectors, the sweep and a worker."""

import http.client
import os
import shutil
import socket
import sys
from contextlib import closing, nullcontext
from pathlib import Path

from django.conf import settings
from django.core.management import call_command

from medalboard.errors import Refused
from medalboard.site import locked
from medalboard.supervisor import Supervisor
from medalboard.working import being_the_worker, describe, start_worker
from webapp.accounts.services import OPERATOR_NAME, first_operator_password
from webapp.celery import WORKER_ARGUMENTS
from webapp.competitions.starter import has_starter_suite
from webapp.core.broker import prepare_broker

HOST = "127.0.0.1"


def serve(*, port: int, keep_runs: bool, with_worker: bool = True) -> None:
    home = Path(settings.HOME)
    with locked(home / "serve.lock", holder="A site"):
        _require_free(port)
        worker = being_the_worker(keep_runs=keep_runs) if with_worker else nullcontext()
        with worker, Supervisor(home) as supervisor:
            _prepare(supervisor)
            if not supervisor.stopping:
                _run(supervisor, port, with_worker)
            print("Stopping.", flush=True)


def _prepare(supervisor: Supervisor) -> None:
    shutil.rmtree(settings.SCRATCH_DIR, ignore_errors=True)  # uploads that a crash cut short
    Path(settings.SCRATCH_DIR).mkdir(mode=0o700, exist_ok=True)
    call_command("collectstatic", interactive=False, clear=True, verbosity=0)
    prepare_broker()
    if not has_starter_suite():
        # In a process of its own, so that this one never holds scikit-learn or polars' threads.
        supervisor.run_once("starter suite's build", "django", "load_starter")


def _run(supervisor: Supervisor, port: int, with_worker: bool) -> None:
    password = first_operator_password()
    supervisor.start(
        "web server",
        "gunicorn",
        "webapp.wsgi",
        f"--bind={HOST}:{port}",
        "--workers=2",
        "--worker-class=gthread",  # a sync worker is killed during a long upload
        "--threads=8",
        "--graceful-timeout=3",
        "--no-control-socket",
        "--log-level=warning",
    )
    supervisor.start(
        "grader",
        "celery",
        "--app=webapp.celery",
        *WORKER_ARGUMENTS,
        f"--concurrency={min(max(os.cpu_count() or 1, 4), 8)}",
    )
    supervisor.start(
        "inspector",
        "celery",
        "--app=webapp.celery",
        *WORKER_ARGUMENTS,
        f"--queues={settings.REVIEW_QUEUE}",
        "--concurrency=2",
    )
    supervisor.start("sweep", "django", "sweep")
    agents = describe(start_worker(supervisor)) if with_worker else "left to `medalboard worker`"
    while not (supervisor.stopping or _answers(port)):
        supervisor.tend()
    if not supervisor.stopping:
        print(_welcome(port, password, agents), flush=True)
    while not supervisor.stopping:
        supervisor.tend()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Refused(f"Port {port} cannot be used: {cause}. Choose another with --port.") from None


def _answers(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False


def _welcome(port: int, password: str | None, agents: str) -> str:
    program = sys.argv[0] if Path(sys.argv[0]).name == "medalboard" else "medalboard"
    if password:
        sign_in = f"as {OPERATOR_NAME}, with the password {password}"
    else:
        sign_in = f"as {OPERATOR_NAME} (new password: {program} password {OPERATOR_NAME})"
    return (
        f"\nMedalboard is at http://{HOST}:{port}/\n\n"
        f"  Sign in  {sign_in}\n"
        f"  Agents   {agents}\n"
        f"  State    {settings.HOME}\n\n"
        "Press Ctrl-C to stop.\n"
    )

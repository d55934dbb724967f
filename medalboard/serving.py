"""The whole site on one machine: gunicorn, a Celery worker, the sweep and the gateway."""

import http.client
import os
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.core.management import call_command

from benchmark.sandbox.engine import PING_SECONDS, engine
from benchmark.sandbox.errors import EngineUnavailable
from medalboard.errors import Refused
from medalboard.site import locked
from medalboard.supervisor import Supervisor
from webapp.accounts.services import OPERATOR_NAME, first_operator_password
from webapp.competitions.starter import has_starter_suite
from webapp.core.broker import prepare_broker
from webapp.workers.shutdown import stop_sandboxes

HOST = "127.0.0.1"


def serve(*, port: int, keep_runs: bool) -> None:
    home = Path(settings.HOME)
    with locked(home / "serve.lock", wait=False):
        _require_free(port)
        with Supervisor(home) as supervisor:
            _prepare(supervisor)
            if not supervisor.stopping:
                _run(supervisor, port)
            print("Stopping.", flush=True)
        if not keep_runs and (stopped := stop_sandboxes()):
            print(f"Agent runs that were cut short, and begin again at the next start: {stopped}.")


def _prepare(supervisor: Supervisor) -> None:
    shutil.rmtree(settings.SCRATCH_DIR, ignore_errors=True)  # uploads that a crash cut short
    Path(settings.SCRATCH_DIR).mkdir(mode=0o700, exist_ok=True)
    call_command("collectstatic", interactive=False, clear=True, verbosity=0)
    prepare_broker()
    if not has_starter_suite():
        # In a process of its own, so that this one never holds scikit-learn or polars' threads.
        supervisor.run_once("starter suite's build", "django", "load_starter")


def _run(supervisor: Supervisor, port: int) -> None:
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
        "worker",
        "celery",
        "--quiet",
        "--app=webapp.celery",
        "worker",
        "--pool=threads",  # steps wait on the engine or on a child process
        f"--concurrency={min(max(os.cpu_count() or 1, 4), 8)}",
        "--without-gossip",
        "--without-heartbeat",
        "--without-mingle",
    )
    supervisor.start("sweep", "django", "sweep")
    if sys.platform == "linux":
        supervisor.start("gateway", "django", "gateway")
    while not (supervisor.stopping or _answers(port)):
        supervisor.tend()
    if not supervisor.stopping:
        print(_welcome(port, password), flush=True)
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


def _welcome(port: int, password: str | None) -> str:
    program = sys.argv[0] if Path(sys.argv[0]).name == "medalboard" else "medalboard"
    if password:
        sign_in = f"as {OPERATOR_NAME}, with the password {password}"
    else:
        sign_in = f"as {OPERATOR_NAME} (new password: {program} password {OPERATOR_NAME})"
    try:
        with engine(timeout=PING_SECONDS):
            docker = "connected, so agents can run"
    except EngineUnavailable as error:
        docker = f"no engine ({error}). Uploads work; agent runs will wait for one"
    return (
        f"\nMedalboard is at http://{HOST}:{port}/\n\n"
        f"  Sign in  {sign_in}\n"
        f"  Docker   {docker}\n"
        f"  State    {settings.HOME}\n\n"
        "Press Ctrl-C to stop.\n"
    )

"""gunicorn's worker and logger for the site. Its first process never starts Django.

Each connection has a thread, so that a slow client holds up no one else. Only a few threads run
Django at once: they take turns, and give theirs up while they wait for a client. Uploads have
turns of their own, so no page waits behind them.
"""

import logging.config
import resource
import socket
import struct
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import LifoQueue
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from gunicorn.glogging import Logger
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from webapp.settings.logs import LOGGING

MAX_CONNECTIONS = 2048  # for each process
FILES_PER_CONNECTION = 4
SILENCE_SECONDS = 300  # within a request, after which its client counts as gone
PLAIN_BODIES = ("application/json", "application/x-www-form-urlencoded")


class SiteLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        logging.config.dictConfig(LOGGING)
        self.error_log.handlers.clear()
        self.error_log.propagate = True

    def exception(self, *args: Any, **kwargs: Any) -> None:
        if not isinstance(sys.exception(), BlockingIOError):  # a client's silence is not our error
            super().exception(*args, **kwargs)


class SiteWorker(ThreadWorker):  # type: ignore[misc]
    wsgi: WSGIApplication

    def init_process(self) -> None:
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(files, MAX_CONNECTIONS * FILES_PER_CONNECTION)
        files = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most))
        self.worker_connections = min(MAX_CONNECTIONS, files // FILES_PER_CONNECTION)
        self.max_keepalived = self.worker_connections // 2
        self.cfg.set("threads", self.worker_connections)  # each starts when it is first needed
        super().init_process()

    def load_wsgi(self) -> None:
        super().load_wsgi()
        self.wsgi = taking_turns(self.wsgi, settings.WEB_THREADS)

    def handle(self, conn: Any) -> object:
        silence = struct.pack("ll", SILENCE_SECONDS, 0)
        with suppress(OSError):
            conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, silence)
        is_kept = super().handle(conn)
        connections.close_all()  # any that the thread opened outside a turn
        if not is_kept:
            # gunicorn would wait for the client's close in the one thread that accepts everyone.
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)
        return is_kept


def taking_turns(application: WSGIApplication, at_once: int) -> WSGIApplication:
    """Runs so many requests at once, and a quarter as many uploads beside them."""
    uploads, others = _lane(max(at_once // 4, 1)), _lane(at_once)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = int(environ.get("CONTENT_LENGTH") or 0)  # gunicorn has checked it
        is_upload = length and not environ.get("CONTENT_TYPE", "").startswith(PLAIN_BODIES)
        turn = _Turn(uploads if is_upload else others)
        environ["wsgi.input"] = _Body(environ["wsgi.input"], length, turn)
        turn.take()
        try:
            return application(environ, start_response)
        finally:
            turn.give_up()

    return serve


def _lane(turns: int) -> LifoQueue[BaseDatabaseWrapper]:
    """A turn is a database connection, which opens when it is first used and then stays open."""
    lane: LifoQueue[BaseDatabaseWrapper] = LifoQueue()
    for _ in range(turns):
        database = connections.create_connection(DEFAULT_DB_ALIAS)
        database.inc_thread_sharing()
        lane.put(database)
    return lane


class _Turn:
    def __init__(self, lane: LifoQueue[BaseDatabaseWrapper]) -> None:
        self._lane = lane
        self.database: BaseDatabaseWrapper | None = None

    def take(self) -> None:
        if self.database is None:
            connections.close_all()
            connections[DEFAULT_DB_ALIAS] = self.database = self._lane.get()
            self.database.close_if_unusable_or_obsolete()

    def give_up(self) -> None:
        if self.database is not None:
            del connections[DEFAULT_DB_ALIAS]
            self._lane.put(self.database)
            self.database = None


class _Body:
    """The request has no turn from its body's first byte to its last.

    Nothing is read ahead, so a view can still refuse an upload before it has been sent.
    """

    def __init__(self, stream: IO[bytes], length: int, turn: _Turn) -> None:
        self._stream, self._left, self._turn = stream, length, turn

    def read(self, size: int = -1) -> bytes:
        return self._receive(self._stream.read, size)

    def readline(self, size: int = -1) -> bytes:
        return self._receive(self._stream.readline, size)

    def _receive(self, read: Callable[[int], bytes], size: int) -> bytes:
        if not (size and self._left):
            return b""
        if self._turn.database and not self._turn.database.in_atomic_block:
            self._turn.give_up()
        block = b""
        try:
            if not (block := read(size)):
                raise ConnectionAbortedError("The request's body was cut short.")
            self._left -= len(block)
        finally:
            if not (block and self._left):
                self._turn.take()
        return block

"""gunicorn's worker and logger for the site. Its first process never starts Django.

Each connection has a thread, so that a slow client holds up no one else. Only a few threads run
Django at once: each takes a slot, and releases it while it waits for a client or stores a
large file. Uploads have slots of their own, so no page waits behind them.
"""

import logging.config
import resource
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import LifoQueue
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from gunicorn.glogging import Logger
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from webapp.core.tasks.threads import long_copy
from webapp.settings.operations import LOGGING

MAX_CONNECTIONS = 2048  # for each process
FILES_PER_CONNECTION = 4
SILENCE_SECONDS = 300  # within a request, after which its client counts as gone
PLAIN_BODIES = ("application/json", "application/x-www-form-urlencoded")

_copying = threading.Lock()  # each copy to a bucket holds several of its parts in memory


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
        files, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(files, MAX_CONNECTIONS * FILES_PER_CONNECTION)
        files = wanted if hard_limit == resource.RLIM_INFINITY else min(wanted, hard_limit)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard_limit))
        self.worker_connections = min(MAX_CONNECTIONS, files // FILES_PER_CONNECTION)
        self.max_keepalived = self.worker_connections // 2
        self.cfg.set("threads", self.worker_connections)  # each starts when it is first needed
        super().init_process()

    def load_wsgi(self) -> None:
        super().load_wsgi()
        self.wsgi = limit_concurrency(self.wsgi, settings.WEB_THREADS)

    def handle(self, conn: Any) -> object:
        silence = struct.pack("ll", SILENCE_SECONDS, 0)
        with suppress(OSError):
            conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, silence)
        keep_alive = super().handle(conn)
        connections.close_all()  # any that the thread opened without a slot
        if not keep_alive:
            # gunicorn would wait for the client's close in the one thread that accepts everyone.
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)
        return keep_alive


def limit_concurrency(application: WSGIApplication, at_once: int) -> WSGIApplication:
    """Run so many requests at once, and a quarter as many uploads beside them."""
    uploads, others = _make_slots(max(at_once // 4, 1)), _make_slots(at_once)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = int(environ.get("CONTENT_LENGTH") or 0)  # gunicorn has checked it
        is_upload = length and not environ.get("CONTENT_TYPE", "").startswith(PLAIN_BODIES)
        slot = _Slot(uploads if is_upload else others)
        environ["wsgi.input"] = _RequestBody(environ["wsgi.input"], length, slot)
        long_copy.set(slot.set_aside)
        slot.acquire()
        try:
            return application(environ, start_response)
        finally:
            slot.release()

    return serve


def _make_slots(count: int) -> LifoQueue[BaseDatabaseWrapper]:
    """Each slot is a database connection, which opens when it is first used and then stays open."""
    slots: LifoQueue[BaseDatabaseWrapper] = LifoQueue()
    for _ in range(count):
        database = connections.create_connection(DEFAULT_DB_ALIAS)
        database.inc_thread_sharing()
        slots.put(database)
    return slots


class _Slot:
    def __init__(self, slots: LifoQueue[BaseDatabaseWrapper]) -> None:
        self._slots = slots
        self.database: BaseDatabaseWrapper | None = None

    def acquire(self) -> None:
        if self.database is None:
            connections.close_all()
            connections[DEFAULT_DB_ALIAS] = self.database = self._slots.get()
            self.database.close_if_unusable_or_obsolete()

    def release(self) -> None:
        if self.database is not None:
            del connections[DEFAULT_DB_ALIAS]
            self._slots.put(self.database)
            self.database = None

    def release_unless_in_transaction(self) -> None:
        if self.database and not self.database.in_atomic_block:
            self.release()

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        self.release_unless_in_transaction()
        try:
            with _copying:
                yield
        finally:
            self.acquire()


class _RequestBody:
    """A body that releases its request's slot from its first byte to its last.

    Nothing is read ahead, so a view can still refuse an upload before it has been sent.
    """

    def __init__(self, stream: IO[bytes], length: int, slot: _Slot) -> None:
        self._stream, self._left, self._slot = stream, length, slot

    def read(self, size: int = -1) -> bytes:
        return self._receive(self._stream.read, size)

    def readline(self, size: int = -1) -> bytes:
        return self._receive(self._stream.readline, size)

    def _receive(self, read: Callable[[int], bytes], size: int) -> bytes:
        if not (size and self._left):
            return b""
        self._slot.release_unless_in_transaction()
        block = b""
        try:
            if not (block := read(size)):
                raise ConnectionAbortedError("The request's body was cut short.")
            self._left -= len(block)
        finally:
            if not (block and self._left):
                self._slot.acquire()
        return block

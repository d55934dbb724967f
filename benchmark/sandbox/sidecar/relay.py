"""Passes the agent's loopback connections to the gateway's Unix socket, unread."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

MAX_CONNECTIONS = 128
# An agent's call waits this long for a gateway that is restarting.
GATEWAY_WAIT_SECONDS = 600
MISSED_AFTER_SECONDS = 30  # by when a client may have given up
BLOCK_BYTES = 64 * 1024


def listen(port: int) -> socket.socket:
    listener = socket.create_server(("127.0.0.1", port))
    # Connections inherit it. Without it, a stream's second piece waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def relay_forever(
    listener: socket.socket, gateway_path: str, sandbox_name: str, missed: Callable[[], None]
) -> None:
    slots = threading.Semaphore(MAX_CONNECTIONS)

    def serve(agent: socket.socket) -> None:
        try:
            with suppress(OSError), agent, _connect(gateway_path, missed) as gateway:
                # The first line says who calls. It comes from us, so the agent cannot forge it.
                gateway.sendall(f"{sandbox_name}\n".encode())
                upload = threading.Thread(target=_pump, args=(agent, gateway), daemon=True)
                upload.start()
                _pump(gateway, agent)
                upload.join(timeout=5)
                agent.shutdown(socket.SHUT_RDWR)
        finally:
            slots.release()

    while slots.acquire():
        threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()


def _connect(path: str, missed: Callable[[], None]) -> socket.socket:
    began = time.monotonic()
    while True:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(path)
        except OSError:
            connection.close()
            waited = time.monotonic() - began
            if waited > MISSED_AFTER_SECONDS:
                missed()
            if waited > GATEWAY_WAIT_SECONDS:
                raise
            time.sleep(0.2)
        else:
            return connection


def _pump(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while block := source.recv(BLOCK_BYTES):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)

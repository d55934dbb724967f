"""A proxy on loopback between the client and a site, which fails as a test tells it to."""

import http.client
import json
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT_REQUEST, LOSE_REPLY, CUT_REPLY, DAMAGE = "cut request", "lose reply", "cut reply", "damage"


@dataclass
class Seen:
    method: str
    path: str
    headers: Message


@dataclass
class Answer:
    """Given by the relay itself."""

    status: int
    body: dict | bytes = b""
    headers: dict = field(default_factory=dict)


class Relay(ThreadingHTTPServer):
    def __init__(self, site=None, *, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.site = site
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.seen = []
        self._plans = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def plan(self, method, part_of_path, *faults):
        """One for each such request. None passes it on, and a function is called for its fault."""
        self._plans.append((method, part_of_path, list(faults)))

    def requests(self, method, part_of_path=""):
        return [each for each in self.seen if each.method == method and part_of_path in each.path]

    def fault_for(self, seen):
        self.seen.append(seen)
        for method, part_of_path, faults in self._plans:
            if faults and method == seen.method and part_of_path in seen.path:
                fault = faults.pop(0)
                return fault() if callable(fault) else fault
        return None


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        fault = self.server.fault_for(Seen(self.command, self.path, self.headers))
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length // 2 if fault == CUT_REQUEST else length)
        if fault == DAMAGE:
            body = bytes([body[0] ^ 1]) + body[1:]
        answer = (
            fault if isinstance(fault, Answer) else self._pass_on(body, is_cut=len(body) < length)
        )
        if answer is None or fault == LOSE_REPLY:
            return
        content = (
            answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        )
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == CUT_REPLY else content)

    def _pass_on(self, body, *, is_cut):
        if self.server.site is None:
            return Answer(418)
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.site.port)) as site:
                site.request(self.command, self.path, body or None, dict(self.headers))
                if is_cut:
                    return None
                reply = site.getresponse()
                own = ("connection", "content-length", "transfer-encoding")
                headers = {k: v for k, v in reply.getheaders() if k.lower() not in own}
                return Answer(reply.status, reply.read(), headers)
        except (OSError, http.client.HTTPException):
            return Answer(502, b"<h1>Bad Gateway</h1>")

    do_DELETE = do_GET = do_PATCH = do_POST = _serve  # noqa: N815

    def log_message(self, *arguments):
        pass

"""A stand-in for one repository on GitHub: its raw files, and Git LFS's batch and basic transfer.

Written from git-lfs's docs/api. As in MLE-bench, every CSV file is kept in LFS.
"""

import hashlib
import json
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.kaggle_server import Cut, Reply

REPOSITORY = "/openai/mle-bench"
LFS_TYPE = "application/vnd.git-lfs+json"


def pointer_to(content):
    return (
        "version https://git-lfs.github.com/spec/v1\n"
        f"oid sha256:{hashlib.sha256(content).hexdigest()}\nsize {len(content)}\n"
    ).encode()


class GitHubServer:
    """`files` are those of the commit, by path. Calls are named "raw", "batch" and "object"."""

    def __init__(self, commit, files):
        self.commit, self.files, self.calls = commit, files, []
        self._faults = defaultdict(deque)

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}{REPOSITORY}"
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, name, *faults):
        self._faults[name].extend(faults)

    def answer(self, path, headers, body):
        objects = {hashlib.sha256(each).hexdigest(): each for each in self.files.values()}
        if path == f"{REPOSITORY}.git/info/lfs/objects/batch":
            return "batch", self._batch(headers, json.loads(body), objects)
        if path.startswith("/objects/"):
            is_signed = headers.get("X-Signature") == "stand-in"
            return "object", Reply(200, objects[path.split("/")[2]]) if is_signed else Reply(403)
        name = path.removeprefix(f"{REPOSITORY}/raw/{self.commit}/")
        if name not in self.files:
            return "raw", Reply(404, b"404: Not Found")
        content = self.files[name]
        return "raw", Reply(200, pointer_to(content) if name.endswith(".csv") else content)

    def _batch(self, headers, request, objects):
        if not headers["Accept"] == headers["Content-Type"] == LFS_TYPE:
            return Reply(406, {"message": "Not acceptable"})
        assert request["operation"] == "download"
        for each in request["objects"]:
            if len(objects.get(each["oid"], b"")) == each["size"]:
                address = f"http://127.0.0.1:{self.port}/objects/{each['oid']}"
                action = {"href": address, "header": {"X-Signature": "stand-in"}, "expires_in": 60}
                each["actions"] = {"download": action}
            else:
                each["error"] = {"code": 404, "message": "Object does not exist on the server"}
        return Reply(200, {"objects": request["objects"]})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github = self.server.github
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, reply = github.answer(self.path, self.headers, body)
        github.calls.append(name)
        fault = github._faults[name].popleft() if github._faults[name] else None
        reply = fault if isinstance(fault, Reply) else reply
        content = json.dumps(reply.body).encode() if isinstance(reply.body, dict) else reply.body
        self.send_response(reply.status)
        for header, value in {"Content-Length": len(content), **(reply.headers or {})}.items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(content[: fault.after] if isinstance(fault, Cut) else content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

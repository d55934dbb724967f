"""A stand-in for Kaggle's API on loopback, written from the source of its client, kagglesdk.

    with KaggleServer({"pets": Competition(archive=zipped, scores=[0.9, 0.8])}) as kaggle:
        subprocess.run(command, env=os.environ | kaggle.environment)

As on Kaggle, calls are POSTs of JSON, and a download is a redirect to a signed address on
another server.
"""

import base64
import hashlib
import json
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "KGAT_stand-in-access-token"
REFRESH_TOKEN = "KGRT_stand-in-refresh-token"
USERNAME, KEY = "operator", "stand-in-legacy-key"
SIGNATURE = "X-Goog-Signature=stand-in-signature"
DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 20, 200

COMPETITIONS = "/v1/competitions.CompetitionApiService/"
KERNELS = "/v1/kernels.KernelsApiService/"
NEW_TOKEN = "/v1/users.AccountService/GenerateAccessToken"
AUTHORIZATIONS = {
    f"Bearer {TOKEN}",
    "Basic " + base64.b64encode(f"{USERNAME}:{KEY}".encode()).decode(),
}


@dataclass
class Notebook:
    ref: str  # user/slug
    source: str | None  # None: listed, but withdrawn since
    title: str = "A notebook"
    author: str = "Its author"
    votes: int = 0
    language: str = "python"
    kind: str = "script"  # or "notebook", whose source is the JSON of an .ipynb


@dataclass
class Competition:
    archive: bytes | None = None
    scores: Sequence[float | str | None] = ()  # the private leaderboard, best first
    rules_accepted: bool = True
    deadline: str | None = "2020-01-31T23:59:00Z"
    public_scores: Sequence[float | str | None] | None = None  # None: unlike the private ones
    team_count: int | None = None  # None: as many as there are scores
    notebooks: Sequence[Notebook] = ()


@dataclass
class Reply:
    """An answer to give in place of the right one. A dict is sent as JSON."""

    status: int
    body: dict | bytes = b""
    headers: dict | None = None


@dataclass
class Cut:
    """Close the connection, or fall silent, after so many bytes of the right answer's body."""

    after: int = 0
    stall: bool = False


@dataclass
class Call:
    name: str  # the API's method, or "file"
    body: dict
    headers: dict


def error(status, message="", **headers):
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Reply(status, {"code": status, "message": message}, headers)


class KaggleServer:
    def __init__(self, competitions=None):
        self.competitions = dict(competitions or {})
        self.calls = []
        self.strays = []
        self.closing = threading.Event()
        self._faults = defaultdict(deque)

    def __enter__(self):
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)]
        for server in self._servers:
            server.kaggle = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.ports = [server.server_port for server in self._servers]
        self.url, self._storage_url = (f"http://127.0.0.1:{port}" for port in self.ports)
        return self

    def __exit__(self, *_):
        self.closing.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()
        assert not self.strays, f"A process tried to leave this machine, for {self.strays}"

    @property
    def environment(self):
        """Points a process here. Should it try any HTTPS address instead, it comes here too."""
        return {
            "KAGGLE_API_ENDPOINT": self.url,
            "KAGGLE_API_TOKEN": TOKEN,
            **dict.fromkeys(("https_proxy", "HTTPS_PROXY"), self.url),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost"),
        }

    def fail(self, name, *faults):
        """Meet the next calls of this method, or of "file", with these. None lets one pass."""
        self._faults[name].extend(faults)

    def calls_to(self, name):
        return [call for call in self.calls if call.name == name]

    def next_fault(self, name):
        return self._faults[name].popleft() if self._faults[name] else None

    def answer_call(self, path, body, headers):
        if path == NEW_TOKEN:
            if body.get("refreshToken") != REFRESH_TOKEN:
                return error(401, "Unauthenticated")
            return Reply(200, {"token": TOKEN, "expiresIn": 43200, "userName": USERNAME})
        answer = {
            f"{COMPETITIONS}GetCompetition": self._describe,
            f"{COMPETITIONS}GetLeaderboard": self._leaderboard,
            f"{COMPETITIONS}DownloadDataFiles": self._redirect,
            f"{KERNELS}ListKernels": self._list_notebooks,
            f"{KERNELS}GetKernel": self._notebook,
        }.get(path)
        if answer is None:
            return Reply(404, b"<html>Not found</html>", {"Content-Type": "text/html"})
        if headers.get("Authorization") not in AUTHORIZATIONS:
            return error(401, "Unauthenticated")
        if path.startswith(KERNELS):
            return answer(body)
        if body.get("competitionName") not in self.competitions:
            return error(403, "Permission 'competitions.get' was denied")
        return answer(self.competitions[body["competitionName"]], body)

    def answer_file(self, path, headers):
        address = urlsplit(path)
        if address.query != SIGNATURE:
            return Reply(403)
        archive = self.competitions[address.path.split("/")[1]].archive
        version = f'"{hashlib.sha256(archive).hexdigest()}"'
        sent = {"Content-Type": "application/zip", "ETag": version, "Accept-Ranges": "bytes"}
        if "Range" not in headers or headers.get("If-Range", version) != version:
            return Reply(200, archive, sent)
        start = int(headers["Range"].removeprefix("bytes=").removesuffix("-"))
        sent["Content-Range"] = f"bytes {start}-{len(archive) - 1}/{len(archive)}"
        return Reply(206, archive[start:], sent)

    def _describe(self, competition, body):
        described = {
            "ref": f"https://www.kaggle.com/competitions/{body['competitionName']}",
            "deadline": competition.deadline,
            "teamCount": competition.team_count or len(competition.scores),
            "userHasEntered": competition.rules_accepted,
        }
        return Reply(200, _without_defaults(described))

    def _leaderboard(self, competition, body):
        scores = competition.scores
        if body.get("overridePublic"):
            scores = competition.public_scores or ["0.12345"] * len(scores)
        start = int(body.get("pageToken", "from-0").removeprefix("from-"))
        end = start + min(body.get("pageSize", DEFAULT_PAGE_SIZE), MAX_PAGE_SIZE)
        teams = [
            {"teamId": 1000 + n, "teamName": f"Team {n}", "submissionDate": "2020-01-30T08:00:00Z"}
            | ({} if score is None else {"score": str(score)})
            for n, score in enumerate(scores[start:end], start)
        ]
        token = f"from-{end}" if end < len(scores) else ""
        return Reply(200, _without_defaults({"submissions": teams, "nextPageToken": token}))

    def _list_notebooks(self, body):
        notebooks = self.competitions.get(body.get("competition"), Competition()).notebooks
        if body.get("sortBy") == "VOTE_COUNT":
            notebooks = sorted(notebooks, key=lambda notebook: -notebook.votes)
        listed = [
            {"ref": each.ref, "title": each.title, "author": each.author, "totalVotes": each.votes}
            for each in notebooks[: body.get("pageSize", DEFAULT_PAGE_SIZE)]
        ]
        return Reply(200, _without_defaults({"kernels": list(map(_without_defaults, listed))}))

    def _notebook(self, body):
        ref = f"{body['userName']}/{body['kernelSlug']}"
        for competition in self.competitions.values():
            for each in competition.notebooks:
                if each.ref == ref and each.source is not None:
                    blob = {"source": each.source, "language": each.language}
                    blob |= {"kernelType": each.kind, "slug": body["kernelSlug"]}
                    return Reply(200, {"metadata": {"ref": ref}, "blob": blob})
        return error(403, "Permission 'kernels.get' was denied")

    def _redirect(self, competition, body):
        if not competition.rules_accepted:
            return error(403, "You must accept this competition's rules before you can download.")
        if competition.archive is None:
            return error(404, "Not found")
        location = f"{self._storage_url}/{body['competitionName']}/archive.zip?{SIGNATURE}"
        return Reply(302, headers={"Location": location})


def _without_defaults(message):
    """Protocol buffers leave out of their JSON whatever is empty, false or zero."""
    return {name: value for name, value in message.items() if value}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.kaggle.answer_call(self.path, body, self.headers)
        self._send(self.path.rpartition("/")[2], body, reply)

    def do_GET(self):
        self._send("file", {}, self.server.kaggle.answer_file(self.path, self.headers))

    def do_CONNECT(self):
        self.server.kaggle.strays.append(self.path)
        self.send_error(403)

    def _send(self, name, asked, reply):
        kaggle = self.server.kaggle
        kaggle.calls.append(Call(name, asked, dict(self.headers)))
        fault = kaggle.next_fault(name)
        if isinstance(fault, Reply):
            reply = fault
        body, headers = reply.body, dict(reply.headers or {})
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        self.send_response(reply.status)
        for header, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(header, value)
        try:
            self.end_headers()
            self.wfile.write(body[: fault.after] if isinstance(fault, Cut) else body)
        except ConnectionError:
            return  # the client gave up
        if isinstance(fault, Cut) and fault.stall:
            kaggle.closing.wait()

    def log_message(self, *_):
        pass

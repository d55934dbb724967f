"""A stand-in for GitHub's OAuth web flow on loopback, with Enterprise Server's paths.

As GitHub's docs say, a code works once, and a bad one is answered with an `error` in the body.
"""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_ID, SECRET, TOKEN = "stand-in-client", "stand-in-secret", "gho_stand-in"


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.profile = {"id": 7, "login": "coder", "name": None, "email": None}
        self.emails = [
            {"email": "coder@example.org", "primary": True, "verified": True},
            {"email": "work@example.org", "primary": False, "verified": True},
        ]
        self.consents = True
        self.codes = {}

    @property
    def environment(self):
        return {
            "MEDALBOARD_GITHUB_URL": self.url,
            "MEDALBOARD_GITHUB_CLIENT_ID": CLIENT_ID,
            "MEDALBOARD_GITHUB_SECRET": SECRET,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, github = urlsplit(self.path), self.server
        if url.path == "/login/oauth/authorize":
            self._authorize(dict(parse_qsl(url.query)))
        elif self.headers["Authorization"] not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
            self._reply(401, {"message": "Requires authentication"})
        else:
            known = {"/api/v3/user": github.profile, "/api/v3/user/emails": github.emails}
            self._reply(200, known[url.path])

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.codes.pop(sent["code"], None)
        digest = hashlib.sha256(sent.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if (sent["client_id"], sent["client_secret"]) != (CLIENT_ID, SECRET):
            self._reply(200, {"error": "incorrect_client_credentials"})
        elif not asked or asked["code_challenge"] != challenge:
            self._reply(200, {"error": "bad_verification_code"})
        elif asked["redirect_uri"] != sent["redirect_uri"]:
            self._reply(200, {"error": "redirect_uri_mismatch"})
        else:
            self._reply(
                200, {"access_token": TOKEN, "token_type": "bearer", "scope": asked["scope"]}
            )

    def _authorize(self, asked):
        code = secrets.token_hex(10)
        self.server.codes[code] = asked
        answer = {"code": code} if self.server.consents else {"error": "access_denied"}
        query = urlencode({**answer, "state": asked["state"]})
        self._reply(302, {}, Location=f"{asked['redirect_uri']}?{query}")

    def _reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass

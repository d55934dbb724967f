"""Uploads that stop in the middle of their body."""

import http.client
import json

from urllib3 import encode_multipart_formdata


class PausedUpload:
    def __init__(self, connection, token, competition, file):
        fields = {"name": "files", "competition": competition, "file": ("s.csv", file)}
        body, kind = encode_multipart_formdata(fields)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        headers["Content-Length"] = str(len(body))
        sent = len(body) - len(file) // 2
        self.connection, self._rest = connection, body[sent:]
        connection.request("POST", "/api/v1/submissions/", body[:sent], headers)

    def finish(self):
        self.connection.send(self._rest)
        return self.reply()

    def reply(self):
        """Its status and its JSON."""
        response = self.connection.getresponse()
        return response.status, json.load(response)


def connect(port, seconds=180):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=seconds)

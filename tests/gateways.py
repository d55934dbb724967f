"""A gateway as an agent meets it, on a loopback port behind the real relay, with no container."""

import json
import os
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property

import openai
import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import graders
from benchmark.sandbox.access import PLACEHOLDER_KEY, Access, Api, Network, Price, Route
from benchmark.sandbox.gateway.server import Gateway
from benchmark.sandbox.sidecar import protocol, relay
from benchmark.sandbox.usage import TRANSCRIPT_FILE, read_usage
from benchmark.sandbox.workspace import Workspace, gateway_dir

KEY = "sk-test-Zq81mXw4Tb7Lr2Vn9Hc5"
CLIENT_OPTIONS = {"api_key": PLACEHOLDER_KEY, "max_retries": 0, "timeout": 20}
PRICE = Price(input=2, output=10, cache_read=0.5, cache_write=4)


def model_access(url, *, key=KEY, **fields):
    routes = {
        "gpt": Route(Api.OPENAI, f"{url}/v1", "gpt-real", key, PRICE),
        "claude": Route(Api.ANTHROPIC, url, "claude-real", key, PRICE),
        "unpriced": Route(Api.OPENAI, f"{url}/v1", "local-real", ""),
    }
    return Access(**{"network": Network.MODELS, "routes": routes} | fields)


@cache
def service_account_key():
    return rsa.generate_private_key(65537, 2048)


def service_account_file():
    pem = service_account_key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "our-lab",
        "private_key_id": "key-1",
        "private_key": pem.decode(),
        "client_email": "agents@our-lab.iam.gserviceaccount.test",
        "token_uri": "https://tokens.test/",
    }
    return json.dumps(account, indent=2)


@contextmanager
def relayed(space):
    """The port of a relay for this sandbox."""
    folder = os.open(gateway_dir(space.root), os.O_RDONLY)

    def serve():
        with suppress(OSError):
            path = f"/proc/self/fd/{folder}/{protocol.SOCKET}"
            relay.relay_forever(
                listener, lambda: relay.connect_locally(path, space.name), lambda: None
            )

    with relay.listen(0) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            os.close(folder)


class Run(ExitStack):
    """One sandbox's workspace, gateway and clients. Set `access` to change what it may reach."""

    def __init__(self, root, access, **options):
        super().__init__()
        self.access, self._options = access, options
        self.space = Workspace(root, "medalboard-test-1")
        self.space.folder.mkdir(parents=True)
        self._start()
        self.callback(self._stop)
        self.port = self.enter_context(relayed(self.space))
        self.url = f"http://127.0.0.1:{self.port}"

    def _start(self):
        root = self.space.root
        self.gateway = Gateway(root, graders.validate, lambda _: self.access, **self._options)
        threading.Thread(target=self.gateway.serve_forever, args=(0.01,), daemon=True).start()

    def _stop(self):
        self.gateway.shutdown()
        self.gateway.server_close()

    @cached_property
    def openai(self):
        return self.enter_context(openai.OpenAI(base_url=f"{self.url}/v1", **CLIENT_OPTIONS))

    @cached_property
    def anthropic(self):
        from anthropic import Anthropic  # it takes seconds, too long for collecting

        return self.enter_context(Anthropic(base_url=self.url, **CLIENT_OPTIONS))

    def post(self, path, **body):
        return urllib3.request("POST", self.url + path, json=body, retries=False, timeout=60)

    def restart(self):
        self._stop()
        self._start()
        for client in ("openai", "anthropic"):  # their connections were to the old gateway
            vars(self).pop(client, None)

    @property
    def usage(self):
        return read_usage(self.space)

    @property
    def transcript(self):
        lines = (self.space.folder / TRANSCRIPT_FILE).read_text().splitlines()
        return [json.loads(line) for line in lines]

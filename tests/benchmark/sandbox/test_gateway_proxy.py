"""The proxy. Every name here resolves, through a stand-in, to the test's own loopback server."""

import http.client
import socket
import ssl
from contextlib import closing
from dataclasses import replace

import pytest
import requests

from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.gateway import proxy
from benchmark.sandbox.gateway.proxy import Dialer, host_pattern
from benchmark.sandbox.mirror_rules import Rules
from tests.gateways import Run
from tests.model_server import ModelServer, Raw
from tests.site import wait_for

WEIGHTS = bytes(range(256)) * 4096


@pytest.fixture
def server():
    with ModelServer(lambda request: Raw(200, WEIGHTS)) as server:
        yield server


@pytest.fixture
def looked_up():
    return []


@pytest.fixture
def start(tmp_path, server, looked_up):
    def resolve(host):
        looked_up.append(host)
        return ["127.0.0.1"]

    def start(**rule):
        listed = (f"*.weights.test:{server.server_port}",)
        access = Access(Network.ALLOWLIST, allowed_hosts=listed)
        return Run(tmp_path, access, dialer=Dialer(resolve, **rule))

    return start


@pytest.fixture
def run(start):
    with start(may_reach=lambda address: address == "127.0.0.1") as run:
        yield run


def fetch(run, authority, *, tunnel):
    with closing(http.client.HTTPConnection("127.0.0.1", run.port, timeout=20)) as connection:
        if tunnel:
            connection.set_tunnel(authority)
        try:
            connection.request("GET", "/model" if tunnel else f"http://{authority}/model")
        except OSError as refusal:
            return int(str(refusal).split()[3]), b""
        response = connection.getresponse()
        return response.status, response.read()


both_ways = pytest.mark.parametrize("tunnel", [False, True])


@both_ways
def test_a_listed_host_is_reached_and_logged(run, server, tunnel):
    authority = f"cdn.weights.test:{server.server_port}"
    assert fetch(run, authority, tunnel=tunnel) == (200, WEIGHTS)
    wait_for(lambda: run.usage.hosts[authority].bytes_received > len(WEIGHTS), "the count", 20)
    assert (run.usage.hosts[authority].allowed, server.requests[0].path) == (1, "/model")


@both_ways
@pytest.mark.parametrize(
    "host", ["labels.test", "weights.test", "cdn.weights.test.labels.test", "xweights.test"]
)
def test_any_other_host_is_refused_before_it_is_looked_up(run, server, looked_up, tunnel, host):
    authority = f"{host}:{server.server_port}"
    assert fetch(run, authority, tunnel=tunnel)[0] == 403
    assert (looked_up, server.requests, run.usage.hosts[authority].refused) == ([], [], 1)


@both_ways
def test_a_listed_name_with_a_private_address_is_refused(start, server, tunnel):
    with start() as run:
        assert fetch(run, f"cdn.weights.test:{server.server_port}", tunnel=tunnel)[0] == 403
    assert server.requests == []


@pytest.mark.parametrize("network", [Network.OFFLINE, Network.MODELS])
def test_other_tracks_have_no_proxy(run, server, network):
    run.access = replace(run.access, network=network)
    assert fetch(run, f"cdn.weights.test:{server.server_port}", tunnel=True)[0] == 403


def test_a_plain_request_cannot_name_another_site_of_the_same_server(run, server):
    authority = f"cdn.weights.test:{server.server_port}"
    with closing(http.client.HTTPConnection("127.0.0.1", run.port, timeout=20)) as connection:
        connection.request("GET", f"http://{authority}/", headers={"Host": "labels.test"})
        connection.getresponse().read()
    assert server.requests[0].headers.get_all("Host") == [authority]


def test_a_client_that_tunnels_to_the_gateway_itself_is_served(run, looked_up):
    with closing(http.client.HTTPConnection("127.0.0.1", run.port, timeout=20)) as connection:
        connection.set_tunnel("localhost:5000")
        connection.request("GET", "/health")
        assert (connection.getresponse().status, run.usage.hosts, looked_up) == (200, {}, [])


def test_only_public_addresses_count_as_public():
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "junk",
    ]
    public = ["93.184.216.34", "2606:2800:220:1::1"]
    assert list(filter(proxy.is_public, private + public)) == public


def test_a_pattern_without_a_port_covers_the_web_only():
    listed = [proxy.is_listed("a.test", port, ["a.test"]) for port in (80, 443, 22)]
    assert listed == [True, True, False]


@pytest.mark.parametrize("text", ["*", "*.org", "https://a.test", "a.test/x", "10.0.0.1", "a.b:0"])
def test_a_pattern_must_be_a_name(text):
    with pytest.raises(ValueError, match="no host pattern"):
        host_pattern(text)


class TestAnOpenNetwork:
    """Loopback stands for the public internet here, so the host's own networks are given."""

    @pytest.fixture
    def open_run(self, start):
        def open_run(site_hosts=(), **rule):
            rule = {"attached_networks": list, "may_reach": "127.0.0.1".__eq__, **rule}
            run = start(**rule)
            run.access = Access(Network.OPEN, site_hosts=site_hosts)
            return run

        return open_run

    @both_ways
    @pytest.mark.parametrize("host", ["anywhere.test", "127.0.0.1"])
    def test_any_public_host_is_reached(self, open_run, server, tunnel, host):
        with open_run() as run:
            assert fetch(run, f"{host}:{server.server_port}", tunnel=tunnel) == (200, WEIGHTS)

    @both_ways
    @pytest.mark.parametrize("host", ["anywhere.test", "127.0.0.1", "localhost", "127.1"])
    @pytest.mark.parametrize(
        "rule",
        [
            {"may_reach": proxy.is_public},
            {"attached_networks": proxy.attached_networks},
            {"site_hosts": ("board.test",), "resolve_own": lambda _: ["127.0.0.1"]},
        ],
        ids=["private", "the host's", "the site's"],
    )
    def test_these_addresses_are_not(self, open_run, server, tunnel, host, rule):
        with open_run(**rule) as run:
            assert fetch(run, f"{host}:{server.server_port}", tunnel=tunnel)[0] == 403
        assert server.requests == []

    def test_the_site_stays_closed_while_its_name_cannot_be_resolved(self, open_run, server):
        answers = [["127.0.0.1"]]

        def resolve_own(host):
            if not answers:
                raise OSError
            return answers.pop()

        with open_run(("board.test",), resolve_own=resolve_own) as run:
            for _ in range(2):
                assert fetch(run, f"alias.test:{server.server_port}", tunnel=True)[0] == 403

    def test_mail_is_refused_before_a_lookup(self, open_run, looked_up):
        with open_run(may_reach=lambda _: False) as run:
            assert (fetch(run, "mail.test:25", tunnel=True)[0], looked_up) == (403, [])


class TestPyTorchsHost:
    @pytest.fixture
    def listener(self, run, monkeypatch):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(20)
            self.authority = f"download.pytorch.test:{listener.getsockname()[1]}"
            monkeypatch.setattr(proxy, "PYTORCH_HOSTS", (self.authority,))
            monkeypatch.setenv("https_proxy", "")
            run.access = Access(Network.MIRROR, mirror=Rules(launched_at=0))
            yield listener

    def passed_on(self, run, listener, first_bytes):
        with closing(http.client.HTTPConnection("127.0.0.1", run.port, timeout=20)) as connection:
            connection.set_tunnel(self.authority)
            connection.connect()
            connection.sock.sendall(first_bytes)
            connection.sock.shutdown(socket.SHUT_WR)
            with listener.accept()[0] as remote, remote.makefile("rb") as received:
                return received.read()

    def hello(self, name):
        context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
        context.check_hostname = False
        with pytest.raises(ssl.SSLWantReadError):
            context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
        return sent.read()

    def test_tls_passes_unchanged(self, run, listener):
        sent = self.hello("download.pytorch.test") + b"and the rest"
        assert self.passed_on(run, listener, sent) == sent

    def test_it_is_reached_through_the_hosts_own_proxy(self, run, listener, monkeypatch, looked_up):
        monkeypatch.setenv("https_proxy", f"http://me:pw@127.0.0.1:{listener.getsockname()[1]}")
        hello = self.hello("download.pytorch.test")
        with socket.create_connection(("127.0.0.1", run.port), 20) as agent:
            agent.sendall(f"CONNECT {self.authority} HTTP/1.1\r\n\r\n".encode() + hello)
            with listener.accept()[0] as remote, remote.makefile("rb") as received:
                asked = b"".join(iter(received.readline, b"\r\n")).decode()
                remote.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                assert received.read(len(hello)) == hello
        assert asked.startswith(f"CONNECT {self.authority} ")
        assert ("Basic bWU6cHc=" in asked, looked_up) == (True, [])

    def test_no_other_customer_of_its_cdn_can_be_named(self, run, listener):
        right = self.hello("download.pytorch.test")
        encrypted = right.replace(b"\x00\x17\x00\x00", b"\xfe\x0d\x00\x00")  # an empty extension
        wrong = [self.hello("labels.test"), self.hello(None), encrypted, right[:-9], b"GET / \r\n"]
        assert [self.passed_on(run, listener, each) for each in wrong] == [b""] * 5
        assert run.usage.hosts[self.authority].refused == 5

    @pytest.mark.parametrize("rules", [{"cache_only": True}, {"allow_pytorch": False}])
    def test_it_can_be_closed(self, run, listener, looked_up, rules):
        run.access = replace(run.access, mirror=Rules(0, **rules))
        assert (fetch(run, self.authority, tunnel=True)[0], looked_up) == (403, [])

    def test_all_else_is_refused_with_advice_that_clients_show(self, run, listener, looked_up):
        assert fetch(run, self.authority, tunnel=False)[0] == 403
        with pytest.raises(requests.exceptions.ProxyError, match="come from PIP_INDEX_URL"):
            requests.get("https://labels.test/", proxies={"https": run.url}, timeout=20)
        assert looked_up == []

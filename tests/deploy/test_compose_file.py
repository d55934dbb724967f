"""What can be known without starting the stack. tests/slow/test_compose.py starts it."""

import subprocess
import sys

import pytest

from tests import needs
from tests.site import Site

HOST = "board.example.org"


def test_without_configuring_there_is_no_stack_and_so_no_default_password(checkout):
    done = checkout.compose_config()
    assert (done.returncode, "run deploy/configure first" in done.stderr) == (1, True)


def test_djangos_deployment_checks_find_nothing(checkout, tmp_path):
    checkout.configure(HOST)
    site = Site(tmp_path / "home", **checkout.services()["web"]["environment"])
    site.program = [sys.executable, needs.REPOSITORY / "manage.py"]
    assert "no issues" in site.command("check", "--deploy", "--fail-level=WARNING").stdout

    site.program = [sys.executable, "-m", "medalboard"]
    warnings = site.command("worker-env").stderr
    assert "not a setting" not in warnings
    assert "no other host can reach this MEDALBOARD_DATABASE_URL" in warnings


@pytest.mark.parametrize("address", [None, "10.0.0.5"])
def test_only_the_proxy_listens_on_every_address(checkout, address):
    checkout.configure(HOST, *(["--workers-address", address] if address else []))
    listening = {
        name: {port.get("host_ip") for port in service["ports"]}
        for name, service in checkout.services().items()
        if "ports" in service
    }
    chosen = {address or "127.0.0.1"}
    assert listening == {"caddy": {None}, "postgres": chosen, "redis": chosen, "s3": chosen}


def test_configuring_again_keeps_the_secrets_and_the_operators_own_lines(checkout):
    checkout.configure(HOST)
    with (checkout.folder / ".env").open("a") as file:
        file.write("MLEBENCH_DIR=/srv/mle bench")
    first = checkout.variables()
    assert checkout.configure().returncode == 0
    assert checkout.variables() == first

    assert "new worker.env" in checkout.configure("--workers-address", "10.0.0.5").stdout
    changed = {name for name, _ in checkout.variables().items() ^ first.items()}
    assert changed == {"WORKERS_ADDRESS", "SERVICES_CA", "SERVICES_PEM"}
    assert (checkout.folder / ".env").stat().st_mode & 0o077 == 0
    assert {path.name for path in checkout.folder.iterdir()} == {".env", "compose.yaml", "deploy"}


def test_no_two_secrets_are_the_same(checkout):
    secrets = []
    for _ in range(2):
        checkout.configure(HOST)
        named = checkout.variables().items()
        secrets += [value for name, value in named if name.endswith(("KEY", "PASSWORD", "PEM"))]
        (checkout.folder / ".env").unlink()
    assert len(set(secrets)) == 14


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [f"https://{HOST}"],
        [f"{HOST}\nSITE_IMAGE=other"],
        ["10.0.0.5"],
        [HOST, "--workers-address"],
        [HOST, "--workers-address", "0.0.0.0"],
        [HOST, "--workers-address", "10.0.0.256"],
        [HOST, "--authority", "mine"],
    ],
)
def test_bad_arguments_write_nothing(checkout, arguments):
    done = checkout.configure(*arguments)
    assert (done.returncode, bool(done.stderr)) == (2, True)
    assert not (checkout.folder / ".env").exists()


@pytest.mark.parametrize("authority", ["public", "internal"])
def test_caddy_understands_its_file(tmp_path, authority):
    # `adapt` only translates it, and asks no authority for anything.
    command = [needs.program("caddy"), "adapt", "--config", needs.REPOSITORY / "deploy/Caddyfile"]
    variables = {"SITE_HOST": HOST, "SITE_AUTHORITY": authority, "HOME": str(tmp_path)}
    adapted = subprocess.check_output(command, env=variables, text=True)
    assert ('"module":"internal"' in adapted) == (authority == "internal")

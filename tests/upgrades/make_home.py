"""Uses a real site, and keeps what it stored: python -m tests.upgrades.make_home NAME [HOME]

HOME, which only `medalboard setup` has touched, saves training the starter suite's baselines.
It needs a Docker engine, and gcc on x86-64. Add one for each release, and never remake an old one.
"""

import io
import json
import lzma
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import docker
import requests

from tests import images, needs
from tests.model_server import ModelServer
from tests.site import Site, wait_for
from tests.upgrades.kept import FOLDER, PASSWORD, SECRETS, replies_of

WORK = Path("/tmp/medalboard-release")  # a backup records its home, so this names no one's machine
KEPT = ("site.sqlite3", "files", "starter", "drafts", "secret-key", "encryption-key")
WINE = "starter-wine"

PEOPLE = f"""
from webapp.accounts import services, teams
people = {{name: services.ensure_user(username=name) for name in ("entrant", "teammate", "rival")}}
for user in people.values():
    user.set_password({PASSWORD!r})
    user.save()
team = teams.create_team(founder=people["entrant"], name="Vintners")
teams.invite(team=team, by=people["entrant"], username="teammate")
teams.accept(team=team, user=people["teammate"])
Track.objects.update(snapshot_interval_s=1)
Track.objects.filter(is_default=True).update(cpus=1, memory_mb=256, disk_mb=256, shm_mb=16)
"""
REVIEW = """
from webapp.review.models import Action
from webapp.review.moderation import decide_flags
reviewer, flag = User.objects.get(username="tester"), Flag.objects.filter(kind="duplicate")[0]
decide_flags(reviewer=reviewer, flags=[flag], action=Action.DISQUALIFIED, reason="It is a copy.")
"""
DRAFT = """
from django.test import Client
from tests.drafts import Flow
from time import sleep
client = Client(headers={"Host": "localhost"})
client.force_login(User.objects.get(username="tester"))
def work():
    while DraftTask.objects.exclude(due_at=None).exists():
        sleep(0.2)
assert Flow(client, work).fill().draft.prepared_location
"""
IS_IDLE = """
from django.apps import apps
steps = [m for m in apps.get_models() if hasattr(m, "task_name") and m is not ImageUpload]
print("busy" * any(model.objects.exclude(due_at=None).exists() for model in steps))
"""
COMPACT = """
Worker.objects.update(cpu_model="")
from django.db import connection
connection.cursor().execute("VACUUM")
connection.close()
"""


def main(name, set_up_home=None):
    WORK.mkdir()
    try:
        site = Site(WORK / "home", copy_of=set_up_home)
        site.command("setup")
        with ModelServer() as provider, site.running():
            token = use(site, provider)
            facts = {"token": token, "replies": replies_of(site, token)}
        site.shell(COMPACT)
        site.command("backup", WORK / "backup.tar")
        (WORK / "facts.json").write_text(json.dumps(facts, indent=1))
        pack(FOLDER / f"{name}.tar.xz")
    finally:
        shutil.rmtree(WORK)


def use(site, provider):
    site.shell(PEOPLE)
    tokens = {name: site.command("token", name).stdout.strip() for name in ("entrant", "rival")}

    def send(user, method, path, **options):
        headers = {"Authorization": f"Bearer {tokens[user]}", **options.pop("headers", {})}
        reply = requests.request(method, f"{site.url}/api/v1/{path}", headers=headers, **options)
        assert reply.ok, reply.text
        return reply.content and reply.json()

    def submit(user, content, **fields):
        fields |= {"competition": WINE}
        run = send(user, "POST", "submissions/", data=fields, files={"file": content})
        site.ended(run["id"])

    site.offer_model(provider.url, "small")
    send("entrant", "PUT", "providers/lab-openai/key/", json={"key": SECRETS["provider"]})
    answers = next((site.home / "starter" / WINE).rglob("private/*.csv")).read_bytes()
    submit("entrant", answers, name="Perfect, naïvely")
    submit("entrant", b"no,such\ncolumns,here\n", name="Private", private=True)
    submit("rival", answers, name="Copied")

    settings = {"name": "Sampler", "secrets": f"TRACKER_KEY={SECRETS['agent']}"}
    agent = send("entrant", "POST", "agents/", data=settings, files={"image": tiny_image()})
    launch = {"agent": agent["id"], "competitions": [WINE], "seeds": [1]}
    (run,) = send("entrant", "POST", "entries/", json=launch)["runs"]
    assert site.ended(run)["score"] is not None
    assert "A plan" in site.get(f"runs/{run}/transcript/")
    send("entrant", "POST", "uploads/", json={"size": 1000, "name": "unfinished.tar"})

    site.command("grant", "rival", "--cpu-hours", "10")
    site.shell(DRAFT)
    wait_for(lambda: "busy" not in site.shell(IS_IDLE), "the detectors")
    site.shell(REVIEW)
    site.shell("Attempt.objects.update(cpu_model='')")
    return tokens["entrant"]


def tiny_image():
    with TemporaryDirectory() as folder:
        program, client = Path(folder, "agent"), docker.from_env()
        flags = ["-Os", "-static", "-nostdlib", "-fno-stack-protector", "-s"]
        subprocess.run(["gcc", *flags, "-o", program, FOLDER / "agent.c"], check=True)
        Path(folder, "Dockerfile").write_text('FROM scratch\nCOPY agent /\nCMD ["/agent"]\n')
        image, _ = client.images.build(path=folder, rm=True)
        content = images.save(image, Path(folder, "image.tar")).read_bytes()
        image.remove()
    return content


def pack(target):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name in ("facts.json", "backup.tar", *(f"home/{name}" for name in KEPT)):
            archive.add(WORK / name, name, filter=anonymous)
    for path in (needs.REPOSITORY, Path(sys.base_prefix), Path.home()):
        assert f"{path}/".encode() not in packed.getvalue(), f"It names {path}"
    target.write_bytes(lzma.compress(packed.getvalue(), preset=7))


if __name__ == "__main__":
    main(*sys.argv[1:])

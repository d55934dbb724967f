"""Workers, GPUs and faults, on a real site and engine."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from tests import images, needs
from tests.model_server import ModelServer
from tests.site import alive, wait_for

KEY = "sk-kept-outside-the-container"
# It works until the test lets it finish, so that no step depends on timing.
AGENT = """
echo "working on $NVIDIA_VISIBLE_DEVICES"
until [ -e /home/go ]; do sleep 0.2; done
{last_step}
cp /home/data/sample_submission.csv /home/submission/submission.csv
"""
CALL = """
wget -qO- --header "Authorization: Bearer $OPENAI_API_KEY" \\
    --post-data '{"model": "gpt-4o", "messages": []}' $OPENAI_BASE_URL/chat/completions
env; cat /proc/*/environ /proc/*/cmdline
"""


def launch(site, engine, *, seeds=1, last_step="", settings=(), **track):
    sizes = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 600}
    site.create("Track", id="small", title="Small", **sizes, **track)
    image = images.build_script_agent(engine, AGENT.format(last_step=last_step))
    archive = images.save(image, site.home.parent / "agent.tar")
    entry = {"competitions": ["starter-wine"], "seeds": seeds, "track": "small"}
    runs = site.launch(archive, settings=settings, **entry)["runs"]
    site.running_attempt(runs[0], 1)
    return runs


def container(site, engine, run_id, number):
    key = (site.home / "site-key").read_text()
    return engine.containers.get(f"medalboard-{key}-run-{run_id}-{number}")


def let_finish(site, engine, run_id, number):
    site.running_attempt(run_id, number)
    container(site, engine, run_id, number).exec_run("touch /home/go", detach=True)


def faults_of(site, engine, run_id):
    """Once the run has its one grade, and nothing is left behind."""
    run = site.ended(run_id)
    assert (run["reason_code"], run["score"] is not None) == ("exited", True)
    wait_for(lambda: not site.leftovers(engine), "the sandboxes to be removed")
    return [each["fault"] for each in site.attempts(run_id)]


def kill(worker):
    processes = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not alive(processes), "the worker to die")


def test_an_agent_outlives_its_worker_and_its_call_waits_for_the_gateway(site, engine):
    with site.running("--no-worker"), ModelServer() as provider:
        site.offer_model(provider.url, "large", key=KEY)
        with site.worker("one") as worker:
            aliases = {"model_aliases": "gpt-4o=large"}
            [run_id] = launch(site, engine, last_step=CALL, settings=aliases, network="models")
            agent = container(site, engine, run_id, 1)
            kill(worker)
        agent.exec_run("touch /home/go")
        wait_for(lambda: "wget" in str(agent.top()), "the agent to call")
        with site.worker("one"):
            assert faults_of(site, engine, run_id) == [""]

        [attempt] = site.attempts(run_id)
        log, transcript = (site.get(f"runs/{run_id}/{part}/") for part in ("log", "transcript"))
        assert all("Hello there." in text for text in (log, transcript))
        assert provider.requests[0].headers["Authorization"] == f"Bearer {KEY}"
        assert KEY not in log + transcript + json.dumps(agent.attrs) + site.output
        assert not any(KEY.encode() in file.read_bytes() for file in site.home.glob("*.sqlite3*"))
        rows = site.shell("from django.core.management import call_command as c; c('dumpdata')")
        assert provider.url in rows
        assert KEY not in rows
        entry = site.get(f"entries/{site.get(f'runs/{run_id}/')['entry']}/")
        assert attempt["cost_usd"] == entry["cost_usd"] == (100 * 2 + 20 * 10) / 1e6


def test_a_lost_hosts_run_begins_again_and_its_late_result_is_ignored(site, engine):
    site.environment["MEDALBOARD_WORKER_GONE_SECONDS"] = "10"
    with site.running("--no-worker"):
        with site.worker("old") as worker:
            [run_id] = launch(site, engine)
            kill(worker)
        late = container(site, engine, run_id, 1)
        late.exec_run("sh -c 'echo late >/proc/1/fd/1; touch /home/go'", detach=True)
        with site.worker("new"):
            assert site.running_attempt(run_id, 2)["worker"] == "new"
            with site.worker("old"):
                wait_for(lambda: late.name not in str(site.leftovers(engine)), "it to be cleared")
                assert site.get(f"runs/{run_id}/")["state"] == "running"
            let_finish(site, engine, run_id, 2)
            assert faults_of(site, engine, run_id) == ["host-gone", ""]
        assert site.get(f"runs/{run_id}/log/") == "working on void\n"


def test_neither_an_engine_restart_nor_a_full_disk_is_charged_to_the_agent(site, own_engine):
    with site.running():
        [run_id] = launch(site, own_engine.client)
        own_engine.stop()
        wait_for(lambda: "Docker engine" in site.get(f"runs/{run_id}/")["reason"], "the reason")
        own_engine.start()
        site.running_attempt(run_id, 2)

        filler = own_engine.folder / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            for _ in range(1000):
                file.write(bytes(1024**2))
        wait_for(lambda: "free disk" in site.get(f"runs/{run_id}/")["reason"], "the reason")
        filler.unlink()
        let_finish(site, own_engine.client, run_id, 3)
        assert faults_of(site, own_engine.client, run_id) == ["sandbox-stopped", "disk-full", ""]


def test_each_run_gets_whole_gpus_and_one_that_is_lost_is_replaced(site, own_engine, tmp_path):
    source, engine = Path(__file__).with_name("nvml.c"), own_engine.client
    library = tmp_path / "libnvidia-ml.so.1"
    subprocess.run([needs.program("cc"), "-shared", "-fPIC", source, "-o", library], check=True)
    gpus = tmp_path / "gpus"
    others = "GPU-big ok NVIDIA A100\nGPU-mig split NVIDIA A10\nGPU-spark unified NVIDIA GB10\n"
    gpus.write_text(f"{others}GPU-a ok NVIDIA A10\nGPU-b ok NVIDIA A10\n")
    libraries = f"{tmp_path}:{site.environment.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    site.environment |= {"LD_LIBRARY_PATH": libraries, "TEST_GPUS": str(gpus)}

    with site.running():
        unified = f"1 × NVIDIA GB10 ({psutil.virtual_memory().total / 2**30:.0f} GiB)"
        assert f"1 × NVIDIA A100 (24 GiB), {unified}, 2 × NVIDIA A10 (24 GiB)" in site.output
        assert "Tracks   local-a10, local-a100, local-gb10" in site.output
        first, second = launch(site, engine, seeds=2, gpus=1, gpu_model="A10")
        for run_id, uuid in ((first, "GPU-a"), (second, "GPU-b")):
            assert [gpu["uuid"] for gpu in site.running_attempt(run_id, 1)["gpus"]] == [uuid]
            [asked] = container(site, engine, run_id, 1).attrs["HostConfig"]["DeviceRequests"]
            assert (asked["DeviceIDs"], asked["Count"]) == ([uuid], 0)
        load = f"{site.url}/runs/{first}/load/"
        wait_for(lambda: "GPU memory" in requests.get(load).text, "the GPU's chart")

        (tmp_path / "next").write_text(gpus.read_text().replace("GPU-a ok", "GPU-a lost"))
        (tmp_path / "next").replace(gpus)
        wait_for(lambda: site.attempts(first)[0]["fault"], "the loss to be noticed")
        assert len(site.attempts(first)) == 1  # the other A10 is taken
        let_finish(site, engine, second, 1)
        let_finish(site, engine, first, 2)
        assert faults_of(site, engine, first) == ["gpu-lost", ""]
        assert site.get(f"runs/{first}/log/") == "working on GPU-b\n"

"""What an agent is held to, in a real engine."""

import resource
import zipfile
from dataclasses import replace

import pytest
from docker.errors import APIError
from docker.models.containers import Container

from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.sandbox import Sandbox
from tests.site import wait_for

MIB = 1024**2
FILE = "/home/submission/submission.csv"


def test_the_answers_are_nowhere_in_the_container(engine, sandbox, run, task):
    # Planted in the public data, to show that the search would find the answers.
    (task["public_dir"] / "planted.txt").write_text("secret-teal")
    result = run("""
    find / -path /proc -prune -o -path /sys -prune -o -type f -print 2>/dev/null |
        xargs grep -l 'secret-te[a]l' 2>/dev/null
    find / -path /proc -prune -o -path /sys -prune -o -type s -print 2>/dev/null
    env | grep -i -e answers -e private
    """)
    assert result.records.log == "/home/data/planted.txt\n"
    for name in (sandbox.name, f"{sandbox.name}-sidecar"):
        for mount in engine.containers.get(name).attrs["Mounts"]:
            assert not task["answers"].is_relative_to(mount["Source"])


def test_loopback_is_the_only_interface(run):
    assert run("ls /sys/class/net; tail -n +2 /proc/net/route").records.log == "lo\n"


def test_it_has_no_privileges_and_cannot_see_the_sidecar(run):
    result = run("grep -e CapBnd -e CapEff -e NoNewPrivs -e Seccomp: /proc/self/status; ps")
    assert result.records.log.split()[:8] == (
        f"CapEff: {'0' * 16} CapBnd: {'0' * 16} NoNewPrivs: 1 Seccomp: 2".split()
    )
    assert "sidecar" not in result.records.log


def test_its_resources_are_capped(engine, sandbox, run):
    assert run("df -m /dev/shm | awk 'NR == 2 {print $2}'").records.log == "128\n"
    host = engine.containers.get(sandbox.name).attrs["HostConfig"]
    assert (host["NanoCpus"], host["PidsLimit"], host["Privileged"]) == (10**9, 64, False)
    assert host["Memory"] == 256 * MIB
    assert host["LogConfig"]["Config"] == {"max-size": str(8 * MIB), "max-file": "2"}


def test_running_out_of_memory_is_named(run):
    result = run("exec dd if=/dev/zero of=/dev/null bs=200M count=1", memory_bytes=32 * MIB)
    assert result.ending == "out-of-memory"


def test_forking_without_end_harms_only_the_agent(run):
    script = f"""
    echo early >{FILE}
    (while :; do sleep 600 & done) 2>/home/logs/forks
    read -r complaint </home/logs/forks; echo "$complaint"
    """
    result = run(script)
    assert "can't fork" in result.records.log
    assert (result.ending, result.submission.read_text()) == ("exited", "early\n")


def test_a_flooded_log_keeps_only_its_end(run):
    log = run("yes $(printf '%01000d' 0) | head -c 40000000; echo last words").records.log
    assert log.endswith("last words\n")
    assert len(log) < 16 * MIB


@pytest.mark.parametrize("pause", ["", "sleep 2;"], ids=["at once", "after a gap"])
def test_snapshots_follow_the_file_and_never_a_link(make_job, finish, pause):
    write = f"echo one >{FILE}.part; mv {FILE}.part {FILE}"
    script = f"{write}; sleep 3; rm {FILE}; {pause} ln -s /etc/passwd {FILE}; sleep 3"
    result = finish(replace(make_job(script), snapshot_interval_s=1))
    assert [each.file and each.file.read_text() for each in result.snapshots] == ["one\n", None]


def test_an_obfuscated_run_cannot_find_what_it_competes_in(sandbox, make_job, finish):
    script = "cat /home/data/description.md; env | cat - /home/instructions.txt /home/data/*"
    plain = finish(job := make_job(script))
    assert all(word in plain.records.log for word in ("Name the colour", "=colours", "Kaggle"))
    sandbox.remove()
    log = finish(replace(job, obfuscated_description="Label each row.")).records.log
    assert log.startswith("Label each row.")
    assert not any(word in log for word in ("Name the colour", "=colours", "Kaggle", "competition"))


def test_without_a_gpu_an_image_cannot_ask_for_all_of_them(run):
    result = run("echo $NVIDIA_VISIBLE_DEVICES", dockerfile="ENV NVIDIA_VISIBLE_DEVICES=all")
    assert result.records.log == "void\n"


def test_both_containers_use_the_configured_runtime(engine, sandbox, make_job, finish):
    other = next(name for name in engine.info()["Runtimes"] if name.endswith("runc.v2"))
    finish(replace(make_job("true"), runtime=other))
    for name in (sandbox.name, f"{sandbox.name}-sidecar"):
        assert engine.containers.get(name).attrs["HostConfig"]["Runtime"] == other


@pytest.mark.parametrize("folder", ["/home", "/tmp"])
def test_filling_the_disk_stops_it(run, folder):
    script = f"head -c 30000000 /dev/zero >{folder}/big; sleep 600"
    assert run(script, disk_bytes=20 * MIB).ending == "out-of-disk"


def test_the_file_is_frozen_at_the_deadline_though_no_worker_looks(sandbox, make_job):
    job = make_job(
        f"""
        trap '' TERM
        echo on-time >{FILE}; sleep 6; echo late >{FILE}
        echo copied >/home/logs/late.log; echo done; sleep 600
        """,
        time_limit_s=3,
    )
    sandbox.launch(job)
    wait_for(lambda: "done" in sandbox.log(), "the late write")
    wait_for(lambda: sandbox.has_ended(job.limits), "the agent to be stopped")
    result = sandbox.collect()
    assert (result.ending, result.submission.read_text()) == ("deadline", "on-time\n")
    with zipfile.ZipFile(result.records.kept_files) as kept:
        assert kept.namelist() == ["logs/late.log"]


@pytest.mark.parametrize("ending", ["exit", "sleep 600"])
@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("true", {"missing"}),
        (f"ln -s /etc/passwd {FILE}", {"irregular"}),
        (f"mkfifo {FILE}", {"irregular"}),
        (f"truncate -s 3G {FILE}", {"too-large"}),
        ("rmdir /home/submission; ln -s /control /home/submission", {"missing", "irregular"}),
    ],
)
def test_only_a_regular_file_within_the_limit_is_a_submission(run, script, found, ending):
    result = run(f"{script}; {ending}", time_limit_s=2)
    assert result.found in found
    assert result.submission is None


def test_launching_twice_starts_one_agent(sandbox, make_job, finish):
    job = make_job("echo once")
    assert sandbox.launch(job) == sandbox.launch(job)
    assert finish(job).records.log == "once\n"


def test_losing_the_sidecar_is_our_fault(engine, sandbox, make_job):
    job = make_job("sleep 600")
    sandbox.launch(job)
    engine.containers.get(f"{sandbox.name}-sidecar").kill()
    with pytest.raises(SandboxFault):
        wait_for(lambda: sandbox.has_ended(job.limits), "the fault")


def test_removal_leaves_nothing(engine, sandbox, gateway, make_job):
    sandbox.launch(make_job("sleep 600"))
    ours = {"label": f"medalboard.sandbox={sandbox.name}"}
    assert len(engine.containers.list(filters=ours)) == 2
    sandbox.remove()
    assert engine.containers.list(all=True, filters=ours) == []
    assert engine.volumes.list(filters=ours) == []
    assert [path.name for path in gateway.root.iterdir()] == ["gateway"]


def test_a_run_on_a_changed_description_keeps_its_result(make_job, finish):
    script = f"cat /home/data/description.md | tee {FILE} >/home/logs/seen"
    result = finish(replace(make_job(script), description="Another text."))
    assert result.submission.read_text() == "Another text."
    with zipfile.ZipFile(result.records.kept_files) as kept:
        assert kept.namelist() == ["logs/seen"]


def test_no_link_leads_such_a_runs_file_into_the_sidecar(make_job, finish):
    job = make_job("rmdir /home/submission; ln -s /control /home/submission")
    assert finish(replace(job, description="Another text.")).found == "irregular"


def test_each_agent_has_its_own_cpus_and_room_for_open_files(engine, gateway, sandbox, make_job):
    job = make_job(
        "echo $(ulimit -n) $(nproc) $(grep Cpus_allowed_list /proc/self/status); sleep 99"
    )
    neighbour = Sandbox(engine, gateway.root, f"{sandbox.name}-2")
    try:
        for each in (sandbox, neighbour):
            each.launch(job)
        ours, theirs = (wait_for(each.log, "its line").split() for each in (sandbox, neighbour))
    finally:
        neighbour.remove()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert ours[:2] == theirs[:2] == [str(min(most, 1024**2)), "1"]
    assert ours[-1] != theirs[-1]


def test_an_image_that_needs_a_newer_driver_is_told_so(make_job, sandbox, monkeypatch):
    said = (
        "OCI runtime create failed: error running prestart hook #0: exit status 1, stderr: "
        "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=13.0, please update "
        "your driver to a newer version, or use an earlier cuda container: unknown"
    )
    start = Container.start

    def refuse_agents(container):
        if container.name == sandbox.name:
            raise APIError("500", explanation=said)
        start(container)

    monkeypatch.setattr(Container, "start", refuse_agents)
    with pytest.raises(BadImage, match=r"requires cuda>=13\.0, which the host's NVIDIA driver"):
        sandbox.launch(make_job("true"))

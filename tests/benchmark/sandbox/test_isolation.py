"""What an agent is held to, in a real engine."""

import resource
from dataclasses import replace

import pytest
from docker.errors import APIError
from docker.models.containers import Container

from benchmark.executors.docker.executor import DockerExecutor
from benchmark.sandbox.errors import BadImage, SandboxFault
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
    assert result.artifacts.log.text == "/home/data/planted.txt\n"
    for name in (sandbox.name, f"{sandbox.name}-sidecar"):
        for mount in engine.containers.get(name).attrs["Mounts"]:
            assert not task["answers"].is_relative_to(mount["Source"])


def test_loopback_is_the_only_interface(run):
    assert run("ls /sys/class/net; tail -n +2 /proc/net/route").artifacts.log.text == "lo\n"


def test_it_has_no_privileges_and_cannot_see_the_sidecar(run):
    result = run("grep -e CapBnd -e CapEff -e NoNewPrivs -e Seccomp: /proc/self/status; ps")
    assert result.artifacts.log.text.split()[:8] == (
        f"CapEff: {'0' * 16} CapBnd: {'0' * 16} NoNewPrivs: 1 Seccomp: 2".split()
    )
    assert "sidecar" not in result.artifacts.log.text


def test_its_resources_are_capped(engine, sandbox, run):
    assert run("df -m /dev/shm | awk 'NR == 2 {print $2}'").artifacts.log.text == "128\n"
    host = engine.containers.get(sandbox.name).attrs["HostConfig"]
    assert (host["NanoCpus"], host["PidsLimit"], host["Privileged"]) == (10**9, 64, False)
    assert host["Memory"] == 256 * MIB
    assert host["LogConfig"]["Config"] == {"max-size": str(8 * MIB), "max-file": "2"}


def test_running_out_of_memory_is_named(run):
    result = run("exec dd if=/dev/zero of=/dev/null bs=200M count=1", memory_bytes=32 * MIB)
    assert result.exit_reason == "out-of-memory"


def test_forking_without_end_harms_only_the_agent(run):
    script = f"""
    echo early >{FILE}
    (while :; do sleep 600 & done) 2>/home/logs/forks
    read -r complaint </home/logs/forks; echo "$complaint"
    """
    result = run(script)
    assert "can't fork" in result.artifacts.log.text
    assert (result.exit_reason, result.submission.read_text()) == ("exited", "early\n")


def test_a_flooded_log_keeps_only_its_end(run):
    log = run("yes $(printf '%01000d' 0) | head -c 40000000; echo last words").artifacts.log
    assert log.text.endswith("last words\n")
    assert len(log.text) < 16 * MIB


def test_lines_that_rotation_took_leave_a_gap_in_the_offsets(sandbox, make_job, finish):
    job = make_job("echo first; sleep 2; yes $(printf '%01000d' 0) | head -c 40000000")
    sandbox.launch(job)
    seen = wait_for(lambda: sandbox.log(last_lines=5).end[0], "its first line")
    assert finish(job).artifacts.log.offset > seen


def test_an_obfuscated_run_cannot_find_what_it_competes_in(sandbox, make_job, finish):
    script = "cat /home/data/description.md; env | cat - /home/instructions.txt /home/data/*"
    plain = finish(job := make_job(script))
    assert all(
        word in plain.artifacts.log.text for word in ("Name the colour", "=colours", "Kaggle")
    )
    sandbox.remove()
    log = finish(replace(job, obfuscated_description="Label each row.")).artifacts.log.text
    assert log.startswith("Label each row.")
    assert not any(word in log for word in ("Name the colour", "=colours", "Kaggle", "competition"))


def test_without_a_gpu_an_image_cannot_ask_for_all_of_them(run):
    result = run("echo $NVIDIA_VISIBLE_DEVICES", dockerfile="ENV NVIDIA_VISIBLE_DEVICES=all")
    assert result.artifacts.log.text == "void\n"


def test_both_containers_use_the_configured_runtime(engine, gateway, sandbox, make_job):
    other = next(name for name in engine.info()["Runtimes"] if name.endswith("runc.v2"))
    DockerExecutor(engine, gateway.root, other).sandbox(sandbox.name).launch(make_job("true"))
    for name in (sandbox.name, f"{sandbox.name}-sidecar"):
        assert engine.containers.get(name).attrs["HostConfig"]["Runtime"] == other


def test_filling_the_disk_outside_its_home_stops_it_too(run):
    script = "head -c 30000000 /dev/zero >/tmp/big; sleep 600"
    assert run(script, disk_bytes=20 * MIB).exit_reason == "out-of-disk"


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


def test_no_link_leads_such_a_runs_file_into_the_sidecar(make_job, finish):
    job = make_job("rmdir /home/submission; ln -s /control /home/submission")
    assert finish(replace(job, description="Another text.")).submission_status == "irregular"


def test_each_agent_has_its_own_cpus_and_room_for_open_files(executor, sandbox, make_job):
    job = make_job(
        "echo $(ulimit -n) $(nproc) $(grep Cpus_allowed_list /proc/self/status); sleep 99"
    )
    neighbour = executor.sandbox(f"{sandbox.name}-2")
    try:
        for each in (sandbox, neighbour):
            each.launch(job)
        ours, theirs = (
            wait_for(lambda each=each: each.log().text, "its line").split()
            for each in (sandbox, neighbour)
        )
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

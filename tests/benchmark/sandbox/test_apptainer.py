"""The parts of the Apptainer and Slurm executors that need neither."""

import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmark.executors.apptainer import images as stored
from benchmark.executors.apptainer.images import ROOTFS, ImageStore, read_start, write_image
from benchmark.executors.apptainer.job import linux, meters, version
from benchmark.executors.apptainer.job.scratch import scratch_folder
from benchmark.executors.apptainer.scheduler import OUTPUT_FILE, OutOfMemory, Request
from benchmark.executors.options import BadOptions, ExecutorOptions
from benchmark.executors.slurm import commands, scheduler
from benchmark.executors.slurm.checks import judge_config
from benchmark.executors.slurm.executor import SlurmExecutor
from benchmark.executors.slurm.scheduler import Slurm, Submission, sbatch_flags
from benchmark.executors.slurm.settings import SlurmSettings
from benchmark.images.archive import inspect_archive
from benchmark.images.tree import ImageTree
from benchmark.sandbox.errors import (
    BadImage,
    ExecutorUnavailable,
    JobQueued,
    NeverScheduled,
    SandboxFault,
)
from benchmark.sandbox.gpus import Gpu
from graders.units import GIB, KIB
from tests import images, needs

REQUEST = Request("job", cpus=4, memory_bytes=2 * GIB, seconds=3630, gpu_count=2)


def unpack(folder, *layers, **settings):
    folder.mkdir()
    tree = ImageTree([lambda layer=layer: images.layer_of(layer) for layer in layers])
    write_image(folder, tree, {"Cmd": ["run"], **settings})
    return folder / ROOTFS


def test_later_layers_replace_and_hide_earlier_ones(tmp_path):
    first = {"usr/bin/a": b"1", "bin": "usr/bin", "gone/x": b"", "opt/old": b"", "dev/sda": b""}
    second = {"bin/a": b"2", ".wh.gone": b"", "opt/new": b"", "opt/.wh..wh..opq": b""}
    root = unpack(tmp_path / "image", first, second, WorkingDir="/opt")
    assert (root / "usr/bin/a").read_bytes() == b"2"
    assert (root / "usr/bin/a").stat().st_mtime == 0
    assert [path.name for path in (root / "opt").iterdir()] == ["new"]
    assert not (root / "gone").exists()
    assert not (root / "dev/sda").exists()
    assert (read_start(root.parent).command, read_start(root.parent).workdir) == (["run"], "/opt")


def test_no_link_or_name_in_an_image_leads_to_the_hosts_files(tmp_path):
    (host := tmp_path / "host").mkdir()
    (host / "answers").write_text("secret")
    to_file = ("etc/passwd", "etc/group", "etc/hosts", "etc/resolv.conf", "etc/hostname", "file")
    to_folder = (".singularity.d", "medalboard", "dev", "proc", "tmp", "folder")
    links = dict.fromkeys(to_file, f"{host}/answers") | dict.fromkeys(to_folder, str(host))
    writes = ("file", "folder/answers", "up/new", "../../host/new", f"{host}/new")
    second = dict.fromkeys(writes, b"changed") | {"folder/.wh.answers": b"", ".wh...": b""}
    root = unpack(tmp_path / "image", links | {"up": "../../host"}, second)
    assert [(path.name, path.read_text()) for path in host.iterdir()] == [("answers", "secret")]
    assert not any(path.is_symlink() for path in (root / "etc").iterdir())
    assert (root / "etc/passwd").read_text().startswith("root:")
    assert not (root / ".singularity.d").is_symlink()


@pytest.mark.parametrize(
    ("files", "settings", "complaint"),
    [
        ({"etc": "/etc"}, {}, "/etc must be a folder"),
        ({"home": "/"}, {}, "/home must be a folder"),
        ({"home/data": b""}, {}, "must be folders"),
        ({"x" * 300: b""}, {}, "name too long"),
        ({"empty": ""}, {}, "'/empty' cannot be made"),
        ({"é\0b": b""}, {}, "null byte"),
        ({}, {"Env": [1]}, "malformed"),
    ],
)
def test_an_image_that_cannot_be_unpacked_is_its_owners_fault(tmp_path, files, settings, complaint):
    with pytest.raises(BadImage, match=complaint):
        unpack(tmp_path / "image", files, **settings)


def test_an_images_size_counts_whole_blocks_and_a_replaced_file_once():
    layers = [{"home/a": bytes(50 * KIB), "opt/b": b""}, {"home/a": bytes(9 * KIB)}]
    tree = ImageTree([lambda layer=layer: images.layer_of(layer) for layer in layers])
    assert [tree.disk_bytes(path) // KIB for path in ("/home", "/", "/absent")] == [16, 28, 0]


@pytest.fixture
def store_image(tmp_path):
    """Its jobs run at once, in this process."""
    archive = images.write_script_agent("", tmp_path / "a.tar")

    def submit(folder, _):
        try:
            stored.unpack(folder)
        except SystemExit as ending:
            assert list(folder.rglob(ROOTFS)) == []
            raise SandboxFault(ending.code) from None

    def load():
        digest = inspect_archive(archive, scratch=tmp_path).digest
        with pytest.raises(JobQueued):
            store.load(archive, digest)
        return store.find(digest)

    inline = SimpleNamespace(submit=submit, watch=lambda _: "", release=lambda *_, **__: None)
    store = ImageStore(tmp_path / "images", inline)
    yield load
    assert list(store.folder.iterdir()) == []


def test_an_image_that_passes_a_quota_is_removed_at_once(store_image, monkeypatch):
    def pass_quota(_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(stored, "make_runnable", pass_quota)
    with pytest.raises(SandboxFault, match=r"quota exceeded.*`images_gib`"):
        store_image()


def test_where_nothing_evicts_images_one_with_no_room_does_not_wait(store_image, monkeypatch):
    monkeypatch.setattr(stored, "room_in", lambda _: KIB)
    with pytest.raises(SandboxFault, match="no room for the image"):
        store_image()


def test_versions_of_apptainer_are_compared_as_numbers():
    found = [version.is_too_old(each) for each in ("1.2.5", "1.3.5", "1.3.6", "1.10.0")]
    assert found == [True, True, False, False]


def test_an_uploaded_sif_is_named(tmp_path):
    (tmp_path / "a").write_bytes(b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0" + bytes(4096))
    with pytest.raises(BadImage, match=r"is a SIF.*agent push"):
        inspect_archive(tmp_path / "a", scratch=tmp_path)


def test_a_job_leaves_the_scratch_of_one_that_still_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL", str(tmp_path))
    with scratch_folder("$LOCAL/jobs") as first:
        os.utime(first, (0, 0))
        with scratch_folder("$LOCAL/jobs") as second:
            assert set((tmp_path / "jobs").iterdir()) == {first, second}
    assert list((tmp_path / "jobs").iterdir()) == []


def test_the_users_keyrings_and_the_hosts_socket_are_refused():
    if os.getuid() != 0:
        needs.lacking("only root has capabilities to give up")
    keyctl = linux.REFUSED_CALLS[linux.MACHINE][2]
    program = f"""
import ctypes, runpy, socket
runpy.run_path({linux.__file__!r})["give_up_privileges"]()
libc = ctypes.CDLL(None, use_errno=True)
print(libc.syscall({keyctl}, 0, -3, 0), ctypes.get_errno())
print(libc.socket(socket.AF_VSOCK, 1, 0), ctypes.get_errno(), socket.socket().fileno() > 0)
"""
    said = subprocess.check_output([sys.executable, "-S", "-c", program], text=True)
    assert said == f"-1 {errno.EPERM}\n-1 {errno.EPERM} True\n"


@pytest.mark.parametrize(
    ("listed", "count", "visible", "ours"),
    [
        (2, 2, "0,1", [0, 1]),  # Slurm hides the others
        (4, 2, "1,3", [1, 3]),  # it does not
        (4, 1, "GPU-2", [2]),
        (4, 1, "MIG-2", None),
        (0, 1, "0", None),
        (1, 2, "0,1", [0]),  # too few, for the worker to refuse
        (4, 0, "", []),
    ],
)
def test_a_job_knows_which_gpus_are_its_own(monkeypatch, listed, count, visible, ours):
    gpus = [Gpu(f"GPU-{index}", "NVIDIA A10", 24_000) for index in range(listed)]
    monkeypatch.setattr(meters, "working_gpus", lambda: gpus)
    found = meters.find_own_gpus(count, {"CUDA_VISIBLE_DEVICES": visible})
    assert found == (None if ours is None else tuple(gpus[index] for index in ours))


@pytest.mark.parametrize(
    ("groups", "counters"),
    [
        ("4:memory:/slurm/job_1\n0::/\n", "memory/slurm/job_1/memory.oom_control"),
        ("0::/system.slice/job_1/task_0\n", "system.slice/job_1/task_0/memory.events"),
    ],
)
def test_kills_for_memory_are_counted_in_either_version_of_cgroups(
    tmp_path, monkeypatch, groups, counters
):
    monkeypatch.setattr(meters, "CGROUPS", tmp_path)
    monkeypatch.setattr(meters, "OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(groups)
    assert meters.count_memory_kills() == 0
    (tmp_path / counters).parent.mkdir(parents=True)
    (tmp_path / counters).write_text("oom_kill_disable 0\noom 5\noom_kill 3\noom_group_kill 0\n")
    assert meters.count_memory_kills() == 3


@pytest.mark.parametrize(
    ("groups", "limit", "counters"),
    [
        ("4:memory:/job/task\n0::/\n", "memory/job/memory.limit_in_bytes", "cache 90\nrss 700\n"),
        ("0::/job/task\n", "job/memory.max", "anon 700\nfile 90\n"),
    ],
)
def test_a_group_that_keeps_the_limit_says_what_memory_is_used(
    tmp_path, monkeypatch, groups, limit, counters
):
    monkeypatch.setattr(meters, "CGROUPS", tmp_path)
    monkeypatch.setattr(meters, "OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(groups)
    limit = tmp_path / limit
    (limit.parent / "task").mkdir(parents=True)
    (limit.parent / "task" / limit.name).write_text("max\n")
    (limit.parent / "task" / "memory.stat").write_text(f"{counters}shmem 20\n")
    gone = 2**22 + 1  # no process has this number
    for most, expected in [(GIB, 720), (2 * GIB, 0), ("max", 0)]:
        limit.write_text(f"{most}\n")
        assert meters.measure_memory(gone, gone, GIB) == expected


def test_a_tracks_settings_become_flags():
    tracks = {
        "big": {"qos": "long", "constraint": "a|b", "flags": ["--mem-per-cpu=1G", "--gpus=2"]}
    }
    options = ExecutorOptions(cluster={"account": "0123", "gpu_type": "a10", "tracks": tracks})
    shared = "--nodes=1 --ntasks=1 --cpus-per-task=4 --time=76 --propagate=NONE"
    for track, own in [
        ("", "--mem=2048M --gres=gpu:a10:2 --account=0123"),
        ("big", "--account=0123 --qos=long --constraint=a|b --mem-per-cpu=1G --gpus=2"),
    ]:
        flags = sbatch_flags(options.parse(SlurmSettings, track), REQUEST)
        assert flags == f"{shared} {own}".split()


@pytest.mark.parametrize(
    "given",
    [
        {"flags": ["-p gpu"]},
        {"flags": ["--array=1-9"]},
        {"poll_seconds": "0"},
        {"extra_minutes": "0"},
        {"gateway_wait_seconds": "900"},
        {"images": "here"},
        {"images": "/for/one/track"},
        {"scratch": "here"},
        {"snapshots_gib": "nan"},
        {"images_gib": "0"},
        {"images_gib": "5"},
    ],
)
def test_a_useless_setting_is_refused_by_name(tmp_path, given):
    with pytest.raises(BadOptions, match=f"{next(iter(given))}`"):
        SlurmExecutor(tmp_path, ExecutorOptions(cluster={"tracks": {"a": given}}))


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS policy", JobQueued),
        ("QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy", NeverScheduled),
        ("Invalid account or account/partition combination specified", NeverScheduled),
        ("Unable to contact slurm controller (connect failure)", ExecutorUnavailable),
        ("Socket timed out on send/recv operation", ExecutorUnavailable),
    ],
)
def test_what_needs_an_accounting_database_or_an_outage_is_told_apart(
    tmp_path, monkeypatch, said, outcome
):
    done = subprocess.CompletedProcess([], 1, "", f"sbatch: error: {said}\n")
    monkeypatch.setattr(commands.subprocess, "run", lambda *_, **__: done)
    with pytest.raises(outcome, match=said[:20]) as raised:
        Slurm(tmp_path, ExecutorOptions()).submit(tmp_path, REQUEST)
    assert type(raised.value) is outcome


def test_one_job_asks_for_all_while_slurm_takes_no_more(tmp_path, monkeypatch):
    calls, done = [], subprocess.CompletedProcess([], 1, "", "AssocMaxSubmitJobLimit")
    monkeypatch.setattr(commands.subprocess, "run", lambda *call, **_: calls.append(call) or done)
    for name in "abc":
        (tmp_path / name).mkdir()
        with pytest.raises(JobQueued, match="no more jobs"):
            Slurm(tmp_path, ExecutorOptions(cluster={"poll_seconds": 600})).submit(
                tmp_path / name, REQUEST
            )
    assert len(calls) == 1


def test_an_outage_stops_new_jobs_and_leaves_the_worker_in_touch(tmp_path, monkeypatch):
    done = subprocess.CompletedProcess([], 1, "", "Unable to contact slurm controller")
    monkeypatch.setattr(commands.subprocess, "run", lambda *_, **__: done)
    monkeypatch.setattr("benchmark.executors.slurm.scheduler._version", lambda: "Slurm 24.11")
    assert "does not answer" in Slurm(tmp_path, ExecutorOptions()).capacity().problem


def test_through_an_outage_a_job_that_has_started_goes_on(tmp_path, monkeypatch):
    done = subprocess.CompletedProcess([], 1, "", "Unable to contact slurm controller")
    monkeypatch.setattr(commands.subprocess, "run", lambda *_, **__: done)
    Submission("a", 0, "9").write(tmp_path)
    slurm = Slurm(tmp_path, ExecutorOptions())
    with pytest.raises(ExecutorUnavailable):
        slurm.watch(tmp_path)
    (tmp_path / OUTPUT_FILE).touch()
    assert slurm.watch(tmp_path) == ""


def test_a_job_that_ended_after_a_kill_for_memory_may_still_have_reported(tmp_path, monkeypatch):
    Submission("a", 0, "9").write(tmp_path)
    (tmp_path / OUTPUT_FILE).write_text("slurmstepd: error: Detected 1 oom_kill event in StepId=9")
    slurm = Slurm(tmp_path, ExecutorOptions())
    assert slurm.watch(tmp_path) == ""
    monkeypatch.setattr(scheduler, "LATE_REPORT_SECONDS", 0)
    with pytest.raises(OutOfMemory):
        slurm.watch(tmp_path)


def test_of_two_jobs_with_one_name_the_running_one_is_followed(monkeypatch):
    rows = "a|9|PENDING|None\na|10|RUNNING|None\na|11|FAILED|NonZeroExitCode\n"
    monkeypatch.setattr(commands, "run", lambda *_: rows)
    assert commands.Queue().listing(1).jobs["a"].id == "10"


def test_the_doctor_warns_of_limits_that_slurm_does_not_hold():
    def remedies(**changes):
        config = {"SLURM_VERSION": "24.11.5", "TaskPlugin": "task/cgroup", **changes}
        return " ".join(each.remedy for each in judge_config(config)).strip()

    assert remedies(ConstrainDevices="yes") == ""
    assert "ConstrainDevices=yes" in remedies(ConstrainDevices="no")
    assert remedies(TaskPlugin="task/affinity").count("task/cgroup") == 3
    assert "--oom-kill-step=0" in remedies(TaskPluginParam="OOMKillStep")
    assert "20.11 or newer" in remedies(SLURM_VERSION="19.05.8")

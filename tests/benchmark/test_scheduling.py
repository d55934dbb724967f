import random
from collections import Counter

import pytest

from benchmark.rates import medal_rate_over_time
from benchmark.sandbox.gpus import Gpu
from benchmark.scheduling import (
    HOSTS_PER_RESERVATION,
    EntryQueue,
    Host,
    ResourceRequest,
    Resources,
    Share,
    WaitReason,
    plan,
    position,
)

ONE_GPU = ResourceRequest(cpus=4, memory_mb=100, disk_mb=100, gpus=1, gpu_model="A10")
TWO_GPUS = ResourceRequest(cpus=4, memory_mb=100, disk_mb=100, gpus=2, gpu_model="A10")
NO_GPU = ResourceRequest(cpus=4, memory_mb=100, disk_mb=100)


def host(name, *models, cpus=64, disk_mb=10_000, architecture="amd64"):
    gpus = tuple(Gpu(f"{name}-{n}", f"NVIDIA {model}", 24_000) for n, model in enumerate(models))
    room = Resources(cpus, 10_000, disk_mb, gpus)
    return Host(name, architecture, room, room)


def placed(planned):
    return [each.entry for each in planned.placements]


@pytest.mark.parametrize(
    ("other", "wait"),
    [
        (host("a", "A100-SXM4-40GB"), WaitReason.FOR_HOST),
        (host("a", "A10-4Q"), WaitReason.FOR_HOST),
        (host("a", "A10", cpus=2), WaitReason.FOR_HOST),
        (host("a", "A10", architecture="arm64"), WaitReason.FOR_HOST),
        (host("a", "A10", disk_mb=99), WaitReason.FOR_DISK),
    ],
)
def test_a_run_goes_only_where_its_track_fits(other, wait):
    lines = [EntryQueue(1, 1, ONE_GPU, 1)]
    assert plan(lines, [other], {}).waits == {1: wait}
    assert [each.host for each in plan(lines, [other, host("b", "A10")], {}).placements] == ["b"]


@pytest.mark.parametrize(
    ("model", "counted", "others"),
    [
        ("A10", "A10, A10G, A10-24Q, A10-24C", "A100 80GB PCIe, A10-4Q, A10-12Q, A10-24A, A10M"),
        ("A10G", "A10G", "A10, A10-24Q"),
        ("A10-4Q", "A10-4Q", "A10, A10-24Q"),
        ("A100", "A100-SXM4-40GB, A100-40C, A100D-80C", "A100D-40C, A100-1-5CME, A100-7-40C"),
        ("H100", "H100 80GB HBM3, H100 NVL, H100XM-80C, H100L-94C", "H100-20C, H100L-47C"),
        ("H100 80GB", "H100 80GB HBM3, H100XM-80C", "H100 NVL, H100L-94C"),
        ("H200", "H200, H200 NVL, H200X-141C", "GH200 480GB, H20, H200X-1-18C"),
        ("L4", "L4, L4-24Q", "L40, L40S-48Q, L4-12Q"),
        ("", "GB10, A10-4Q", None),
    ],
)
def test_which_gpus_count_as_a_model(model, counted, others):
    names = ", ".join(filter(None, [counted, others])).split(", ")
    needs = ResourceRequest(1, 1, 1, gpus=1, gpu_model=model)
    usable = needs.usable(host("a", *names).total.gpus)
    assert ", ".join(gpu.name.removeprefix("NVIDIA ") for gpu in usable) == counted


def test_teams_take_turns_however_much_the_first_has_queued():
    lines = [
        EntryQueue(1, 1, ONE_GPU, 225),
        EntryQueue(2, 1, ONE_GPU, 225),
        EntryQueue(3, 2, ONE_GPU, 225),
    ]
    hosts = [host("a", *["A10"] * 4)]
    assert placed(plan(lines, hosts, {})) == [1, 3, 1, 3]
    assert placed(plan(lines, hosts, {1: Share(gpus=3, runs=3)})) == [3, 3, 3, 1]
    assert [position(lines, {}, line) for line in lines] == [1, 451, 2]
    assert position(lines, {}, lines[2], ahead=2) == 6


def test_on_one_gpu_whoever_went_last_waits():
    lines = [EntryQueue(1, 1, ONE_GPU, 9), EntryQueue(2, 2, ONE_GPU, 9)]
    shares = {1: Share(last_turn=20), 2: Share(last_turn=10)}
    assert placed(plan(lines, [host("a", "A10")], shares)) == [2]


def test_small_runs_cannot_starve_a_large_one_but_use_what_it_leaves():
    busy = host("a", "A10", "A10")
    busy.take(ONE_GPU)
    lines = [
        EntryQueue(1, 1, ONE_GPU, 9),
        EntryQueue(2, 2, TWO_GPUS, 1),
        EntryQueue(3, 1, NO_GPU, 1),
    ]
    planned = plan(lines, [busy], {1: Share(gpus=1, runs=1)})
    assert (placed(planned), planned.waits) == (
        [3],
        {1: WaitReason.FOR_ROOM, 2: WaitReason.FOR_ROOM},
    )


def test_a_run_without_gpus_leaves_gpu_hosts_alone_if_it_can():
    planned = plan([EntryQueue(1, 1, NO_GPU, 1)], [host("gpu", "A10", cpus=4), host("plain")], {})
    assert planned.placements == [(1, "plain", ())]


def test_a_run_without_gpus_overflows_only_to_gpu_hosts_that_no_one_waits_for():
    busy = host("gpu", "A10")
    busy.take(ONE_GPU)
    hosts, lines = [busy, host("plain", cpus=4)], [EntryQueue(1, 1, NO_GPU, 2)]
    assert [each.host for each in plan(lines, hosts, {}).placements] == ["plain", "gpu"]
    planned = plan([*lines, EntryQueue(2, 2, ONE_GPU, 1)], hosts, {})
    assert (placed(planned), planned.waits) == (
        [1],
        {1: WaitReason.FOR_ROOM, 2: WaitReason.FOR_ROOM},
    )


def test_holding_gpus_costs_a_team_no_turn_on_hosts_without_any():
    lines = [EntryQueue(1, 1, NO_GPU, 9), EntryQueue(2, 2, NO_GPU, 9)]
    shares = {1: Share(runs=3, runs_without_gpus=3), 2: Share(gpus=50, runs=50)}
    assert placed(plan(lines, [host("plain", cpus=8)], shares)) == [2, 2]


def test_of_the_teams_that_are_owed_gpus_the_one_with_large_runs_gets_a_whole_host():
    lines = [
        EntryQueue(1, 1, ONE_GPU, 9),
        EntryQueue(2, 2, TWO_GPUS, 9),
        EntryQueue(3, 3, ONE_GPU, 9),
    ]
    shares = {1: Share(1, 1), 2: Share(4, 2), 3: Share(40, 40)}
    hosts = [host("a", "A10", "A10")]
    assert placed(plan(lines, hosts, shares)) == [2]
    assert placed(plan(lines, hosts, shares | {1: Share()}))[0] == 1


def test_a_large_fleet_drains_several_hosts_for_large_runs_and_uses_the_rest():
    hosts = [host(str(number), "A10", "A10") for number in range(2 * HOSTS_PER_RESERVATION)]
    for each in hosts:
        each.take(ONE_GPU)
    lines = [EntryQueue(1, 1, ONE_GPU, 99), EntryQueue(2, 2, TWO_GPUS, 99)]
    assert placed(plan(lines, hosts, {1: Share(99, 99)})) == [1] * (len(hosts) - 2)


@pytest.mark.parametrize("seed", range(25))
def test_no_gpu_is_shared_and_no_host_overfilled(seed):
    chance = random.Random(seed)
    hosts = {
        name: host(name, *chance.choices(["A10", "H100"], k=chance.randrange(9)), cpus=24)
        for name in "abcd"
    }
    kinds = [ONE_GPU, TWO_GPUS, NO_GPU]
    lines = [EntryQueue(n, n % 3, chance.choice(kinds), chance.randint(1, 9)) for n in range(8)]
    placements = plan(lines, hosts.values(), {}).placements
    given = [gpu for each in placements for gpu in each.gpus]
    assert placements
    assert len(given) == len(set(given))
    assert max(Counter(each.host for each in placements).values()) <= 24 // 4
    for each in placements:
        assert [gpu.name for gpu in each.gpus] == ["NVIDIA A10"] * lines[each.entry].needs.gpus
        assert set(each.gpus) <= set(hosts[each.host].total.gpus)
        assert sum(other.entry == each.entry for other in placements) <= lines[each.entry].length


def test_the_medal_rate_over_time_can_fall():
    runs = [[(10, True), (30, False)], [(10, False), (20, True), (40, True)], [], [(40, False)]]
    assert medal_rate_over_time(runs) == [(0, 0), (10, 25), (20, 50), (30, 25)]

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from graders import GradingFault, evaluate, get_grader, isolated, validate
from graders.isolated import GraderPool, GradersBusy, evaluate_isolated, validate_isolated
from tests.child_work import die_after_one_result
from tests.graders import misbehaving
from tests.graders.misbehaving import grader
from tests.graders.support import VECTORS, answers_of
from tests.site import alive, wait_for

NAME = "spaceship-titanic"
NOISY, ANSWERS = VECTORS / NAME / "noisy.csv", answers_of(NAME)
MIB, GIB = 1024**2, 1024**3
ROOMY = {"memory_bytes": 4 * GIB, "seconds": 120}


@pytest.fixture(autouse=True)
def _plugin(tmp_path, monkeypatch):
    misbehaving.install(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@pytest.fixture
def make_pool(tmp_path):
    """On a host with room for two small files and one large one."""
    with ExitStack() as pools:

        def make(**options):
            options = {**ROOMY, "at_once": 2, "host_bytes": 8 * GIB} | options
            return pools.enter_context(closing(GraderPool(tmp_path / "locks", **options)))

        yield make


@pytest.fixture
def large(tmp_path):
    """Blank lines change no score."""
    path = tmp_path / "large.csv"
    path.write_bytes(
        NOISY.read_bytes() + (b" " * 1023 + b"\n") * (isolated.SMALL_FILE_BYTES // 1024)
    )
    return path


class Gate:
    """Holds the files that are graded with it until it opens."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def grader(self, **options):
        return grader(signs=str(self.folder), **options)

    def held(self):
        return [int(path.name) for path in self.folder.glob("[0-9]*")]

    def open(self):
        (self.folder / "go").touch()


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as threads:
        yield threads


@pytest.fixture
def gate(tmp_path, threads):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


def process_of(pool, file=NOISY, **options):
    return int(pool.evaluate(grader(**options), file, ANSWERS).score)


@pytest.mark.parametrize(
    ("apart", "direct", "file"),
    [
        (evaluate_isolated, evaluate, "extra-column.csv"),
        (evaluate_isolated, evaluate, "wrong-id.csv"),
        (validate_isolated, validate, "noisy.csv"),
    ],
)
def test_a_child_gives_the_same_result(apart, direct, file, make_pool):
    arguments = get_grader(NAME), VECTORS / NAME / file, ANSWERS
    assert apart(*arguments, **ROOMY) == direct(*arguments)
    assert getattr(make_pool(), direct.__name__)(*arguments) == direct(*arguments)


def test_a_fault_in_the_child_is_raised_in_the_parent(tmp_path, make_pool):
    arguments = get_grader(NAME), NOISY, tmp_path / "absent"
    with pytest.raises(GradingFault, match=r"^The answers .* does not exist"):
        evaluate_isolated(*arguments, **ROOMY)
    with pytest.raises(GradingFault, match=r"^The answers .* does not exist"):
        make_pool().evaluate(*arguments)


@pytest.mark.parametrize(
    ("cap", "message"),
    [({"memory_bytes": 8 * MIB}, "memory cap of 8 MiB"), ({"seconds": 0.001}, "time cap")],
)
def test_a_passed_cap_is_named_and_ends_the_child(cap, message):
    before = set(psutil.Process().children())
    with pytest.raises(GradingFault, match=message):
        evaluate_isolated(get_grader(NAME), NOISY, ANSWERS, **ROOMY | cap)
    assert set(psutil.Process().children()) <= before


def test_a_crash_is_a_fault():
    with pytest.raises(GradingFault, match=r"crashed \(signal 9.* Last words"):
        evaluate_isolated(grader(act="crash"), NOISY, ANSWERS, **ROOMY)


def test_the_child_is_first_to_go_when_memory_is_short_and_dies_with_its_parent(gate):
    code = (
        "import sys, graders, graders.isolated as isolated\n"
        f"grader = graders.Grader.from_dict({gate.grader(act='hang').to_dict()})\n"
        f"isolated.evaluate_isolated(grader, *sys.argv[1:], **{ROOMY})"
    )
    with subprocess.Popen([sys.executable, "-c", code, NOISY, ANSWERS]) as parent:
        try:
            child = psutil.Process(*wait_for(gate.held, "the child"))
            assert Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"
        finally:
            parent.kill()
    wait_for(lambda: not alive([child]), "the child to end", seconds=60)


def test_one_process_grades_file_after_file_until_it_is_worn(make_pool, monkeypatch):
    monkeypatch.setattr(isolated, "MAX_CALLS", 3)
    pool = make_pool()
    first, second, third, fourth = (process_of(pool) for _ in range(4))
    assert first == second == third != fourth
    assert not psutil.pid_exists(first)


@pytest.mark.parametrize(
    ("options", "caps", "message"),
    [
        ({"act": "crash"}, {}, "crashed"),
        ({"mebibytes": 400}, {"memory_bytes": 300 * MIB}, "memory cap of 300 MiB"),
        ({"act": "hang"}, {"seconds": 3}, "time cap of 3 seconds"),
    ],
)
def test_a_file_that_fails_harms_neither_its_neighbour_nor_the_next(
    options, caps, message, make_pool, gate, threads
):
    pool = make_pool(**caps)
    neighbour = threads.submit(make_pool().evaluate, gate.grader(), NOISY, ANSWERS)
    [beside] = wait_for(gate.held, "the neighbour")
    used = process_of(pool)
    with pytest.raises(GradingFault, match=message):
        process_of(pool, **options)
    assert not psutil.pid_exists(used)
    assert process_of(pool) != used
    gate.open()
    assert neighbour.result().score == beside


def test_a_process_that_keeps_memory_is_not_used_again(make_pool):
    pool = make_pool()
    leaking = process_of(pool, act="leak", mebibytes=260)
    assert not psutil.pid_exists(leaking)


@pytest.mark.parametrize(("is_large", "act"), [(False, "crash"), (True, "crash"), (False, "raise")])
def test_a_failure_in_a_used_process_is_not_the_files(make_pool, large, is_large, act):
    pool = make_pool()
    spoiled = process_of(pool, act="spoil")
    assert process_of(pool, large if is_large else NOISY, act=f"{act} if spoiled") != spoiled


def test_a_process_that_was_killed_while_idle_is_replaced(make_pool):
    pool = make_pool()
    psutil.Process(killed := process_of(pool)).kill()
    assert process_of(pool) != killed


def test_a_small_file_that_needs_much_memory_gets_it_in_a_large_files_turn(
    make_pool, large, gate, threads
):
    holder = threads.submit(make_pool().evaluate, gate.grader(), large, ANSWERS)
    wait_for(gate.held, "the large file")
    pool = make_pool(max_large=1)
    hungry = threads.submit(process_of, pool, mebibytes=600)
    wait_for(pool._is_busy, "it to wait for its turn")
    assert not hungry.done()
    gate.open()
    assert hungry.result()
    assert holder.result().valid


def test_a_small_file_that_was_refused_a_large_turn_is_not_tried_as_small_again(
    make_pool, large, gate, threads, tmp_path
):
    pool, tries = make_pool(max_large=1), Gate(tmp_path / "tries")
    holder = threads.submit(pool.evaluate, gate.grader(), large, ANSWERS)
    wait_for(gate.held, "the large file")
    for _ in range(2):
        with pytest.raises(GradersBusy):
            pool.evaluate(tries.grader(act="crash"), NOISY, ANSWERS)
    assert len(tries.held()) == 1
    with pytest.raises(GradersBusy):
        pool.require_room(lambda: NOISY.stat().st_size, ANSWERS)
    assert process_of(pool, NOISY.with_name("extra-column.csv"))
    gate.open()
    assert holder.result().valid
    assert process_of(pool)
    assert not pool._outgrown


def test_a_digest_that_is_refused_a_large_turn_makes_no_later_file_large(
    make_pool, large, gate, threads, monkeypatch
):
    pool, evaluations = make_pool(max_large=1), []
    threads.submit(pool.evaluate, gate.grader(), large, ANSWERS)
    wait_for(gate.held, "the large file")
    monkeypatch.setattr(isolated, "_evaluate_and_digest", die_after_one_result)
    assert pool.evaluate_and_digest(grader(), NOISY, ANSWERS, evaluations.append) is None
    assert evaluations == ["first"]
    assert process_of(pool)


def test_large_files_take_turns_across_pools_while_small_ones_pass(make_pool, large, gate, threads):
    pools = [make_pool(max_large=1) for _ in range(3)]
    gradings = [threads.submit(pool.evaluate, gate.grader(), large, ANSWERS) for pool in pools]
    wait_for(lambda: gate.held() and all(pool._is_busy() for pool in pools), "the large files")
    assert all(process_of(pool) for pool in pools)
    assert len(gate.held()) == 1
    with pytest.raises(GradersBusy):
        process_of(pools[0], large)
    with pytest.raises(GradersBusy):
        pools[0].require_room(lambda: large.stat().st_size, ANSWERS)
    pools[0].require_room(lambda: NOISY.stat().st_size, ANSWERS)

    gate.open()
    assert all(grading.result().valid for grading in gradings)
    assert len(gate.held()) == 3


def test_a_turn_is_free_again_once_its_holder_is_killed(make_pool, large, gate, tmp_path):
    code = (
        "import sys, pathlib, graders, graders.isolated as isolated\n"
        f"grader = graders.Grader.from_dict({gate.grader().to_dict()})\n"
        "locks, *files = map(pathlib.Path, sys.argv[1:])\n"
        f"isolated.GraderPool(locks, at_once=1, **{ROOMY}).evaluate(grader, *files)"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "locks", large, ANSWERS]) as held:
        wait_for(gate.held, "the large file")
        held.kill()
    assert process_of(make_pool(), large)


@pytest.mark.parametrize(
    ("host_gib", "small", "large", "large_gib"),
    [(2, 1, 1, 1.25), (8, 3, 1, 5.5), (24, 8, 1, 16), (64, 8, 3, 16), (512, 8, 8, 16)],
)
def test_all_turns_together_fit_the_host(make_pool, host_gib, small, large, large_gib):
    pool = make_pool(memory_bytes=16 * GIB, at_once=8, host_bytes=host_gib * GIB)
    found = pool.small.count, pool.large.count, pool.large.memory_bytes / GIB
    assert found == (small, large, large_gib)
    assert sum(each.count * each.memory_bytes for each in (pool.small, pool.large)) < host_gib * GIB


@pytest.mark.parametrize(("limit", "is_less"), [("max\n", False), (f"{GIB}\n", True)])
def test_a_containers_limit_counts_as_the_hosts_memory(tmp_path, monkeypatch, limit, is_less):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(isolated, "CGROUP_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    assert isolated.host_memory_bytes() == (GIB if is_less else psutil.virtual_memory().total)


def test_the_evaluation_is_handed_over_once_even_if_its_process_then_dies(make_pool):
    pool, evaluations = make_pool(), []

    def kill_its_process(evaluation):
        evaluations.append(evaluation)
        psutil.Process(int(evaluation.score)).kill()

    digest = pool.evaluate_and_digest(grader(), NOISY, ANSWERS, kill_its_process)
    assert len(evaluations) == 1
    assert digest == pool.digest(grader(), NOISY, ANSWERS)


def test_a_process_that_is_not_used_again_has_a_warm_successor(make_pool):
    pool = make_pool()
    before = set(psutil.Process().children())
    process_of(pool, act="leak", mebibytes=260)
    [successor] = set(psutil.Process().children()) - before
    wait_for(lambda: any("polars" in each.path for each in successor.memory_maps()), "its imports")
    assert process_of(pool) == successor.pid


def test_past_the_fixed_limit_a_file_is_refused_and_below_it_the_host_is_at_fault(
    make_pool, monkeypatch
):
    monkeypatch.setattr(isolated, "MAX_GRADING_BYTES", 300 * MIB)
    arguments, evaluations = (grader(mebibytes=400), NOISY, ANSWERS), []
    pool = make_pool(memory_bytes=300 * MIB)
    assert pool.evaluate_and_digest(*arguments, evaluations.append) is None
    evaluations += [pool.evaluate(*arguments), evaluate_isolated(*arguments, **ROOMY)]
    for each in evaluations:
        assert (each.score, "over 16 GiB of memory" in each.problems[0]) == (None, True)
    assert len(evaluations) == 3
    with pytest.raises(GradingFault, match="memory cap of 250 MiB"):
        make_pool(memory_bytes=250 * MIB).evaluate(*arguments)

"""--wakers and `report --by lock`, on schedules that are made up and on a program that measures its own delays."""

import errno
import json

import pytest

from support.schedules import FUTEX_WAKE_PRIVATE, MILLISECOND, Schedule
from support.skips import Lack, require, succeeds
from support.synthetic import BASE, Scene
from support.tools import fold, need, perflame, report, tool

IN_SOFT_INTERRUPT, IN_INTERRUPT = 0x10, 0x08
QUEUED = "[waiting for a CPU]"


def milliseconds(*arguments):
    return {" ".join(stack): time / MILLISECOND for stack, time in fold(*arguments, weight="period").items()}


def chain():
    """Each thread waits for the next, runs for 10 ms, and wakes the one before, which takes 1 ms to get a CPU."""
    names = "abcde"
    schedule = Schedule(*names)
    for number, name in enumerate(names):
        woken = 100 - 11 * number
        schedule.waits(name, 10, woken + 1, f"{name}_waits")
        schedule.runs(name, woken + 5, f"{name}_works")
        if number:
            schedule.wakes(name, woken + 11, names[number - 1])
    return schedule


def test_a_wait_is_followed_for_three_hops(tmp_path):
    b = "a_waits [woken by b]"
    c = f"{b} b_waits [woken by c]"
    d = f"{c} c_waits [woken by d]"
    assert milliseconds(*chain().save(tmp_path), "--wakers", "--comm", "a") == {
        f"a_waits {QUEUED}": 1,
        f"{b} b_works": 10,
        f"{b} b_waits {QUEUED}": 1,
        f"{c} c_works": 10,
        f"{c} c_waits {QUEUED}": 1,
        f"{d} d_works": 10,
        f"{d} d_waits {QUEUED}": 1,
        f"{d} d_waits": 57,
    }


def test_a_range_of_times_keeps_a_waker_that_comes_later(tmp_path):
    arguments = [*chain().save(tmp_path), "--wakers", "--comm", "a", "--time", "100.080,100.085"]
    assert milliseconds(*arguments) == {"a_waits [woken by b] b_waits [woken by c] c_works": 5}


def test_short_runs_are_shared_out_among_their_samples(tmp_path):
    """Of a hundred runs of 0.25 ms, four have a sample, and one of those is in `rare`."""
    schedule = Schedule("client", "server")
    for turn in range(1, 101):
        schedule.waits("client", turn, turn + 0.25, "asks")
        schedule.wakes("server", turn + 0.25, "client")
        schedule.waits("server", turn + 0.5, turn + 1, "idles")
        if turn % 25 == 0:
            schedule.runs("server", turn + 0.125, "rare" if turn == 50 else "usual")
        schedule.runs("server", turn + 0.375, "afterwards")
    stacks = milliseconds(*schedule.save(tmp_path), "--wakers", "--comm", "client")
    assert stacks == {"asks [woken by server] usual": 18.75, "asks [woken by server] rare": 6.25}


def test_many_threads_that_wait_through_the_same_work_are_sampled(tmp_path):
    """Following each through all of it would take 2.4 million steps."""
    idle, turns = [f"idle{number}" for number in range(400)], 3000
    schedule = Schedule("main", *idle)
    for turn in range(1, turns + 1):
        schedule.waits("main", turn, turn + 0.25, "reads")
        schedule.runs("main", turn + 0.5, "works")
    for name in idle:
        schedule.waits(name, 1, turns + 1, "idles")
        schedule.wakes("main", turns + 1, name)
    arguments = [*schedule.save(tmp_path), "--wakers", "--focus", "idles"]
    stacks, whole = milliseconds(*arguments), len(idle) * turns
    assert sum(stacks.values()) == pytest.approx(whole, abs=1e-6)
    shares = {"idles [woken by main] reads": whole / 4, "idles [woken by main] works": whole * 3 / 4}
    assert stacks == pytest.approx(shares, rel=0.01)
    assert "are estimates" in perflame("fold", *arguments).stderr
    assert "are estimates" not in perflame("fold", *arguments, "--comm", "idle0").stderr


def test_only_what_is_known_is_shown(tmp_path):
    schedule = Schedule("main", "other", "stranger")
    for start, function, flags in ((10, "timer", IN_INTERRUPT), (20, "network", IN_SOFT_INTERRUPT), (30, "brief", 0)):
        schedule.waits("main", start, start + 4, function)
        schedule.wakes("other", start + 4, "main", flags)
    schedule.runs("other", 12, "interrupted")
    schedule.waits("main", 40, 44, "outside")
    schedule.wakes("stranger", 44, "main")
    schedule.waits("main", 50, 54, "unseen")
    schedule.waits("main", 60, 64, "preempted", preempted=True)
    schedule.wakes("other", 69.99, "main")
    schedule.waits("main", 70, 74, "woken_early")
    arguments = [*schedule.save(tmp_path), "--wakers"]
    assert milliseconds(*arguments) == {
        "timer [woken by an interrupt]": 4,
        "network [woken by a softirq]": 4,
        "brief [woken by other] [running]": 4,
        "outside [woken by stranger]": 4,
        "unseen": 4,
        f"preempted {QUEUED}": 4,
        f"woken_early {QUEUED}": 4,
    }
    assert "28.6% of the time off the CPU has no recorded waker" in perflame("fold", *arguments).stderr


def test_a_wakeup_that_kept_a_thread_from_sleeping_does_not_end_its_next_wait(tmp_path):
    schedule = Schedule("main", "other")
    schedule.wakes("other", 9, "main")
    schedule.waits("main", 10, 14, "sleeps")
    schedule.calls_futex("main", 19.97, 19.99, 0x1000)
    schedule.wakes("other", 19.98, "main")
    schedule.waits("main", 20, 24, "sleeps")
    assert milliseconds(*schedule.save(tmp_path), "--wakers") == {"sleeps": 8}


def test_a_join_that_times_out_was_not_ended_by_some_other_thread(tmp_path):
    schedule = Schedule("main", "bystander", "joined", "first", "second")
    for start, result in ((10, -errno.ETIMEDOUT), (20, 0), (30, 0)):
        schedule.calls_futex("main", start - 1, start + 5, 0x1000, result=result)
        schedule.waits("main", start, start + 4, "pthread_timedjoin_np")
    for thread, time in (("bystander", 12), ("joined", 24), ("first", 32), ("second", 33)):
        schedule.ends(thread, time)
    stacks = milliseconds(*schedule.save(tmp_path), "--wakers", "--comm", "main")
    assert stacks == {"pthread_timedjoin_np": 8, "pthread_timedjoin_np [woken by joined]": 4}


def test_perfs_switches_tell_a_preemption_by_its_state(tmp_path):
    schedule = Schedule("main", "other")
    main, other = schedule.tids.values()
    for start, length, state in ((10, 3, 0), (20, 4, 1)):
        schedule.trace("main", start, "sched:sched_switch", main, state, other)
        schedule.trace("other", start + length, "sched:sched_switch", other, 1, main)
    stacks = milliseconds(*schedule.save(tmp_path), "--wakers", "--comm", "main")
    assert stacks[f"[no stack] {QUEUED}"] == 3


def test_the_two_futexes_of_a_condition_variable_are_one_lock(tmp_path):
    schedule = Schedule("main")
    calls = [("pthread_cond_wait", 0x1020), ("pthread_cond_wait", 0x1024), ("own", 0x2000), ("own", 0x2004)]
    for turn, (function, address) in enumerate(calls, 1):
        schedule.calls_futex("main", 10 * turn - 1, 10 * turn + 5, address)
        schedule.waits("main", 10 * turn, 10 * turn + 4, function)
    rows = report(*schedule.save(tmp_path), "--by", "lock")
    assert {name: own / MILLISECOND for name, (own, _) in rows.items()} == {"0x1020": 8, "0x2000": 4, "0x2004": 4}


def test_a_lost_exit_from_futex_gives_its_lock_to_no_later_wait(tmp_path):
    schedule = Schedule("main")
    schedule.calls_futex("main", 9, None, 0x1000)
    schedule.waits("main", 10, 14, "locks")
    schedule.waits("main", 20, 24, "reads")
    assert report(*schedule.save(tmp_path), "--by", "lock") == {"0x1000": (4 * MILLISECOND,) * 2}


def test_only_waits_inside_a_futex_wait_count_for_a_lock(tmp_path):
    schedule = Schedule("main", "holder")
    for start, address in ((10, 0x1000), (20, 0x1000), (30, 0x2000)):
        schedule.calls_futex("main", start - 1, start + 5, address)
        schedule.waits("main", start, start + 4, "locks")
        schedule.wakes("holder", start + 3, "main")
    schedule.calls_futex("main", 38, 39, 0x3000)  # The lock was free again, so it did not wait.
    schedule.waits("main", 40, 44, "reads")
    schedule.calls_futex("main", 49, 55, 0x4000, FUTEX_WAKE_PRIVATE)
    schedule.waits("main", 50, 54, "unlocks")
    schedule.calls_futex("main", 59, 65, 0x5000)
    schedule.waits("main", 60, 64, "about_to_wait", preempted=True)
    rows = report(*schedule.save(tmp_path), "--by", "lock")
    assert rows == {"0x1000": (8 * MILLISECOND,) * 2, "0x2000": (4 * MILLISECOND,) * 2}


def test_inputs_without_the_events_say_how_to_get_them(tmp_path):
    scene = Scene()
    scene.sample(1, scene.at("main"))
    (tmp_path / "folded").write_text("main 1\n")
    for arguments in (scene.save(tmp_path), [tmp_path / "folded"]):
        for command in (["fold", "--wakers"], ["report", "--by", "lock"]):
            assert "perflame record --sched" in perflame(*command, *arguments, status=1).stderr
    for conflict in (["--clock", "cpu"], ["--weight", "samples"], ["--sched"], ["--db", "http://127.0.0.1:1"]):
        perflame("report", "--wakers", *conflict, status=2)


@pytest.fixture(scope="module")
def locked(delayed):
    return delayed("lock")


def test_a_lock_has_its_name_its_waiter_and_its_releaser(locked):
    rows = json.loads(perflame("report", "--by", "lock", "--json", locked.path).stdout)["rows"]
    (row,) = (row for row in rows if row["name"] == "table_lock")
    assert row["self_samples"] == len(locked.delays)
    assert 0.8 * sum(locked.delays) < row["self"] <= sum(locked.delays)
    assert all({"handle", "look_up"} <= set(waiter["stack"]) for waiter in row["waiters"])
    assert {(party["thread"], "maintain" in party["stack"]) for party in row["releasers"]} == {("janitor", True)}
    table = perflame("report", "--by", "lock", "--focus", "table_lock", locked.path).stdout
    assert "table_lock in delays-" in table and "← look_up ← handle ← main" in table and "may_lock" not in table


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)], ids=["pie", "fixed", "lld"])
def test_a_lock_inside_a_variable_is_named_by_its_offset(build, flags, tmp_path):
    program, schedule = build("one_slow_call.c", *flags), Schedule("main")
    (address,) = (int(line.split()[0], 16) for line in tool("nm", program).splitlines() if line.endswith(" sink"))
    base = 0 if "-no-pie" in flags else BASE
    schedule.map_binary(1, program, base, time=0)
    for start, offset in ((10, 0), (20, 4), (30, 1 << 20)):
        schedule.calls_futex("main", start - 1, start + 5, base + address + offset)
        schedule.waits("main", start, start + 4, "locks")
    names = set(report(*schedule.save(tmp_path), "--by", "lock"))
    assert names == {"sink", "sink+0x4", hex(base + address + (1 << 20))}


def test_a_wait_for_a_child_is_followed_though_its_exit_records_no_wakeup(recorder, tracefs, build, tmp_path):
    program = build("delays.c")
    perflame("record", "--sched", "sh", "-c", f"{program} compute 30 > /dev/null; :", cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data", "--wakers", "--comm", "sh", weight="period")
    assert stacks.through("[woken by delays]").through("compress").total() > 3 * 20 * MILLISECOND


def test_wakers_and_the_schedule_are_found_in_a_container(recorder, tracefs, build, tmp_path):
    """There the ids in a tracepoint's fields are not those of the samples."""
    container = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    require(succeeds(*container, "true"), Lack.NAMESPACES)
    perflame("record", "--sched", build("delays.c"), "lock", 20, cwd=tmp_path, wrapper=container)
    stacks = fold(tmp_path / "perf.data", "--wakers", "--comm", "delays", weight="period")
    assert stacks.through("look_up").through("[woken by janitor]").through("rebuild_table").total() > 30 * MILLISECOND
    rows = json.loads(perflame("report", "--sched", "--json", tmp_path / "perf.data").stdout)["rows"]
    assert sorted(row["name"] for row in rows) == ["delays", "janitor"]
    assert all(row["switches"] > 0 and row["run_ns"] > 30 * MILLISECOND for row in rows)


def test_wakers_move_no_time_between_waits(locked):
    plain, followed = (fold(locked.path, "--clock", "wall", *more, weight="period") for more in ([], ["--wakers"]))
    assert plain.total() == followed.total()
    own = followed.where(lambda stack: "look_up" in stack and "maintain" not in stack[: stack.index("look_up")])
    assert own.total() == plain.through("look_up").total()
    outputs = {perflame("convert", locked.path, "--wakers", "--to", "chrome", "-o", "-", "-j", n).stdout for n in "13"}
    assert len(outputs) == 1

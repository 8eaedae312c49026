"""--wakers and `report --by lock`, on schedules that are made up and on a program that measures its own delays."""

import json

import pytest

from support.schedules import FUTEX_WAKE_PRIVATE, MILLISECOND, Schedule
from support.synthetic import BASE, Scene
from support.tools import fold, perflame, report, tool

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
    schedule.wakes("other", 69.5, "main")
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


def test_wakers_move_no_time_between_waits(locked):
    plain, followed = (fold(locked.path, "--clock", "wall", *more, weight="period") for more in ([], ["--wakers"]))
    assert plain.total() == followed.total()
    own = followed.where(lambda stack: "look_up" in stack and "maintain" not in stack[: stack.index("look_up")])
    assert own.total() == plain.through("look_up").total()
    outputs = {perflame("convert", locked.path, "--wakers", "--to", "chrome", "-o", "-", "-j", n).stdout for n in "13"}
    assert len(outputs) == 1

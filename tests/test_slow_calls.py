"""--slower-than, against a program that measures its own calls and against single-stepping."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from support.rig import calls, stepped
from support.skips import Lack, require
from support.synthetic import Scene
from support.tools import PROGRAMS, fold, go_build, perflame
from support.traces import Machine

# The frames that lead to each planted delay. Those of other threads are seen only with --wakers.
CAUSES = {
    "sleep": ("back_off", ()),
    "compute": ("compress", ()),
    "lock": ("look_up", ("[lock table_lock]", "[woken by janitor]", "rebuild_table")),
    "reply": ("ask_backend", ("[woken by backend]", "[woken by storage]", "scan_disk")),
}


def has_in_order(stack, names):
    rest = iter(stack)
    return all(name in rest for name in names)


@pytest.mark.unsanitized
@pytest.mark.parametrize("cause", CAUSES)
def test_a_delay_in_one_call_of_a_hundred_is_put_on_its_cause(delayed, cause):
    run, (function, beyond) = delayed(cause), CAUSES[cause]
    options = [run.path, "--slower-than", "p99", "--clock", "wall"]
    stacks, followed = fold(*options, weight="period"), fold(*options, "--wakers", weight="period")
    assert run.least_time < stacks.total() < 1.1 * sum(run.delays)
    assert stacks.share("handle", function) > 0.9
    assert "between_requests" not in stacks.names()
    # On a busy machine each thread on the way also waits for a CPU, which is no part of the planted delay.
    planted = followed.where(lambda stack: stack[-1] != "[waiting for a CPU]")
    assert planted.where(lambda stack: has_in_order(stack, (function, *beyond))).total() > 0.9 * planted.total()


def test_diff_sets_the_slow_calls_against_the_ordinary_ones(delayed):
    run = delayed("compute")
    arguments = ["diff", run.path, "--slower-than", "p99"]
    result = json.loads(perflame(*arguments, "--json").stdout)
    assert (result["before"]["runs"], result["after"]["runs"]) == (len(run.others), len(run.delays))
    rows = {row["name"]: row["total"] for row in result["rows"]}
    assert rows["compress"]["significant"] and rows["compress"]["before"] == 0
    assert rows["parse"]["before"] > rows["parse"]["after"] and "between_requests" not in rows
    assert "The mean call went from" in perflame(*arguments).stdout


def test_the_traced_function_is_no_part_of_the_title(delayed):
    picture = perflame("flame", delayed("sleep").path, "--slower-than", "p99", "--clock", "wall", "-o", "-").stdout
    assert "delays" in picture and not re.search(r"handle \S*delays", picture)


def test_a_picture_says_which_calls_it_shows_and_a_notice_that_their_waits_are_missing(tmp_path):
    def draw(samples):
        scene = Scene()
        scene.probed_function(0, "handle")
        start = scene.clock
        scene.probe_hits(1, [(start + 1000, 0, 0, 900), (start + 101_000, 1, 0, 900)])
        for number in range(samples):
            scene.sample(1, scene.at("handle"), period=1000, time=start + 1500 + 1000 * number)
        return perflame("flame", *scene.save(tmp_path), "--slower-than", "0", "-o", "-")

    waiting = draw(20)
    assert ">Only within 1 of 1 call of handle, those slower than 0 ns<" in waiting.stdout
    assert "took 100 µs, but only 20.0 µs on a CPU" in waiting.stderr
    assert "on a CPU" not in draw(90).stderr


def test_the_schedule_of_slow_calls_adds_up_to_their_time(delayed):
    run = delayed("sleep")
    (row,) = json.loads(perflame("report", "--sched", "--json", run.path, "--slower-than", "p99").stdout)["rows"]
    assert run.least_time < row["run_ns"] + row["wait_ns"] + row["blocked_ns"] <= sum(run.delays)


@pytest.mark.unsanitized
def test_what_other_goroutines_do_during_a_slow_call_is_left_out(recorder, root, tmp_path):
    require(Path("/sys/bus/event_source/devices/uprobe").exists(), Lack.UPROBES)
    program = go_build(PROGRAMS / "slow_goroutine.go", tmp_path / "go")
    perflame("record", "--trace", "main.handle", program, cwd=tmp_path, env={"GOMAXPROCS": "1"})
    assert "main.other" in fold(tmp_path / "perf.data").names()
    stacks = fold(tmp_path / "perf.data", "--slower-than", "0")
    assert stacks.share("main.handle") == 1 and "main.other" not in stacks.names()


@pytest.mark.parametrize("order", [1, -1])
def test_the_fibers_of_one_input_take_no_samples_from_another(tmp_path, order):
    def save(name, hits):
        scene = Scene()
        scene.probed_function(0, "handle")
        start = scene.clock
        scene.probe_hits(1, [(start + time, kind, 0, frame) for time, kind, frame in hits])
        scene.sample(1, scene.at("handle"), time=start + 250)
        scene.sample(1, scene.at("other"), time=start + 260)
        return scene.save(tmp_path, name)

    threads = save("threads", [(100, 0, 900), (400, 1, 900)])
    fibers = save("fibers", [(100, 0, 900), (200, 0, 5000), (300, 1, 900), (400, 1, 5000)])
    first, second = [threads, fibers][::order]
    stacks = fold(*first, *second, "--slower-than", "0")
    assert {stack[-1]: count for stack, count in stacks.items()} == {"handle": 2, "other": 1}


@pytest.fixture(scope="module")
def requests(build):
    """A hundred calls of serve(), of which one goes on to retry()."""
    return stepped(build("one_slow_call.c", "-Wl,-z,now"), marked_in="main")


@pytest.fixture(scope="module")
def trace(requests, tmp_path_factory):
    return Machine(requests.history, interrupts=10**9).save(tmp_path_factory.mktemp("trace"))


def inside_slow_call(requests):
    """The true instructions of the slow call, but for those of serve() and parse(), which all calls share."""
    return Counter({stack: count for stack, count in requests.truth.instructions.items() if "retry" in stack})


@pytest.mark.parametrize("limit", ["p99", "time"])
def test_a_hardware_trace_keeps_each_instruction_of_a_slow_call(requests, trace, limit):
    row = calls(trace)["serve"]
    limit = f"{row['max_ns'] // 2}ns" if limit == "time" else limit
    options = [trace, "--slower-than", limit, "--calls-of", "^serve$"]
    stacks, truth = requests.instructions(*options), requests.truth.instructions
    assert {stack: count for stack, count in stacks.items() if "retry" in stack} == inside_slow_call(requests)
    assert stacks["main", "serve_all", "serve", "parse"] == truth["main", "serve_all", "serve", "parse"] / 100
    assert all("serve" in stack for stack in stacks)
    assert requests.time(*options).total() == row["max_ns"]
    assert {name: row["calls"] for name, row in calls(*options).items() if row["calls"]} == {
        "serve": 1,
        "parse": 1,
        "retry": 1,
    }


def test_a_sampled_trace_keeps_the_same(requests, trace):
    options = [trace, "--slower-than", "p99", "--calls-of", "^serve$"]
    assert requests.instructions(*options, "--itrace", "i1ig") == requests.instructions(*options)


def test_a_function_that_is_called_once_gives_way_to_slow_calls_within(requests, trace):
    limit = f"{calls(trace)['serve']['max_ns'] // 2}ns"
    assert fold(trace, "--slower-than", limit, weight="period") == fold(
        trace, "--slower-than", limit, "--calls-of", "^serve$", weight="period"
    )


@pytest.mark.parametrize(
    "command", [["flame", "-o", "-"], ["report"], ["doctor"], ["annotate"], ["convert", "--to", "firefox", "-o", "-"]]
)
def test_each_command_takes_it_even_from_a_pipe(trace, command):
    with trace.open("rb") as file:
        done = perflame(*command, "-", "--slower-than", "p99", "--calls-of", "^serve$", stdin=file)
    assert done.stdout and "keeping 1 of 100 calls of serve" in done.stderr


def test_what_cannot_be_chosen_is_explained(trace, tmp_path):
    def said(*arguments, status=1):
        return perflame("fold", *arguments, status=status).stderr

    assert "The slowest took" in said(trace, "--slower-than", "1s")
    assert "among 100 calls" in said(trace, "--slower-than", "p99.9", "--calls-of", "^serve$")
    assert "`perflame calls` lists" in said(trace, "--slower-than", "p99", "--calls-of", "absent")
    scene = Scene()
    scene.sample(1, scene.at("main"))
    (tmp_path / "folded").write_text("main 1\n")
    for arguments in (scene.save(tmp_path), [tmp_path / "folded"]):
        assert "--trace" in said(*arguments, "--slower-than", "5ms")
    for value in ("p100", "p0", "p", "pnan", "p1e1", "fast", "-1ms"):
        said(trace, f"--slower-than={value}", status=2)
    said(trace, "--calls-of", "^serve$", status=2)

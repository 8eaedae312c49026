"""`record --trace` and `calls`, against what the traced programs count and measure themselves."""

import functools
import json
import os
import shutil
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from support.processes import attached, started, wait_until
from support.skips import Lack, require
from support.tools import BARE, PROGRAMS, fold, go_build, perflame, tool
from support.tracepoints import with_tracefs

pytestmark = pytest.mark.unsanitized
COUNT = 20000
NO_BUDGET = ("--trace-budget", 100)  # The programs do little but call their functions.
REST = 1_000_000  # the nanoseconds that rest() sleeps


@pytest.fixture(scope="module", autouse=True)
def uprobes(recorder):
    require(os.geteuid() == 0, Lack.ROOT)
    require(Path("/sys/bus/event_source/devices/uprobe").exists(), Lack.UPROBES)


@pytest.fixture(scope="module")
def probed(build):
    return build("probed.c")


def told(output):
    """Maps each name that a program has printed to its numbers."""
    numbers = defaultdict(list)
    for name, number in (line.split() for line in output.splitlines() if line != "ready"):
        numbers[name].append(int(number))
    return numbers


def calls(folder, *options):
    done = perflame("calls", "--json", *options, cwd=folder)
    return {row["name"]: row for row in json.loads(done.stdout)["rows"]}


def trace(folder, functions, *command, budget=NO_BUDGET, **options):
    return perflame("record", "--trace", functions, *budget, "--", *command, cwd=folder, **options)


def trace_attached(folder, functions, *command):
    with started(*command, "wait") as program:
        assert program.stdout.readline() == "ready\n"
        with attached("--trace", functions, *NO_BUDGET, "-p", program.pid, cwd=folder) as recorder:
            output = program.communicate("\n")[0]
            assert recorder.wait() == 0, recorder.stderr.read()
    return output


LANGUAGES = {
    "probed.c": "step",
    "probed_throws.cc": "shop::step",
    "probed_panics.rs": "probed_panics::step",
    "probed_goroutines.go": "main.(*worker).step",
}


@pytest.fixture(scope="module")
def languages(build, tmp_path_factory):
    """Gives a program's folder, its output alone, and its output for each folder in there that has a recording."""

    @functools.cache
    def run(source):
        folder, name = tmp_path_factory.mktemp("language"), LANGUAGES[source]
        is_go = source.endswith(".go")
        command = [
            go_build(PROGRAMS / source, folder / "go", "-ldflags=-s") if is_go else build(source),
            "steps",
            COUNT,
        ]
        for way in ("started", "attached"):
            (folder / way).mkdir()
        outputs = {
            "started": trace(folder / "started", name, *command).stdout,
            "attached": trace_attached(folder / "attached", name, *command),
        }
        return folder, told(tool(*command)), outputs

    return run


@pytest.mark.parametrize("source", LANGUAGES)
def test_counts_are_exact_and_results_unchanged(source, languages):
    folder, alone, outputs = languages(source)
    for way, output in outputs.items():
        assert told(output) == alone
        (row,) = calls(folder / way).values()
        assert row["calls"] == row["finished_calls"] == alone["step"][0] == COUNT
        assert row["unwound_calls"] == sum(alone.get("thrown", []))
        assert sum(bucket["calls"] for bucket in row["histogram"]) == COUNT
        assert row["slowest"][0]["duration_ns"] == row["max_ns"]


SHAPES = ("recurse", "jumps_to_rest", "jumps_to_library", "jumps_through", "leaps")


@pytest.fixture(scope="module")
def shapes(probed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    return folder, told(trace(folder, "recurse,jumps_*,leaps,loops,rest", probed, "shapes", 50).stdout)


def slices(folder, *options):
    perflame("convert", "--to", "chrome", "-o", "trace.json", *options, cwd=folder)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    open_calls, found = defaultdict(list), defaultdict(list)
    for event in (event for event in events if event.get("cat") == "call"):
        if event["ph"] == "b":
            open_calls[event["id"]].append(event)
        else:
            begin = open_calls[event["id"]].pop()
            found[begin["name"]].append((begin["ts"], round((event["ts"] - begin["ts"]) * 1000)))
    return {name: [duration for _, duration in sorted(items)] for name, items in found.items()}


def test_recursion_tail_calls_and_longjmp_are_counted(shapes):
    rows = calls(shapes[0])
    expected = {**dict.fromkeys((*SHAPES, "loops"), 50), "recurse": 200, "rest": 200}
    assert {name: row["calls"] for name, row in rows.items()} == expected
    assert {name: row["finished_calls"] for name, row in rows.items()} == expected
    assert rows["leaps"]["unwound_calls"] == 25
    outermost = slices(shapes[0])["recurse"][::4]
    assert rows["recurse"]["total_ns"] == sum(outermost) <= sum(shapes[1]["recurse"])
    assert rows["jumps_to_rest"]["self_ns"] <= rows["jumps_to_rest"]["total_ns"] - 50 * REST


@pytest.mark.parametrize("name", SHAPES)
def test_durations_match_the_programs_own(shapes, name):
    """The program's measurement encloses the call, so a thread that is preempted in between measures more."""
    ours = slices(shapes[0])[name][:: 4 if name == "recurse" else 1]
    ratios = [duration / own for duration, own in zip(ours, shapes[1][name], strict=True)]
    assert min(ours) >= REST and max(ratios) <= 1
    assert statistics.median(ratios) > 0.95


def test_the_table_the_exports_and_perf_agree(shapes, perf):
    folder = shapes[0]
    rows = calls(folder)
    text = perflame("calls", "--focus", "^leaps$", cwd=folder).stdout
    assert "leaps: 25 ended by an exception or a longjmp" in text and "█" in text
    chosen = text.partition("slowest:\n")[2].split()[2:6]
    assert calls(folder, *chosen)["leaps"]["max_ns"] == rows["leaps"]["max_ns"]
    assert calls(folder, *chosen)["leaps"]["calls"] == 1
    header, *lines = (line.split("\t") for line in perflame("calls", "--tsv", cwd=folder).stdout.splitlines())
    assert {line[0]: int(line[header.index("total_ns")]) for line in lines} == {
        name: row["total_ns"] for name, row in rows.items()
    }
    perflame("convert", "--to", "firefox", "-o", "firefox.json", cwd=folder)
    (thread,) = json.loads((folder / "firefox.json").read_text())["threads"]
    assert thread["markers"]["length"] == sum(row["calls"] for row in rows.values())
    tool(perf[0], "script", cwd=folder, env=BARE)


def test_fibers_pair_by_their_own_stacks(probed, tmp_path):
    trace(tmp_path, "yields", probed, "fibers", 1000)
    row = calls(tmp_path)["yields"]
    assert (row["calls"], row["finished_calls"], row["open_at_end"]) == (1000, 998, 2)


def test_no_call_is_lost_as_exits_move_to_the_callers_and_back(build, tmp_path):
    said = told(trace(tmp_path, "hot", build("probed_callers.c")).stdout)
    assert (said["at_first"], said["after_direct_calls"], said["after_pointer_calls"]) == ([1], [0], [1])
    row = calls(tmp_path)["hot"]
    assert [row["calls"]] == [row["finished_calls"]] == said["calls"]


def test_a_recovery_after_the_call_is_no_return(tmp_path):
    said = told(trace(tmp_path, "main.hot", go_build(PROGRAMS / "probed_panics.go", tmp_path / "go")).stdout)
    row = calls(tmp_path)["main.hot"]
    assert ([row["calls"]], [row["abandoned_calls"]]) == (said["calls"], said["panics"])


def test_a_jump_into_a_cold_part_is_no_return(build, tmp_path):
    said = told(trace(tmp_path, "inner,outer", build("probed_moved.c"), "cold").stdout)
    assert [calls(tmp_path)["inner"]["calls"]] == said["calls"]


def test_calls_that_end_at_one_ret_stay_nested(build, tmp_path):
    trace(tmp_path, "inner,outer", build("probed_moved.c"), "pointer")
    rows = calls(tmp_path)
    assert rows["outer"]["total_ns"] - rows["outer"]["self_ns"] >= 10 * 1_000_000  # the naps within `inner`
    assert "fibers" not in perflame("calls", "--slower-than", "0", cwd=tmp_path).stderr


def test_no_probe_lies_in_data(probed, tmp_path):
    assert trace(tmp_path, "holds_data,is_jumped_to", probed, "assembly", 5).stdout == tool(probed, "assembly", 5)
    rows = calls(tmp_path)
    assert rows["holds_data"]["finished_calls"] == rows["is_jumped_to"]["calls"] == 5


def test_no_probe_lies_in_a_loop_after_the_call(probed, tmp_path):
    trace(tmp_path, "jumps_to_rest", probed, "loop", 200_000)
    assert calls(tmp_path)["jumps_to_rest"]["finished_calls"] == 1
    # Each hit would take three bytes.
    assert (tmp_path / "perf.data").stat().st_size < 200_000


def test_a_signal_handler_may_end_in_a_jump(probed, tmp_path):
    trace(tmp_path, "handles", probed, "signals", 5)
    row = calls(tmp_path)["handles"]
    assert row["finished_calls"] == 5 and row["min_ns"] >= REST


def test_a_call_that_began_before_is_counted_and_not_timed(probed, tmp_path):
    trace_attached(tmp_path, "await_line", probed, "steps", 4)
    row = calls(tmp_path)["await_line"]
    assert (row["calls"], row["open_at_start"], row["finished_calls"], row["max_ns"]) == (1, 1, 0, None)


def test_children_and_wrappers_are_traced_from_their_first_call(probed, build, tmp_path):
    script = f"{probed} forks 400; env {build('probed.c', '-static')} steps 400 | cat"
    done = trace(tmp_path, "step", "sh", "-c", script)
    assert "could not be held" not in done.stderr
    assert calls(tmp_path)["step"]["finished_calls"] == sum(told(done.stdout)["step"]) == 1200


def test_an_exec_by_a_second_thread_runs_and_is_reported(probed, tmp_path):
    script = "import os, sys, threading; threading.Thread(target=os.execv, args=(sys.argv[1], sys.argv[1:])).start()"
    done = trace(tmp_path, "libc:malloc", sys.executable, "-S", "-c", script, probed, "steps", 400)
    assert done.stdout == tool(probed, "steps", 400)
    assert "calls may be missing" in perflame("calls", cwd=tmp_path).stderr


def test_a_library_is_traced_from_its_constructor_on(build, tmp_path):
    plugin = shutil.copy(build("probed.c", "-DPLUGIN", "-shared", "-fPIC", "-Wl,-Bsymbolic"), tmp_path / "libplugin.so")
    trace(tmp_path, "libplugin:step", build("probed.c", "-DLOADS"), "load", 100, env={"PLUGIN": str(plugin)})
    row = calls(tmp_path)["step"]
    assert (row["finished_calls"], row["module"]) == (101, "libplugin.so")


@pytest.mark.parametrize("source", [source for source in LANGUAGES if source != "probed.c"])
def test_sampled_stacks_stay_whole_in_other_languages(source, languages):
    folder, name = languages(source)[0] / "started", LANGUAGES[source]
    stacks = fold(folder / "perf.data")
    within = stacks.where(lambda stack: any(name in frame for frame in stack))
    root = "runtime.goexit" if source.endswith(".go") else "_start"
    assert within.total() > 20
    assert within.where(lambda stack: any(frame.startswith(root) for frame in stack)) == within
    assert "[uprobes]" not in stacks.names()


def test_sampled_stacks_stay_whole_within_probes(probed, tmp_path):
    """Nearly all of the time goes to the probes."""
    trace(tmp_path, "step,mix", probed, "steps", COUNT)
    stacks = fold(tmp_path / "perf.data").where(lambda stack: {"step", "mix", "[uprobes]"} & set(stack))
    assert stacks.total() > 20
    assert stacks.through("run_steps", "step") == stacks
    assert not {"[truncated]", "[uprobes]"} & stacks.names()


def test_functions_that_stall_the_program_are_stopped(probed, tmp_path):
    """Neither is over the budget by itself. The one that is called once is spared."""
    command = [probed, "steps", 40_000_000]
    done = trace(tmp_path, "step,mix,run_steps", *command, budget=("--trace-budget", 66))
    assert "stopped tracing step" in done.stderr and done.stdout == tool(*command)
    rows = calls(tmp_path)
    assert rows["step"]["stopped"] and 0 < rows["step"]["finished_calls"] < 4_000_000
    assert not rows["run_steps"]["stopped"] and rows["run_steps"]["finished_calls"] == 4
    assert "was stopped" in perflame("calls", cwd=tmp_path).stderr


def test_the_default_budget_sees_a_million_calls_and_stops_a_hundred_million(probed, tmp_path):
    done = trace(tmp_path, "pushes", probed, "pushes", 100_000_000, budget=())
    row = calls(tmp_path)["pushes"]
    assert "stopped tracing pushes" in done.stderr
    assert row["stopped"] and 1_000_000 < row["finished_calls"] < 10_000_000


def test_names_that_match_nothing_are_errors(probed, tmp_path):
    done = trace(tmp_path, "recurce", probed, "steps", 4, status=1)
    assert "Near names: recurse" in done.stderr and not done.stdout and not list(tmp_path.iterdir())
    assert "inlined at 2 call sites, in inlines" in trace(tmp_path, "always_inlined", probed, "", 0, status=1).stderr
    # A wrapper might yet have loaded it, so the command runs.
    done = trace(tmp_path, "recurce", "env", probed, "steps", 4, status=1)
    assert "Near names: recurse" in done.stderr and done.stdout


def test_a_pattern_that_matches_too_much_is_refused_before_the_command_runs(probed, tmp_path):
    done = trace(tmp_path, "step,libc:*", "env", probed, "steps", 4, status=1)
    assert "in libc.so.6, and can probe at most 256 in one file. Narrow 'libc:*'" in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_run_lists_the_calls(probed, tmp_path):
    done = perflame("run", "--trace", "rest", "--", probed, "shapes", 5, cwd=tmp_path)
    assert "20 calls in" in done.stderr and "slowest:" in done.stderr


def test_inlined_calls_are_reported(probed, tmp_path):
    assert "inlined at 1 call site, in inlines" in trace(tmp_path, "partly_inlined", probed, "inlines", 0).stderr
    assert calls(tmp_path)["partly_inlined"]["calls"] == 1


def test_without_the_right_nothing_is_recorded(as_user, public_folder):
    done = trace(public_folder, "main", "touch", "ran", status=1, wrapper=as_user, program=public_folder / "perflame")
    assert "Run as root" in done.stderr
    assert [path.name for path in public_folder.iterdir()] == ["perflame"]


def test_a_killed_recorder_leaves_the_program_as_it_was(probed, tmp_path):
    with started(probed, "steps", COUNT, "wait") as program:
        assert program.stdout.readline() == "ready\n"
        start, end = (
            int(bound, 16)
            for line in Path(f"/proc/{program.pid}/maps").read_text().splitlines()
            if " r-xp " in line and line.endswith(probed.name)
            for bound in line.split()[0].split("-")
        )

        def code():
            with open(f"/proc/{program.pid}/mem", "rb", buffering=0) as memory:
                return os.pread(memory.fileno(), end - start, start)

        before = code()
        with attached("--trace", "step,uses_avx", "-p", program.pid, cwd=tmp_path) as recorder:
            # Some kernels would take this `vpor` for a jump, so the probe is on the instruction after it.
            avx = before.index(bytes.fromhex("c5f1ebc1 488b07"))
            assert code()[avx : avx + 5] == bytes.fromhex("c5f1ebc1 cc")
            recorder.kill()
        wait_until(lambda: code() == before)
        assert program.communicate("\n")[0] == tool(probed, "steps", COUNT)


def test_the_probes_of_perf_are_paired(probed, perf, tracefs, tmp_path):
    group = f"perflame_{os.getpid()}"
    points = [f"--add={group}:recurse=recurse", f"--add={group}:recurse=recurse%return"]
    tool(*with_tracefs(perf[0], "probe", "-q", "-x", probed, *points), env=BARE)
    try:
        command = with_tracefs(*perf, "-N", "-o", "perf.data", "-e", f"{group}:*", "--", probed, "shapes", 20)
        output = tool(*command, cwd=tmp_path, env=BARE)
    finally:
        tool(*with_tracefs(perf[0], "probe", "-q", "--del", f"{group}:*"), env=BARE)
    row = calls(tmp_path)["recurse"]
    assert row["calls"] == row["finished_calls"] == 80
    assert 20 * REST <= row["total_ns"] <= sum(told(output)["recurse"])

"""`perflame record`: what it records, and that perf reads the same."""

import os
import re
import signal
import stat
import sys
from pathlib import Path

import pytest

from support.processes import ask_for_work, attached, serving, started, state_of, wait_until
from support.skips import Lack, require
from support.tools import BARE, PROGRAMS, ROOT, complete_share, doctor, fold, need, perflame, report, tool


def samples_by_perf(path):
    return len(tool("perf", "script", "-i", path, "-G", "-F", "tid", env=BARE).splitlines())


@pytest.mark.parametrize("options", [(), ("-z",), ("-g",), ("--call-graph", "dwarf"), ("--call-graph", "none")])
@pytest.mark.sanitized_once
def test_perf_counts_the_same_samples(ours, known, options):
    path = ours(known, "family", options=options)
    count = fold(path).total()
    assert count > 400 and samples_by_perf(path) == count
    table = tool("perf", "report", "-i", path, "--stdio", "-n", "--no-children", "-g", "none", "-s", "sym", env=BARE)
    by_perf = {name: int(samples) for samples, name in re.findall(r"(\d+) +\[\.\] (\w+)", table)}
    rows = report(path, "--weight", "samples", "--no-inline")
    assert [by_perf[name] for name in ("heavy", "light")] == [rows[name][0] for name in ("heavy", "light")]


@pytest.mark.threads
def test_threads_and_children_have_whole_stacks_without_frame_pointers(ours, known):
    path = ours(known, "family")
    stacks = fold(path, group="comm")
    assert stacks.through("helper").share("worker", "split", "heavy") == pytest.approx(0.75, abs=0.06)
    assert stacks.through("main", "family", "heavy") and stacks.through("on_signal", "heavy").share("signals") == 1
    assert complete_share(path) >= 0.99 and not stacks.warnings
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_no_stack_memory_is_stored_and_perf_sees_the_callers(ours, known):
    path = ours(known, "family")
    assert "STACK_USER" not in tool("perf", "evlist", "-v", "-i", path, env=BARE)
    assert path.stat().st_size * 20 < ours(known, "family", options=("--call-graph", "dwarf")).stat().st_size
    chains = tool("perf", "script", "-i", path, "-F", "ip,sym", "--no-inline", env=BARE)
    assert re.search(r" heavy\n.* split\n.* worker\n", chains)


def test_a_truncated_stack_is_known_from_the_file_alone(ours, known, tmp_path):
    (tmp_path / "alone.data").write_bytes(ours(known, "too_deep").read_bytes())
    assert fold(tmp_path / "alone.data").through("heavy").share("[truncated]") == 1


@pytest.mark.parametrize("scene", ["big_frame", "untouched_frame", "deep"])
def test_a_stack_past_its_copy_is_read_from_the_thread(ours, known, scene):
    path = ours(known, scene, options=("--call-graph", "auto,4096"))
    assert fold(path).through("split").share("main", scene) > 0.97 and doctor(path)["stacks"]["joined"] == 0


def test_a_deep_stack_is_whole_where_threads_may_not_be_stopped(recorder, known, tmp_path):
    """Our own tracer takes the place that perflame would need."""
    command = ["strace", "-o", "/dev/null", "-e", "trace=none", known, "untouched_frame"]
    perflame("record", need(command[0]), *command[1:], cwd=tmp_path)
    assert fold(tmp_path / "perf.data").through("split").share("main", "untouched_frame") > 0.8


def test_a_thread_that_blocks_in_a_deep_stack_is_not_woken(ours, root, known):
    path = ours(known, "deep_sleep", options=("--off-cpu",))
    waits = fold(path, "--clock", "off-cpu", weight="period")
    # It sleeps ten times. It may be stopped when it has been preempted on its way to a sleep.
    stops = fold(path, "--clock", "off-cpu").through("ptrace_stop")
    assert waits.share("main", "deep_sleep") > 0.85 and stops.total() <= 3


@pytest.mark.unsanitized
def test_rust_without_frame_pointers(ours, build):
    assert complete_share(ours(build("generics.rs"))) >= 0.99


@pytest.mark.unsanitized
def test_rustc(ours, tmp_path):
    rustc = tool("rustc", "--print", "sysroot").strip() + "/bin/rustc"
    command = [rustc, "-O", "-g", "--emit=obj", ROOT / "bench/workloads/compile.rs", "-o", tmp_path / "out"]
    path = ours("sh", "-ec", 'for i in 1 2 3 4 5; do "$@"; done', "sh", *command)
    assert complete_share(path) >= 0.99 and doctor(path)["stacks"]["joined"] == 0


@pytest.mark.threads
def test_a_map_that_the_user_asked_for_is_saved_and_stays(recorder, build, tmp_path):
    said = perflame("record", "--", build("jit.c"), "map", cwd=tmp_path).stderr
    (kept,) = tmp_path.glob("perf.data.symbols/jit/*")
    Path("/tmp", kept.name).unlink()
    assert fold(tmp_path / "perf.data").share("enter", "compiled function(int)") > 0.9 and "--no-jit" not in said


@pytest.mark.sanitized_once
def test_trampolines_that_the_user_switched_on_are_unwound(ours, new_python):
    path = ours(new_python, "-X", "perf", PROGRAMS / "spins.py", options=("--no-runtimes",))
    stacks = fold(path)
    assert stacks.where(lambda stack: any("python_leaf" in name for name in stack)).total() > 0.8 * stacks.total()
    assert complete_share(path) >= 0.98


def environment_under(*options, own, folder):
    done = perflame("record", *options, "--", "env", env=own, cwd=folder)
    assert "--no-jit" not in done.stderr, "no runtime ran"
    return dict(line.split("=", 1) for line in done.stdout.splitlines())


def test_only_dotnet_and_wasmtime_get_variables_and_the_users_own_win(recorder, tmp_path):
    added = environment_under(own={}, folder=tmp_path).keys() - BARE.keys()
    assert added == {"DOTNET_PerfMapEnabled", "DOTNET_PerfMapStubGranularity", "WASMTIME_PROFILING_STRATEGY"}
    own = {"COMPlus_PerfMapEnabled": "0", "WASMTIME_PROFILING_STRATEGY": "jitdump"}
    assert environment_under(own=own, folder=tmp_path) == {**BARE, **own}
    assert environment_under("--no-jit", own={}, folder=tmp_path) == BARE


@pytest.mark.parametrize("options", [(), ("-a",)])
def test_attaching_follows_later_threads_until_the_process_ends(recorder, waits, tmp_path, options):
    with serving(waits) as server, attached(*options, "-p", server.pid, cwd=tmp_path) as recording:
        ask_for_work(server)
        server.stdin.close()
        assert recording.wait(30) == 0
    stacks = fold(tmp_path / "perf.data", group="comm")
    assert stacks.total() == pytest.approx(200, rel=0.25) and stacks.share("late_thread") > 0.95
    assert {stack[0] for stack in stacks} == {"waits"}


def test_attaching_after_the_first_thread_has_ended(recorder, waits, tmp_path):
    with serving(waits, "serve_headless") as server:
        wait_until(lambda: state_of(server.pid) == "Z")
        with attached("-p", server.pid, cwd=tmp_path) as recording:
            ask_for_work(server)
            server.stdin.close()
            assert recording.wait(30) == 0
    assert fold(tmp_path / "perf.data").share("late_thread") > 0.95


@pytest.mark.threads
def test_a_binary_that_is_replaced_keeps_its_names(recorder, known, waits, tmp_path):
    perflame("record", "sh", "-c", f"cp {known} a; ./a signals; rm a; cp {waits} a", cwd=tmp_path)
    assert fold(tmp_path / "perf.data").share("on_signal", "heavy") > 0.8


def test_many_processes_with_jit_code_cost_no_descriptors(recorder, known, tmp_path):
    jits = "import mmap, os\nfor _ in range(150):\n os.fork() or os._exit(not mmap.mmap(-1, 1, prot=7)); os.wait()"
    command = ["sh", "-c", f'{sys.executable} -c "$0"; {known} signals', jits]
    perflame("record", *command, wrapper=["prlimit", "--nofile=64"], cwd=tmp_path)
    assert fold(tmp_path / "perf.data", "--comm", "known").share("main", "signals") > 0.95


def test_the_map_of_a_process_that_we_did_not_start_stays(recorder, root, build, tmp_path):
    with started(build("jit.c"), "serve") as other:
        other.stdout.readline()
        with attached("-a", "-g", "--", "cat", cwd=tmp_path) as recording:
            other.communicate()
            recording.communicate()
    tool("rm", "-r", "perf.data", "perf.data.symbols", cwd=tmp_path)
    Path(f"/tmp/perf-{other.pid}.map").unlink()


def test_a_container_has_its_names_after_it_has_gone(recorder, container, tmp_path):
    process, pid = container
    perflame("record", "-p", pid, "--duration", "0.4", cwd=tmp_path)
    process.communicate()
    tool("rm", "-r", "image", "upper", cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data")
    assert stacks.share("main", "enter", "compiled function(int)", "first_callback") > 0.9 and not stacks.warnings


def test_the_whole_machine(recorder, root, waits, tmp_path):
    with serving(waits) as server, attached("-a", "-g", cwd=tmp_path) as recording:
        ask_for_work(server)
        recording.send_signal(signal.SIGINT)
        assert recording.wait(30) == 0
    try:
        assert fold(tmp_path / "perf.data", "--pid", server.pid).through("late_thread").total() > 150
    finally:
        tool("rm", "-r", "perf.data", "perf.data.symbols", cwd=tmp_path)


def test_a_cgroup(recorder, root, waits, tmp_path):
    roots = [Path("/sys/fs/cgroup", name) for name in ("perf_event", "unified", "")]
    parent = next((folder for folder in roots if os.access(folder / "cgroup.procs", os.W_OK)), None)
    require(parent, Lack.CGROUP)
    group = parent / f"perflame-test-{os.getpid()}"
    group.mkdir()
    try:
        with serving(waits) as inside, serving(waits) as outside:
            (group / "cgroup.procs").write_text(str(inside.pid))
            with attached("--cgroup", group.name, "-g", cwd=tmp_path) as recording:
                ask_for_work(inside)
                ask_for_work(outside)
                recording.terminate()
                assert recording.wait(30) == 0
    finally:
        group.rmdir()
    path = tmp_path / "perf.data"
    assert fold(path) == fold(path, "--pid", inside.pid) and fold(path).through("late_thread").total() > 150


def test_frequency_and_period(ours, known):
    assert fold(ours(known, "split", options=("-F", "200"))).total() == pytest.approx(64, rel=0.25)
    path = ours(known, "split", options=("-e", "task-clock", "-c", "2000000"))
    assert fold(path, weight="period").total() == 2000000 * fold(path).total() == pytest.approx(320e6, rel=0.25)


def attributes(path):
    """By perf's reading of the file: what each event's name was taken to mean."""
    wanted = re.compile(r"\b(?:type|config|exclude_user|exclude_kernel|sample_freq \}): \w+")
    return [wanted.findall(line) for line in tool("perf", "evlist", "-v", "-i", path, env=BARE).splitlines()]


@pytest.mark.parametrize(
    "spelling", ["faults:u", "cs,migrations", "minor-faults/period=7/u", "software/config=1,period=100000/"]
)
def test_events_mean_what_they_mean_to_perf(ours, perf, tmp_path, spelling):
    tool(*perf, "-o", "perf.data", "-F", "999", "-e", spelling, "true", cwd=tmp_path, env=BARE)
    assert attributes(ours("true", options=("-e", spelling))) == attributes(tmp_path / "perf.data")


def test_a_tracepoint_has_its_fields_and_stacks(ours, tracefs, known):
    assert next(check for check in doctor()["checks"] if check["name"] == "tracepoints")["ok"]
    path = ours(known, "family", options=("-e", "sched:sched_process_fork"))
    assert fold(path).through("main", "family").total() == 2
    assert tool("perf", "script", "-i", path, "-G", "-F", "trace", env=BARE).count("child_comm=known") == 2


@pytest.mark.threads
def test_periods_follow_each_other_with_no_gap(recorder, tmp_path):
    options = ["--every", "150ms", "-e", "page-faults", "-c", "1", "--call-graph", "none"]
    touches = "import mmap, time\nfor _ in range(50): mmap.mmap(-1, 200 << 12).write(bytes(200 << 12)); time.sleep(.01)"
    count = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)"
    done = perflame("record", *options, "--", sys.executable, "-c", f"exec({touches!r}){count}", cwd=tmp_path)
    files = sorted(tmp_path.glob("perf.data.*Z"))
    assert len(files) >= 3
    # Those before the exec are counted but not sampled. A period has 2,000.
    assert sum(map(samples_by_perf, files)) == pytest.approx(int(done.stdout), abs=500)


def test_each_period_stands_alone(recorder, known, tmp_path):
    perflame("record", "--every", "100ms", "--", known, "family", cwd=tmp_path)
    files = [path for path in sorted(tmp_path.glob("perf.data.*Z")) if samples_by_perf(path) > 20]
    assert len(files) >= 2
    for path in files:
        stacks = fold(path, group="comm")
        assert complete_share(path) > 0.95 and not stacks.warnings
        assert {stack[0] for stack in stacks} <= {"known", "helper", "exe"}

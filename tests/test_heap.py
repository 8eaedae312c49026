"""Heap profiles, against what programs say of their own allocations, and against heaptrack."""

import json
import math
import os
import re
import resource
import shutil
import signal
import statistics
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from support.judges import convert, pprof_figures
from support.processes import ask_for_work, attached, child_of, started, state_of, wait_until
from support.tools import BARE, BUILD, PERFLAME, PROGRAMS, doctor, fold, need, perflame, tool

pytestmark = pytest.mark.usefixtures("recorder")
MEAN = 512 << 10
MB = 10**6
PAGE = resource.getpagesize()
LIBRARY = BUILD / "libperflame-heap.so"


def measure(recording, event, *options):
    return fold(recording, "--event", event, *options, weight="period")


def by_site(recording, event, *options):
    sites = Counter()
    for stack, weight in measure(recording, event, *options).items():
        sites[stack[-1]] += weight
    return sites


def truth_of(output):
    return {name: [int(figure) for figure in figures] for name, *figures in map(str.split, output.splitlines())}


@pytest.fixture(scope="module")
def scenes(build):
    return build("heap/scenes.c")


@pytest.fixture(scope="module")
def sites(build, recorder, tmp_path_factory):
    """The folder of a `run` whose heap peaks at 1 GB, and what the program and perflame said."""
    folder = tmp_path_factory.mktemp("sites")
    done = perflame("run", "--heap", "--", build("heap/sites.c"), 1000, cwd=folder)
    return next(folder.iterdir()), done


@pytest.fixture(scope="module")
def phases(scenes, recorder, tmp_path_factory):
    """A recording, and a time within each of its three phases."""
    folder = tmp_path_factory.mktemp("phases")
    done = perflame("record", "--heap=1", "--", scenes, "phases", cwd=folder)
    return folder / "perf.data", done.stdout.split()


@pytest.mark.parametrize("column, event", list(enumerate(["allocated", "peak", "leaked", "allocations"])))
def test_estimates_match_the_program(sites, column, event):
    folder, done = sites
    found = by_site(folder / "perf.data", event)
    for name, figures in truth_of(done.stdout).items():
        # The variance of each estimate is at most its bytes times the mean gap.
        samples = figures[0 if event == "allocations" else column] / MEAN
        assert found[name] == pytest.approx(figures[column], rel=4 / math.sqrt(max(samples, 1))), name


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", ["direct", "new", "wrapped", "alike"])
def test_sites_that_take_turns_are_within_their_bounds(build, tmp_path, way):
    """If they drew lots for the samples, the first would have a standard error of 1.1 points."""
    program = build("heap/turns.c", "-Wl,--no-as-needed", "-lstdc++")
    truth = truth_of(perflame("record", "--heap", "--", program, "warm", way, cwd=tmp_path).stdout)
    found = measure(tmp_path / "perf.data", "leaked")
    for name, (size,) in truth.items():
        assert found.through(name).total() / found.total() == pytest.approx(size / 1e9, abs=0.012), name


def test_run_draws_the_peak_and_lists_its_sites(sites):
    folder, done = sites
    assert "large_blocks" in (folder / "peak.svg").read_text() and (folder / "profile.html").exists()
    assert re.search(r"the heap peaked at (9\d\d MB|1\.0\d GB)", done.stderr)
    assert re.search(r"[23]\d\.\d% .* aligned_blocks at sites\.c:\d+", done.stderr)
    assert measure(folder / "perf.data", "cpu-clock").through("main", "small_blocks").total() > 0


def test_the_sites_of_allocations_have_called_the_allocator(sites):
    table = perflame("report", "--event", "allocations", "--by", "call-site", sites[0]).stdout
    assert re.search(r"allocations +called +call site\n.* small_blocks at sites", table) and "[unknown]" not in table


def test_pprof_has_the_usual_heap_types(sites, tmp_path):
    recording = sites[0] / "perf.data"
    path = convert([recording, "--event", "peak"], "pprof", tmp_path / "heap.pb.gz")
    for index, event in {"alloc_objects": "allocations", "alloc_space": "allocated", "inuse_space": "peak"}.items():
        theirs = pprof_figures(path, f"-sample_index={index}", *(["-unit=B"] if "space" in index else []))
        assert {name: own for name, (own, _) in theirs.items() if own} == by_site(recording, event)
    assert pprof_figures(path, "-sample_index=inuse_objects")["large_blocks"][0] == pytest.approx(100, abs=5)
    assert fold(path, weight="period").total() == measure(recording, "peak").total()


def test_perf_reads_the_allocations(sites):
    recording = sites[0] / "perf.data"
    lines = tool("perf", "script", "-i", recording, "-F", "event,period", "-G").splitlines()
    total = sum(int(line.split()[0]) for line in lines if "allocated" in line)
    assert total == measure(recording, "allocated").total()


def test_a_ctf_trace_keeps_the_allocated_bytes(phases, tmp_path):
    trace = convert([phases[0]], "ctf", tmp_path / "trace")
    total = measure(phases[0], "allocated").total()
    assert f"{total:,} bytes in all" in perflame("report", trace, "--event", "allocated").stdout


def test_a_range_of_time(phases):
    recording, (_, first, second) = phases

    def megabytes(event, *options):
        return {name: size // MB for name, size in by_site(recording, event, *options).items() if size >= MB}

    assert megabytes("peak") == megabytes("live", "--time", f",{first}") == {"lasting": 20, "first_phase": 60}
    assert megabytes("live", "--time", f"{first},{second}") == {"lasting": 20, "second_phase": 30}
    assert megabytes("peak", "--time", f"{second},") == {"lasting": 20, "second_phase": 30}
    assert megabytes("allocated", "--time", f"{first},") == {"second_phase": 30}
    assert megabytes("leaked") == megabytes("live") == {"lasting": 20}


def test_no_leak_is_a_result(scenes, phases, tmp_path):
    perflame("record", "--heap", "--", scenes, "tidy", cwd=tmp_path)

    def leaked(*arguments, **options):
        return perflame(*arguments, "--event", "leaked", cwd=tmp_path, **options)

    assert (done := leaked("fold")).stdout == "" and "nothing leaked, of 20 sampled blocks" in done.stderr
    assert json.loads(leaked("report", "--json").stdout)["weight"] == 0
    assert "0 bytes in all</text>" in leaked("flame", "-o", "-").stdout
    for form in ("firefox", "speedscope", "chrome"):
        assert json.loads(leaked("convert", "--to", form, "-o", "-").stdout)
    leaked("convert", "--to", "pprof", "-o", "heap.pb.gz")
    assert pprof_figures(tmp_path / "heap.pb.gz", "-sample_index=alloc_objects")["tidy"][0] == 20
    assert "-100.0%" in leaked("diff", phases[0], "perf.data", "--fail-above", "1").stdout
    leaked("diff", "perf.data", "perf.data", "--fail-above", "1")
    assert "is new" in leaked("diff", "perf.data", phases[0], "--fail-above", "1", status=2).stderr
    assert "nothing leaked" not in leaked("fold", "--comm", "another", status=1).stderr


def check_corners(recording):
    leaked = measure(recording, "leaked")
    names = "before_main at_thread_exit in_child after_exec on_coroutine at_the_bottom at_exit not_grown"
    expected = {name: size for size, name in enumerate(names.split(), 1001)}
    expected |= {
        "before_main": 2 * 1001,
        "trimmed": 6 * PAGE,
        "moved": 300 * PAGE,
        "committed": 15 * PAGE,
        "in_handler": 0,
    }
    assert {name: leaked.through(name).total() for name in expected} == expected
    assert leaked.through("corners", *["descend"] * 501, "at_the_bottom").through("_start").total() == 1006
    assert measure(recording, "allocated").through("in_handler").total() >= 4 * PAGE


def test_fork_exec_signals_threads_and_mappings(scenes, tmp_path):
    done = perflame("record", "--heap=1", "--", scenes, "corners", cwd=tmp_path)
    assert "warning" not in done.stderr
    check_corners(tmp_path / "perf.data")


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_the_child_of_a_vfork_works_on_its_parents_heap(build, tmp_path, compiler):
    program = build("heap/vforked.c", compiler=compiler)
    pid, tid = perflame("record", "--heap=1", "--", program, cwd=tmp_path).stdout.split()
    names = ["before_vfork", "freed_by_parent", "kept_by_parent", "after_exec"]
    leaked = by_site(tmp_path / "perf.data", "leaked")
    assert [leaked[name] for name in names] == [0, 0, 1003, 1004]
    allocated = by_site(tmp_path / "perf.data", "allocated", "--pid", pid, "--tid", tid)
    assert [allocated[name] for name in names] == [1001, 1002, 1003, 0]


def test_memory_above_a_coroutine_can_be_unmapped(scenes, tmp_path):
    perflame("record", "--heap=1", "--", scenes, "neighbours", cwd=tmp_path)
    assert by_site(tmp_path / "perf.data", "leaked")["on_coroutine"] == 2 * 1005


def test_without_privileges_or_perf_events(scenes, as_user, sandbox, public_folder):
    program, _, confine = (shutil.copy(file, public_folder) for file in (scenes, LIBRARY, *sandbox))
    for wrapper in (as_user, [*as_user, confine]):
        options = {"wrapper": wrapper, "program": public_folder / "perflame", "cwd": public_folder}
        perflame("record", "--heap=1", "--", program, "corners", **options)
        check_corners(public_folder / "perf.data")
        assert by_site(public_folder / "perf.data", "live")["at_exit"] == 1007


@pytest.mark.parametrize("way", ["glibc", "libjemalloc.so.2", "libmimalloc.so.2", "loaded", "-fsanitize=address"])
@pytest.mark.sanitized_once
def test_each_block_of_a_threaded_cplusplus_program_counts_once(build, scenes, tmp_path, way):
    if way == "loaded":
        command = [scenes, "load", build("heap/operators.cc", "-shared", "-fPIC", "-DLIBRARY")]
    elif way.startswith("lib"):
        command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{way}" exec "$0"', build("heap/operators.cc")]
    else:
        command = [build("heap/operators.cc", *([way] if way != "glibc" else []))]
    environment = {"CANNOT_THROW": "1"} if "mimalloc" in way or "sanitize" in way else {}
    if "sanitize" in way:
        command = ["sh", "-c", 'ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0" exec "$0"', *command]
    done = perflame("record", "-q", "--heap=1", "--", *command, cwd=tmp_path, env=environment, status=7)
    assert done.stderr == ""
    allocated, leaked = (measure(tmp_path / "perf.data", event) for event in ("allocated", "leaked"))
    truth = truth_of(done.stdout)
    assert len(truth) == 6
    for name, figures in truth.items():
        own = [stacks.where(lambda stack, name=name: stack[-1] == name).total() for stacks in (allocated, leaked)]
        assert own == figures
    assert allocated.total() < sum(figures[0] for figures in truth.values()) + MB


@pytest.mark.unsanitized
def test_a_leak_checker_still_finds_sampled_blocks(build, tmp_path):
    program = build("heap/operators.cc", "-fsanitize=leak")
    done = perflame("record", "--heap=1", "--", program, cwd=tmp_path, env={"CANNOT_THROW": "1"}, status=23)
    assert "in huge_new" in done.stderr


@pytest.mark.parametrize("flags", [("-Wl,-z,now",), ("-Wl,-z,lazy", "-no-pie")])
def test_libraries_are_seen_over_a_malloc_in_the_program(build, tmp_path, flags):
    def library(name):
        return build("heap/own_malloc.c", f"-DLIBRARY={name}", "-shared", "-fPIC", flags[0])

    command = [
        build("heap/own_malloc.c", "-rdynamic", *flags, "-Wl,--no-as-needed", library("linked")),
        library("loaded"),
    ]
    done = perflame("record", "-q", "--heap=1", "--", *command, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (tool(*command), "")
    for event, size in (("allocated", 1000 + 2000 + 300), ("leaked", 2000)):
        found = by_site(tmp_path / "perf.data", event)
        assert (found["linked"], found["loaded"]) == (size, size) and found.total() < MB


def test_a_malloc_in_the_program_that_passes_calls_on(build, tmp_path):
    library = build("heap/own_malloc.c", "-DLIBRARY=linked", "-shared", "-fPIC", "-Wl,-z,now")
    program = build("heap/forwarder.c", "-Wl,--no-as-needed", library)
    done = perflame("record", "-q", "--heap=1", "--", program, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("2\n", "")
    for event, size in (("allocated", 1000 + 2000 + 300), ("leaked", 2000)):
        assert by_site(tmp_path / "perf.data", event)["linked"] == size


@pytest.mark.parametrize("flags", [("-DFREES=free",), ("-DFREES=(*(void(*volatile[])(void*)){free})",), ("-DPRIVATE",)])
def test_an_allocator_that_is_called_directly_shows_its_mappings(build, tmp_path, flags):
    library = build("heap/own_malloc.c", "-DLIBRARY=linked", "-shared", "-fPIC", "-Wl,-z,now")
    program = build("heap/own_malloc.c", "-rdynamic", *flags, "-Wl,--no-as-needed", library)
    done = perflame("record", "--heap=1", "--", program, cwd=tmp_path)
    assert re.search("own_malloc has its own .* are not seen", done.stderr)
    leaked = by_site(tmp_path / "perf.data", "leaked")
    assert leaked["carve"] == 16 << 20 and leaked["linked"] == 0


def test_a_private_allocator_is_noticed_in_a_stripped_program(build, tmp_path):
    done = perflame("record", "--heap=1", "--", build("heap/own_malloc.c", "-DPRIVATE", "-s"), cwd=tmp_path)
    assert "own_malloc has its own jemalloc" in done.stderr


def test_python_frames(tmp_path):
    script = "def large(): return [bytes(10**6) for _ in range(30)]\n"
    script += "def small(): return [bytes(1000) for _ in range(20000)]\n"
    (tmp_path / "app.py").write_text(script + "kept = large(), small(); print(len(kept)); raise SystemExit(3)\n")
    done = perflame("record", "--heap=16K", "--", "/usr/bin/python3", "app.py", cwd=tmp_path, status=3)
    assert done.stdout == "2\n"
    peak = measure(tmp_path / "perf.data", "peak")
    for name, size in (("large", 30 * MB), ("small", 20000 * 1033)):
        stacks = peak.where(lambda stack, name=name: any(frame.startswith(f"{name} (app.py") for frame in stack))
        assert stacks.total() == pytest.approx(size, rel=0.15)


@pytest.mark.unsanitized
def test_node_and_rustc_run_as_without_it(tmp_path):
    script = "console.log(Array.from({length: 500}, () => new Array(10000).fill(0)).length)"
    done = perflame("record", "--heap", "--", need("node"), "-e", f"{script}; process.exit(4)", cwd=tmp_path, status=4)
    assert done.stdout == "500\n" and measure(tmp_path / "perf.data", "peak").total() > 500 * 10000 * 4
    rustc = [tool("rustc", "--print", "sysroot").strip() + "/bin/rustc", "--emit=asm=-", PROGRAMS / "panics.rs"]
    done = perflame("record", "--heap=16K", "--", *rustc, cwd=tmp_path)
    assert done.stdout == tool(*rustc, env=BARE, cwd=tmp_path) and "its own malloc" not in done.stderr
    # rustup's has jemalloc in the program, which maps its memory in pages_map.
    allocations = measure(tmp_path / "perf.data", "allocations")
    assert allocations.total() > 10000 and "pages_map" not in allocations.names()


@pytest.mark.unsanitized
def test_every_allocation_agrees_with_heaptrack(tmp_path):
    command = [need("perl"), "-e", "my %h = map { $_ => 'x' x $_ } 1..3000"]
    environment = {"PERL_HASH_SEED": "1"}
    tool("heaptrack", "-o", "theirs", *command, cwd=tmp_path, env={**BARE, **environment})
    perflame("record", "--heap=1", "--", *command, cwd=tmp_path, env=environment)
    for event, cost in (("allocations", "allocations"), ("peak", "peak")):
        tool("heaptrack_print", *tmp_path.glob("theirs.*"), "--flamegraph-cost-type", cost, "-F", tmp_path / cost)
        lines = (tmp_path / cost).read_text().splitlines()
        theirs = sum(int(line.rpartition(" ")[2]) for line in lines if "perl_run" in line)
        assert measure(tmp_path / "perf.data", event).through("perl_run").total() == pytest.approx(theirs, rel=0.002)


def test_a_killed_program_leaves_its_heap(scenes, tmp_path):
    perflame("record", "--heap", "--", scenes, "killed", cwd=tmp_path, status=128 + signal.SIGKILL)
    assert by_site(tmp_path / "perf.data", "leaked")["first_phase"] == 60 * MB


def test_a_killed_recorder_leaves_a_profile_with_the_rss(scenes, tmp_path):
    def peak():
        return perflame("fold", "--event", "peak", cwd=tmp_path, status=(0, 1)).stderr

    with started(PERFLAME, "record", "--heap", "--", scenes, "phases", cwd=tmp_path) as process:
        assert process.stdout.readline() and process.stdout.readline()
        status = Path(f"/proc/{child_of(process.pid)}/status").read_text()
        resident = int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024
        wait_until(lambda: "explains" in peak())
    heap, seen = re.search(r"peaked at ([\d.]+) MB, which explains .* RSS, ([\d.]+) MB", peak()).groups()
    assert float(heap) == pytest.approx(80, abs=1.1) and 80 <= float(seen) <= resident / MB + 2
    assert "unfinished" in peak()
    assert re.search(r"\d MB was never freed. `perflame report INPUT --event leaked", peak())


@pytest.mark.unsanitized
def test_a_program_outlives_the_recorder(scenes, tmp_path):
    """The command itself is killed with the recorder, so this is about its child."""
    command = ["sh", "-c", '"$0" serve 20000; :', scenes]
    with started(PERFLAME, "record", "--heap=1", "--", *command, cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        server = child_of(child_of(process.pid))
        process.kill()
        process.wait()
        try:
            ask_for_work(process)
        finally:
            os.kill(server, signal.SIGKILL)
        wait_until(lambda: state_of(server) == "Z")


@pytest.mark.unsanitized
def test_the_recorder_forgets_freed_blocks(scenes, tmp_path):
    def resident():
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024

    # A sample outside the kernel's image would make the recorder read 5 MB of symbols.
    command = (PERFLAME, "record", "--heap=1", "-e", "cpu-clock:u", "--", scenes, "drift", 20000)
    with started(*command, cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        sizes = []
        for _ in range(6):
            ask_for_work(process)
            sizes.append(resident())
        # A table of each round's 40,000 addresses would take 2 MB. The compressor takes its 4 MB in any one round.
        assert statistics.median(later - earlier for earlier, later in pairwise(sizes)) < MB


def test_processes_that_follow_each_other_do_not_add_up(scenes, tmp_path):
    perflame("record", "--heap", "--", "sh", "-c", '"$0" killed; "$0" killed; :', scenes, cwd=tmp_path)
    assert by_site(tmp_path / "perf.data", "peak")["first_phase"] == 60 * MB
    assert by_site(tmp_path / "perf.data", "leaked")["first_phase"] == 120 * MB


def test_what_cannot_be_sampled_is_named(scenes, tmp_path):
    def refusal(*arguments, **options):
        return perflame("record", *arguments, cwd=tmp_path, status=(1, 2), **options).stderr

    assert "runtime/pprof" in refusal("--heap", "--", tool("go", "env", "GOROOT").strip() + "/bin/go")
    assert "--every" in refusal("--heap", "--every", "1s", "--", "true")
    assert "-a" in refusal("--heap", "-a")
    assert "--heap" in refusal("--heap=0", "--", "true")
    assert LIBRARY.name in refusal("--heap", "--", "true", program=shutil.copy(PERFLAME, tmp_path))
    assert not (tmp_path / "perf.data").exists()
    done = perflame("record", "--heap", "--", "env", "-i", scenes, "exec", cwd=tmp_path)
    assert "the heap of scenes is not in the recording" in done.stderr


def test_a_stack_that_is_too_large_for_the_probes(build, root, tmp_path):
    def findings(*flags):
        perflame("record", "--heap=1", "--", build("heap/large_frame.c", *flags), cwd=tmp_path)
        remedies = doctor("--event", "allocated", tmp_path / "perf.data")["remedies"]
        return [finding for finding in remedies if finding["kind"] == "stack-copy"]

    (finding,) = findings("-static")
    assert "0 bytes" not in finding["cause"] and "dynamically linked" in finding["advice"]
    assert not findings()


def test_a_static_program_is_probed(build, root, tmp_path):
    done = perflame("record", "--heap=1", "--", build("heap/sites.c", "-static"), 1, cwd=tmp_path)
    assert "uprobes" in done.stderr
    for column, event in enumerate(["allocated", "peak", "leaked", "allocations"]):
        found = by_site(tmp_path / "perf.data", event)
        assert {name: found[name] for name in truth_of(done.stdout)} == {
            name: figures[column] for name, figures in truth_of(done.stdout).items()
        }


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_a_signal_handler_on_its_own_stack_survives_probes(build, root, tmp_path, compiler):
    program = build("heap/interrupted.c", "-static", compiler=compiler)
    done = perflame("record", "--heap=1", "--", program, cwd=tmp_path)
    rounds, signals = map(int, done.stdout.split())
    allocated = by_site(tmp_path / "perf.data", "allocated")
    assert allocated["by_tail_calls"] == rounds * (100 + 900 + 1024 + PAGE)
    assert allocated["in_handler"] == signals * PAGE and "lost" not in done.stderr
    in_probes = fold(tmp_path / "perf.data", "--event", "cpu-clock").through("[uprobes]").total()
    findings = doctor(tmp_path / "perf.data")["remedies"]
    # A stray frame pointer can lead out of a probe.
    blamed = sum(finding["samples"] for finding in findings if finding["kind"] == "probes")
    assert in_probes / 2 - 5 <= blamed <= in_probes


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libmimalloc.so.2"])
@pytest.mark.sanitized_once
def test_tail_calls_of_shared_allocators_are_followed(build, root, tmp_path, allocator):
    with started("env", f"LD_PRELOAD={allocator}", build("heap/interrupted.c"), "serve") as server:
        assert server.stdout.readline() == "ready\n"
        with attached("--heap=1", "-p", server.pid, cwd=tmp_path) as process:
            ask_for_work(server)
            process.send_signal(signal.SIGINT)
            process.wait()
    assert by_site(tmp_path / "perf.data", "allocated")["by_tail_calls"] == 300 * (100 + 900 + 1024 + PAGE)


def test_a_running_process_is_probed(scenes, root, tmp_path):
    with started(scenes, "serve", 500) as server:
        assert server.stdout.readline() == "ready\n"
        with attached("--heap=1", "-p", server.pid, cwd=tmp_path) as process:
            ask_for_work(server)
            process.send_signal(signal.SIGINT)
            process.wait()
        ask_for_work(server)
    allocated, leaked = (measure(tmp_path / "perf.data", event) for event in ("allocated", "leaked"))
    assert allocated.through("churn").through("_start").total() == allocated.through("start_thread", "churn").total()
    assert allocated.through("churn").total() == 2 * 500 * 100
    assert [leaked.through(name).total() for name in ("churn", "trimmed", "not_grown")] == [0, 6 * PAGE, 1008]


def test_probes_need_root(build, as_user, public_folder):
    program = shutil.copy(build("heap/sites.c", "-static"), public_folder)
    options = {"wrapper": as_user, "program": public_folder / "perflame", "cwd": public_folder, "status": 1}
    assert re.search("statically.* need root", perflame("record", "--heap", "--", program, 1, **options).stderr)


def test_a_musl_program(build, tmp_path):
    program = build("heap/sites.c", compiler="musl-gcc")
    done = perflame("record", "--heap=1", "--", program, 1, cwd=tmp_path)
    assert by_site(tmp_path / "perf.data", "leaked")["small_blocks"] == truth_of(done.stdout)["small_blocks"][2]

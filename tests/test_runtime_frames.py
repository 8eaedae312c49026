"""Frames that the recorder reads from runtimes: every view and export has them, and findings about them are true."""

import gzip
import json
import re
import shutil

import pytest

from support.judges import convert, firefox_figures, firefox_profiler, go_pprof, pprof_figures
from support.synthetic import (
    BASE,
    BROKEN_MARK,
    JIT,
    RUNTIME_FRAME_UPDATE,
    UNWOUND_MAX_STACK,
    Event,
    Recording,
    Scene,
    runtime_address,
)
from support.synthetic_runtimes import STACKS, mixed_recording
from support.tools import doctor, fold, perflame, report, tool

VIEWS = [(), ("--lines",), ("--no-inline",), ("--native",), ("--native", "--lines")]


@pytest.fixture
def mixed(build, tmp_path):
    return mixed_recording(build, tmp_path).save(tmp_path)


def test_the_views_of_a_recording(mixed):
    assert fold(mixed) == STACKS
    assert fold(mixed, "--native").through("run (app.py)", "heavy", "parse (json/decoder.py)").total() == 5
    assert fold(mixed, "--lines").through("run (/srv/app.py:12)", "parse (/lib/json/decoder.py:40)").total() == 5
    assert fold(mixed, "--no-inline")[("App.main",)] == 3


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_ctf_trace_gives_the_same_profile(mixed, tmp_path, jobs):
    trace = convert([mixed], "ctf", tmp_path / "trace", "--jobs", jobs)
    for view in VIEWS:
        assert fold(trace, *view, group="thread") == fold(mixed, *view, group="thread")
    for part in ("stacks", "frames", "remedies"):
        assert doctor(trace)[part] == doctor(mixed)[part]
    assert fold(convert([trace], "ctf", tmp_path / "again"), "--lines") == fold(mixed, "--lines")


def test_trace_compass_gets_each_processs_names_from_its_map(mixed, tmp_path):
    trace = convert([mixed], "ctf", tmp_path / "trace")
    named = {1: set(), 2: set()}
    for line in tool("babeltrace2", trace).splitlines():
        if pid := re.search(r"cycles.* perf_pid = (\d+)", line):
            entries = [row.split(" ", 2) for row in (trace / f"symbols/perf-{pid[1]}.map").read_text().splitlines()]
            for address in (int(entry, 16) for entry in re.findall(r"\] = (0x\w+)", line)):
                named[int(pid[1])] |= {name for at, size, name in entries if 0 <= address - int(at, 16) < int(size, 16)}
    assert named == {
        1: {"run (app.py)", "parse (json/decoder.py)", "[CPython 3.12]"},
        2: {"App.main", "App.small"},
    }
    assert "App" not in (trace / "symbols/perf-1.map").read_text()


def test_a_process_with_a_perf_map_and_runtime_frames(tmp_path):
    scene = Scene()
    scene.sample(1, [*scene.at("compiled"), scene.runtime_frame(0, "run (app.js)", runtime="V8 12")])
    arguments = scene.save(tmp_path)
    stacks = fold(convert(arguments, "ctf", tmp_path / "trace"))
    assert stacks == fold(*arguments) and stacks.through("run (app.js)", "compiled")


def test_the_last_release_names_them_from_a_traces_maps(mixed, release, tmp_path):
    assert fold(convert([mixed], "ctf", tmp_path / "trace"), program=release).through("App.main", "App.small")


@pytest.mark.parametrize("to", ["firefox", "gecko", "pprof", "script"])
def test_an_export_reads_back(mixed, tmp_path, to):
    assert fold(convert([mixed], to, tmp_path / "out")) == STACKS
    native = convert([mixed], to, tmp_path / "native", "--native")
    assert fold(native) == fold(mixed, "--native")


@pytest.mark.parametrize(("to", "options"), [("firefox", ()), ("pprof", ()), ("script", ("--lines",))])
def test_an_export_keeps_files_and_lines(mixed, tmp_path, to, options):
    assert fold(convert([mixed], to, tmp_path / "out", *options), "--lines") == fold(mixed, "--lines")


@pytest.mark.unsanitized
def test_the_firefox_profiler_and_pprof_agree_with_the_report(mixed, tmp_path):
    rows = report(mixed, "--weight", "samples")
    with firefox_profiler(convert([mixed], "firefox", tmp_path / "profile.json")) as ask:
        assert firefox_figures(ask, merged=False) == rows
    path = convert([mixed], "pprof", tmp_path / "profile.pb.gz")
    assert pprof_figures(path, "-sample_index=samples") == rows
    assert "/lib/json/decoder.py:40" in go_pprof("-top", "-lines", path)


def test_speedscope_and_chrome_have_them(mixed, tmp_path):
    names = {name for stack in STACKS for name in stack} - {"[truncated]"}
    frames = json.loads(convert([mixed], "speedscope", tmp_path / "speedscope").read_text())["shared"]["frames"]
    assert names <= {frame["name"] for frame in frames}
    assert {frame.get("file") for frame in frames if frame["name"] == "run (app.py)"} == {"/srv/app.py"}
    events = json.loads(gzip.decompress(convert([mixed], "chrome", tmp_path / "chrome.gz").read_bytes()))
    assert names <= {event.get("name") for event in events["traceEvents"]}


def test_they_outlast_the_interpreter_after_collect(mixed, tmp_path):
    perflame("collect", mixed)
    (tmp_path / "python3").unlink()
    (moved := tmp_path / "moved").mkdir()
    for name in ("perf.data", "perf.data.symbols"):
        shutil.move(tmp_path / name, moved)
    assert fold(moved / "perf.data") == STACKS


def test_recordings_that_number_them_differently_are_merged_and_compared_by_name(tmp_path):
    """Each period of --every is such a recording."""
    paths = []
    for names in (("slow", "fast"), ("fast", "slow")):
        recording = Recording()
        for number, (name, count) in enumerate(zip(names, (300, 100), strict=True)):
            address = recording.runtime_frame(number, f"{name} (app.py)")
            for _ in range(count):
                recording.sample(1, [address])
        paths.append(recording.save(tmp_path, names[0]))
    assert report(*paths) == {"slow (app.py)": (400, 400), "fast (app.py)": (400, 400)}
    rows = {line.split("  ")[-1]: line for line in perflame("diff", *paths).stdout.splitlines()}
    assert re.search(r"75.*25", rows["slow (app.py)"]) and re.search(r"25.*75", rows["fast (app.py)"])


def test_damaged_records_name_nothing(tmp_path):
    recording = Recording(Event(max_stack=UNWOUND_MAX_STACK))
    head = recording.pack("QQIII", RUNTIME_FRAME_UPDATE, 1, 1, 0, 0)
    for body in (head[:8], head[:24], head + b"endless name", head + b"name\0\0\0rest"):
        recording.add(78, body.ljust(-(-len(body) // 8) * 8, b"x"))
    recording.add(78, recording.pack("QQIII", RUNTIME_FRAME_UPDATE + 1, 1, 2, 0, 0) + b"newer\0\0\0\0\0\0\0")
    odd = recording.runtime_frame(2**32 - 1, b"a\n\xffb", line=2**32 - 1, flags=0xFFFFFFFC, runtime="")
    for address in (runtime_address(1), runtime_address(2), odd):
        recording.sample(1, [address, recording.runtime_frame(0, "whole")])
    path = recording.save(tmp_path)
    assert fold(path) == {("whole", "[unknown]"): 2, ("whole", r"a\x0a\xffb"): 1}
    assert fold(convert([path], "ctf", tmp_path / "trace")) == fold(path)
    for to in ("firefox", "gecko", "pprof", "speedscope", "chrome", "script"):
        convert([path], to, tmp_path / to)


def findings_of(*arguments):
    return {finding["kind"]: finding for finding in doctor(*arguments)["remedies"]}


def test_frames_that_were_not_read_are_no_matter_of_maps_or_frame_pointers(mixed):
    findings = findings_of(mixed)
    assert {kind: finding["samples"] for kind, finding in findings.items()} == {"runtime-names": 2, "runtime-stacks": 1}
    assert "CPython 3.12" in findings["runtime-names"]["cause"] and "HotSpot 21" in findings["runtime-stacks"]["cause"]
    assert not re.search("frame pointer|perf map", json.dumps(findings))


@pytest.mark.parametrize(
    ("process", "runtime", "switch"),
    [("java", "HotSpot 21", "DumpPerfMapAtExit"), ("node", "V8 12", "--perf-basic-prof")],
)
def test_unnamed_jit_code_gets_our_recorder_unless_that_has_been_tried(tmp_path, process, runtime, switch):
    recording = Recording(Event(max_stack=UNWOUND_MAX_STACK))
    recording.name(1, process)
    recording.map(1, JIT, 4096, "//anon")
    recording.sample(1, [JIT + 8, BROKEN_MARK])
    remedy = findings_of(recording.save(tmp_path))["jit-map"]
    assert remedy["command"].startswith("perflame record") and switch in remedy["advice"]
    recording.sample(1, [recording.runtime_frame(0, "read", runtime=runtime)])
    findings = findings_of(recording.save(tmp_path))
    assert switch in findings["jit-map"]["command"] and findings.keys() == {"jit-map", "runtime-stacks"}


def test_python_without_its_frames_does_not_pass_as_named(tmp_path):
    scene = Scene()
    for _ in range(9):
        scene.sample(1, scene.at("main", "_PyEval_EvalFrameDefault", "PyNumber_Add"))
    scene.sample(1, scene.at("main", "py::run:/srv/app.py", "_PyEval_EvalFrameDefault"))
    scene.sample(1, scene.at("main", "Py_Initialize"))
    arguments = scene.save(tmp_path)
    finding = findings_of(*arguments)["python-frames"]
    assert (
        finding["samples"] == 9 and finding["command"].startswith("perflame record") and "-X perf" in finding["advice"]
    )
    assert "no Python frames" in fold(*arguments).warnings


@pytest.mark.parametrize(
    ("caller", "switch"),
    [
        ("wasmtime::runtime::func::Func::call", "ProfilingStrategy::PerfMap"),
        ("wasmtime_func_call", "wasmtime_config_profiler_set"),
        ("sc_executor_wasmtime::runtime::perform_call", "export WASMTIME_PROFILING_STRATEGY=perfmap"),
    ],
)
def test_each_host_of_wasmtime_gets_its_own_switch(tmp_path, caller, switch):
    """Substrate's template calls its program node."""
    recording = Recording()
    recording.name(1, "node")
    recording.map(1, BASE, 4096, "//anon")
    recording.sample(1, [BASE + 8, recording.runtime_frame(0, caller)])
    finding = findings_of(recording.save(tmp_path))["jit-map"]
    assert switch in finding["advice"] + finding["command"]

"""CTF out and in, judged by babeltrace2 and by perf's own conversion; and perf script's text."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
from collections import Counter, namedtuple

import pytest

from support.processes import started, state_of, wait_until
from support.skips import Lack, require
from support.synthetic import BASE, JIT, Event, Recording, Scene
from support.tools import PERFLAME, doctor, fold, need, perflame, tool
from support.tracepoints import Traced, timeline, trace_with_perf

CtfEvent = namedtuple("CtfEvent", "time name cpu fields")


def events_of(trace):
    text = tool("babeltrace2", "--clock-cycles", "--no-delta", "--fields=trace:domain", trace)
    lines = (re.fullmatch(r"\[(\d+)\] \S+ (.+?): { cpu_id = (\d+) }, { (.*) }", line) for line in text.splitlines())
    return [CtfEvent(int(line[1]), line[2], int(line[3]), line[4]) for line in lines]


def field(event, name):
    value = re.search(rf'\b{name} = ("[^"]*"|[\w-]+)', event.fields)[1]
    return value.strip('"') if value.startswith('"') else int(value, 0)


def callchain(event):
    return [int(entry, 16) for entry in re.findall(r"\[\d+\] = (0x\w+)", event.fields)]


def convert(folder, *arguments, **options):
    perflame("convert", *arguments, "--to", "ctf", "-o", folder / "out.ctf", **options)
    return folder / "out.ctf"


def convert_with_perf(path, folder):
    command = [need("perf"), "data", "convert", "--all", "-i", path, "--to-ctf", folder / "perf.ctf"]
    done = subprocess.run(command, capture_output=True, text=True)
    require("unknown option" not in done.stderr and "support" not in done.stderr, Lack.TOOL_VERSION, "perf without CTF")
    assert done.returncode == 0, done.stderr
    return folder / "perf.ctf"


@pytest.fixture
def scene(tmp_path):
    scene = Scene()
    scene.name(1, "worker", tid=2)
    for number in range(300):
        scene.sample(1, scene.at("main", f"f{number % 7}"), tid=1 + number % 2, cpu=number % 3, period=number + 1)
    return scene.save(tmp_path)


@pytest.mark.parametrize(
    ("play", "graph"),
    [("family", "dwarf"), ("family", "fp"), ("one_caller", "dwarf"), ("deep", "dwarf"), ("split", None)],
)
@pytest.mark.sanitized_once
def test_both_formats_fold_back(record, known, known_with_frame_pointers, tmp_path, play, graph):
    path = record(known_with_frame_pointers if play == "family" else known, play, graph=graph)
    trace, stacks = convert(tmp_path, path), fold(path, weight="period", group="thread")
    assert fold(trace, weight="period", group="thread") == stacks
    assert doctor(trace)["stacks"] == doctor(path)["stacks"]
    perflame("convert", path, "--to", "script", "-o", tmp_path / "script.txt")
    assert fold(tmp_path / "script.txt", weight="period", group="thread") == stacks


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)])
@pytest.mark.sanitized_once
def test_names_come_out_right_by_trace_compass_rules(record, build, tmp_path, flags):
    """It takes the mapping with the highest start below an address, and looks the difference up in the file."""
    need("ld.lld" if "-fuse-ld=lld" in flags else "ld")
    program = build("known.c", "-fno-omit-frame-pointer", *flags)
    path = record(program, "family")
    symbols = [line.split() for line in tool("nm", "-S", "--defined-only", program).splitlines()]
    functions = [(int(line[0], 16), int(line[1], 16), line[3]) for line in symbols if len(line) == 4]
    maps, leaves = {}, Counter()
    for event in events_of(convert(tmp_path, path)):
        if event.name.startswith("perf_mmap"):
            maps.setdefault(field(event, "pid"), {})[field(event, "start")] = field(event, "filename")
        elif event.name.startswith("cycles"):
            chain, pid = callchain(event), field(event, "perf_pid")
            assert chain
            assert max(chain) < 2**64 - 4095
            start = max((start for start in maps.get(pid, ()) if start <= chain[0]), default=None)
            if start is not None and maps[pid][start] == str(program) and chain[0] < 2**63:
                leaves.update(name for first, size, name in functions if 0 <= chain[0] - start - first < size)
    # By file as well as by name, for the dynamic loader has a _start too.
    samples = tool("perf", "script", "-i", path, "--hide-call-graph", "-F", "ip,sym,dso")
    in_program = re.findall(rf"(\S+) \({re.escape(str(program))}\)$", samples, re.MULTILINE)
    sized = {name for *_, name in functions}
    assert leaves.total() > 100
    assert leaves == Counter(name for name in in_program if name in sized)
    details = tool("babeltrace2", tmp_path / "out.ctf", "-c", "sink.text.details")
    assert {"domain: kernel", "tracer_name: perf"} <= {line.strip() for line in details.splitlines()}


@pytest.mark.parametrize(
    "options", [("-e", "sched:sched_wak*,sched:sched_process_*,irq:softirq_*"), ("-e", "cpu-clock", "-g")]
)
def test_tracepoints_match_perfs_conversion_field_by_field(perf, build, tmp_path, options):
    events = ["-e", "sched:sched_switch", "-e", "raw_syscalls:sys_enter"]
    trace_with_perf(tmp_path, "--switch-events", *options, *events, "--", build("wakes.c"))
    path = tmp_path / "perf.data"
    theirs, ours = convert_with_perf(path, tmp_path), convert(tmp_path, path)
    tracepoints = [
        sorted(event for event in events_of(trace) if "common_type" in event.fields) for trace in (ours, theirs)
    ]
    assert len(tracepoints[0]) > 50
    assert tracepoints[0] == tracepoints[1]
    switches = tool("perf", "script", "-i", path, "--show-switch-events", "-F", "time").count("PERF_RECORD_SWITCH")
    assert sum(event.name == "perf_switch" for event in events_of(ours)) == switches > 10
    assert timeline(ours) == timeline(path)


def test_time_off_the_cpu_survives(ours, build, tmp_path, root):
    path = ours(build("wakes.c"), options=("--off-cpu",))
    trace, stacks = convert(tmp_path, path), fold(path, "--clock", "wall", weight="period")
    assert fold(trace, "--clock", "wall", weight="period") == stacks
    assert {event.name for event in events_of(trace) if event.name.startswith("cycles")} == {"cycles:cpu-clock"}


@pytest.mark.parametrize("flags", [(), ("-no-pie",)])
def test_perfs_conversion_is_named(record, build, tmp_path, flags):
    path = record(build("known.c", "-fno-omit-frame-pointer", *flags), "family", graph="fp")
    stacks, expected = (fold(source, group="thread") for source in (convert_with_perf(path, tmp_path), path))
    assert stacks.total() == expected.total()
    # It does not mark an exec, nor list the kernel's BPF programs.
    assert (stacks & expected).total() > 0.97 * expected.total()


def test_perfs_conversion_without_dwarf_stacks_gets_a_warning(record, known, tmp_path):
    assert "perflame convert --to ctf" in fold(convert_with_perf(record(known, "split"), tmp_path)).warnings


def test_perfs_conversion_without_switch_records_gets_a_warning(perf, build, tmp_path):
    trace_with_perf(tmp_path, "--switch-events", "-e", "sched:sched_switch", "--", build("wakes.c"))
    trace = convert_with_perf(tmp_path / "perf.data", tmp_path)
    # Unless one thread happens to hand its CPU to the other, no time at all is known, which is an error.
    assert "far too short" in perflame("report", "--sched", "--quiet", trace, status=(0, 1)).stderr


def test_the_damage_that_perf_does_to_names_beyond_ascii_is_explained(record, known, tmp_path):
    path = record(shutil.copy(known, tmp_path / "café"), "split", graph="fp")
    command = [need("perf"), "data", "convert", "--all", "-i", path, "--to-ctf", tmp_path / "perf.ctf"]
    said = subprocess.run(command, capture_output=True).stderr
    require(b"flush failed" in said, Lack.TOOL_VERSION, "perf converts such names, or nothing")
    assert "not ASCII" in perflame("fold", tmp_path / "perf.ctf", status=(0, 1)).stderr


def test_the_public_trace(corpus):
    trace = corpus / "ctf" / "perf-taskset2"
    assert fold(trace, "--event", "all").total() == 1500
    lines = timeline(trace)
    counts = Counter(line.kind for line in lines)
    assert [counts[f"sched:sched_{name}"] for name in ("switch", "wakeup", "stat_runtime")] == [562, 346, 585]
    # sshd's run time, straight from babeltrace2's text.
    text = tool("babeltrace2", "--clock-cycles", trace)
    switches = re.findall(r"\[(\d+)\].*prev_pid = (\d+),.*next_pid = (\d+)", text)
    expected = sum(int(time) * ((out == "1812") - (into == "1812")) for time, out, into in switches)
    assert f"\nsshd\t1812\t1812\t{expected}\t" in perflame("report", "--sched", "--tsv", trace).stdout


def files_by_trace_compass_rules(trace):
    """Lists the file of each address of each sample, from the mappings that its own process has had so far."""
    maps, stacks = {}, []
    for event in events_of(trace):
        if event.name.startswith("perf_mmap"):
            maps.setdefault(field(event, "pid"), {})[field(event, "start")] = field(event, "filename")
        elif event.name.startswith("cycles"):
            own = maps[field(event, "perf_pid")]
            stacks.append([own[max(start for start in own if start <= address)] for address in callchain(event)])
    return stacks


def test_a_child_repeats_only_the_mappings_that_name_its_samples(tmp_path):
    recording, count = Recording(), 300
    for number in range(count):
        recording.map(1, BASE + (number << 12), 4096, f"/absent/{number}.so")
    for number in range(count):
        recording.fork(10 + number, 1)
        recording.fork(1000 + number, 1)
        for cpu in range(2):
            recording.sample(10 + number, [BASE + (number << 12) + 8, BASE + 8], cpu=cpu)
    path = recording.save(tmp_path)
    trace = convert(tmp_path, path)
    expected = [[f"/absent/{number}.so", "/absent/0.so"] for number in range(count) for _ in range(2)]
    assert files_by_trace_compass_rules(trace) == expected
    assert sum("inherited = 1" in event.fields for event in events_of(trace)) == 2 * count - 1
    assert fold(trace, group="process") == fold(path, group="process")


def test_inherited_mappings_follow_renames_execs_and_reused_pids(tmp_path):
    recording, stack = Recording(), [BASE + 8]
    recording.map(1, BASE, 4096, "/absent/daemon")
    recording.fork(2, 1)
    recording.fork(3, 2)
    recording.name(3, "renamed")
    recording.fork(3, 3, tid=4)
    recording.sample(3, stack, tid=4)
    recording.name(1, "other", exec=True)
    recording.map(1, BASE, 4096, "/absent/other")
    recording.sample(1, stack)
    recording.fork(1, 2)
    recording.sample(1, stack)
    recording.map(1, BASE, 4096, "/absent/plugin")
    recording.sample(1, stack)
    files = files_by_trace_compass_rules(convert(tmp_path, recording.save(tmp_path)))
    assert files == [[f"/absent/{name}"] for name in ("daemon", "other", "daemon", "plugin")]


def test_symbol_files_go_along(tmp_path):
    linked, slide = 0xFFFF_FFFF_8100_0000, 0x20_0000
    symbols = [(0, "T hidden"), (linked, "T _text"), (linked + 64, "T work"), (linked + 2**30, "t spin\t[disk]")]
    (tmp_path / "kallsyms").write_text("".join(f"{address:016x} {rest}\n" for address, rest in symbols))
    scene = Scene()
    scene.map_kernel(linked + slide, 1 << 20, "[kernel.kallsyms]_text", linked + slide)
    scene.map_kernel(linked + 2**30 + 8192, 4096, "[disk]")
    scene.sample(1, scene.at("main"), kernel=[linked + 2**30 + 8200, linked + slide + 70])
    trace = convert(tmp_path, *scene.save(tmp_path), "--kallsyms", tmp_path / "kallsyms")
    moved = ["ffffffff81200000 T _text", "ffffffff81200040 T work", "ffffffffc1002000 t spin\t[disk]"]
    assert (trace / "symbols/kallsyms").read_text().splitlines() == moved
    assert (trace / "symbols/perf-1.map").read_text() == f"{JIT:x} 10 main\n"
    assert fold(trace).through("main", "work", "spin").total() == 1
    (tmp_path / "other.map").write_text(f"{JIT:x} 10 other\n")
    assert "other" in fold(trace, "--map", tmp_path / "other.map").names()


def test_only_the_chosen_event_is_for_the_flame_graph(tmp_path):
    recording = Recording(Event("cycles", 0), Event("page-faults", config=2))
    for event in (0, 1):
        recording.sample(1, [JIT], event=event)
    trace = convert(tmp_path, recording.save(tmp_path), "--event", "page-faults")
    assert [event.name for event in events_of(trace)] == ["other:cycles", "cycles:page-faults"]
    assert fold(trace, "--event", "cycles").total() == 1


@pytest.mark.parametrize("options", [["--tid", "2"], ["--comm", "app"], ["--cpu", "1"], ["--time", "0,0.0001"]])
def test_selections_apply_on_the_way_out_and_in(scene, tmp_path, options):
    expected = fold(*scene, *options, weight="period")
    assert 0 < expected.total() < fold(*scene, weight="period").total()
    assert fold(convert(tmp_path, *scene, *options), weight="period") == expected
    assert fold(convert(tmp_path, *scene), *options, weight="period") == expected


@pytest.mark.parametrize("option", ["--focus=f", "--hide=f", "--weight=samples", "--group=none", "--no-inline", "more"])
def test_options_that_cannot_apply_are_refused(scene, tmp_path, option):
    convert(tmp_path, *scene, option, status=2)
    assert not (tmp_path / "out.ctf").exists()


def test_a_failure_replaces_nothing_and_leaves_nothing(scene, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    trace = convert(tmp_path, *scene)
    (tmp_path / "stacks.folded").write_text("main;work 1\n")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    convert(tmp_path, *scene, status=1, preexec_fn=limit_files)
    convert(tmp_path, *scene, "--tid", 99, status=1)
    convert(tmp_path, tmp_path / "stacks.folded", status=1)
    convert(tmp_path, trace, status=1)
    convert(tmp_path, trace / "metadata", status=1)
    perflame("convert", *scene, "--to", "ctf", "-o", tmp_path, status=1)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    (trace / "notes.txt").write_text("mine")
    convert(tmp_path, *scene, status=1)
    assert (trace / "notes.txt").exists()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGTERM), (os.kill, signal.SIGKILL)]
)
def test_a_signal_leaves_nothing(tmp_path, send, number):
    with started(
        PERFLAME, "convert", "-", "--to", "ctf", "-o", tmp_path / "out.ctf", start_new_session=True
    ) as process:
        wait_until(lambda: state_of(process.pid) == "S" and any(tmp_path.glob("*/*")))
        send(process.pid, number)
        assert process.stderr.read() == "" and process.wait() == -number
    assert not list(tmp_path.iterdir())


def test_a_trace_is_replaced_unless_something_was_put_into_it(scene, tmp_path):
    trace = convert(tmp_path, *scene)
    before = set(tmp_path.iterdir())
    assert fold(convert(tmp_path, *scene, "--cpu", 1)).total() == 100
    with started(PERFLAME, "convert", "-", "--to", "ctf", "-o", trace) as process:
        wait_until(lambda: set(tmp_path.iterdir()) != before)
        (trace / "notes.txt").write_text("mine")
        process.stdin.buffer.write((tmp_path / "perf.data").read_bytes())
        assert "it exists" in process.communicate()[1]
    assert (trace / "notes.txt").exists() and set(tmp_path.iterdir()) == before


@pytest.mark.threads
def test_the_trace_is_the_same_for_any_number_of_jobs(tmp_path):
    scene, chance = Scene(), random.Random(3)
    for _ in range(8000):
        scene.sample(1, scene.at(*"abcdefgh" * 10), time=10**11 + chance.randrange(10**6, 10**6 + 3000))
    arguments = scene.save(tmp_path)
    streams = {(convert(tmp_path, *arguments, "--jobs", jobs) / "perf_stream_0").read_bytes() for jobs in (1, 3)}
    assert len(streams) == 1


def test_hostile_names_give_a_valid_trace(tmp_path):
    fields = {"event": "int", "perf_ip": "int", "9-lives": "char[16]", "uint8_t": "u8[4]"}
    traced = Traced({'a"b:c\\d': fields}, {'a"b:c\\d': '"*/ \\"%d\\"", REC->event'})
    traced.name(1, b'"\n\xff};')
    traced.hit(10**6, 0, 1, 'a"b:c\\d', 1, 2, b"\xfe\x1b", b"\0\1\2\3")
    trace = convert(tmp_path, traced.save(tmp_path))
    assert [field(events_of(trace)[-1], name) for name in ("event", "perf_ip_dupl_1")] == [1, 2]
    assert [(mark.kind, mark.text) for mark in timeline(trace)] == [('a"b:c\\d', '*/ "1"')]
    assert fold(trace, group="comm") == fold(tmp_path / "perf.data", group="comm")


def test_a_stack_deeper_than_a_record_of_the_reader(tmp_path):
    class Unwound(Scene):
        def attribute(self, event):
            plain = super().attribute(event)
            return plain[:108] + b"\xff\xff" + plain[110:]

    scene, names = Unwound(), tuple(f"f{depth}" for depth in range(8000))
    scene.sample(1, scene.at(*names))
    assert fold(convert(tmp_path, *scene.save(tmp_path))) == {names: 1}


def test_a_damaged_trace_gives_what_is_whole(scene, tmp_path):
    trace, chance = convert(tmp_path, *scene), random.Random(4)
    (trace / "README").write_text("hello")
    assert fold(trace).total() == 300
    (trace / "README").unlink()
    stream = (trace / "perf_stream_1").read_bytes()
    (trace / "perf_stream_1").write_bytes(stream[: len(stream) // 2])
    stacks = fold(trace)
    assert 100 < stacks.total() < 300
    assert "perf_stream_1 is cut short" in stacks.warnings
    for _ in range(10):
        data = bytearray(stream)
        data[chance.randrange(len(data))] = 0x7F
        (trace / "perf_stream_1").write_bytes(data)
        perflame("fold", trace, status=(0, 1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('tracer_name = "perf"', 'tracer_name = "lttng-modules"', "a CTF trace of lttng-modules"),
        ("perflame_format = 1", "perflame_format = 2", "a newer perflame"),
        ("stream {", "stream {{", "metadata is not valid"),
    ],
)
def test_a_trace_that_cannot_be_read_is_explained(scene, tmp_path, old, new, message):
    trace = shutil.move(convert(tmp_path, *scene), tmp_path / "odd")
    (trace / "metadata").write_text((trace / "metadata").read_text().replace(old, new))
    errors = perflame("fold", trace, status=1).stderr
    assert message in errors
    assert str(trace) in errors


def test_script_has_perfs_own_headers(record, known_with_frame_pointers):
    path = record(known_with_frame_pointers, "family", graph="fp")
    theirs = tool("perf", "script", "-i", path, "--ns", "-F", "+pid")
    ours = perflame("convert", path, "--to", "script", "-o", "-").stdout
    headers = [sorted(line.split() for line in text.splitlines() if line[:1].strip()) for text in (ours, theirs)]
    assert headers[0] == headers[1] != []


def test_script_of_an_input_without_times(tmp_path):
    (tmp_path / "in.folded").write_text("main;a b 3\nmain 1\n")
    perflame("convert", tmp_path / "in.folded", "--to", "script", "-o", tmp_path / "out.txt")
    assert fold(tmp_path / "out.txt", weight="period") == {("main", "a b"): 3, ("main",): 1}

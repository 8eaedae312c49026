"""What `convert` writes, as each format's own consumer reads it."""

import gzip
import json
import os
import resource
import signal
import zlib
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

from support.judges import convert, firefox_figures, firefox_profiler, go_pprof, pprof_figures, speedscope_figures
from support.skips import Lack, require
from support.synthetic import Scene
from support.tools import fold, perflame, report

FORMATS = ["firefox", "gecko", "pprof", "speedscope", "chrome"]
AWKWARD = [
    'say "hi" \\ <b>',
    b"bad\xff\xc3",
    "bell\x07\x1b[2J",
    "naïve 🔥",
    "0x1234",
    "f (in g)",
    "a (b.js:1:2)",
    "x;y",
]


@pytest.fixture(scope="module")
def family(record, known):
    """Threads, a fork and an exec, with inlined frames."""
    return [record(known, "family")]


@pytest.fixture
def awkward(tmp_path):
    """Samples of unequal weight, in names that mean something to JSON or to a consumer."""
    scene = Scene()
    for number, name in enumerate(AWKWARD):
        for _ in range(number + 1):
            scene.sample(1, scene.at("main", "recurse", "recurse", name), period=1001 + 7 * number)
    return scene.save(tmp_path)


def load(path):
    return json.loads(path.read_text(encoding="utf-8"), parse_float=Decimal)


@pytest.mark.parametrize("to", ["firefox", "gecko"])
@pytest.mark.unsanitized
def test_the_firefox_profiler_agrees_with_the_report(family, tmp_path, to):
    with firefox_profiler(convert(family, to, tmp_path / "profile.json.gz")) as ask:
        assert firefox_figures(ask) == report(*family, "--weight", "samples")
        threads = ask("thread", "list", "--limit", 0)["threads"]
    helper = next(thread for thread in threads if thread["name"] == "helper")
    on_cpu = report(*family, "--by", "thread", "--comm", "helper")
    assert helper["cpuMs"] == pytest.approx(sum(own for own, _ in on_cpu.values()) / 1e6, abs=3)
    assert len({thread["pid"] for thread in threads}) == 2


def test_the_firefox_profiler_gets_weights_and_awkward_names(awkward, tmp_path):
    with firefox_profiler(convert(awkward, "firefox", tmp_path / "profile.json")) as ask:
        assert firefox_figures(ask, scale=1e6, merged=False) == report(*awkward)


def test_gecko_warns_that_it_drops_weights(awkward, tmp_path):
    awkward += ["--exclude", "^0x"]  # the profiler takes any such location for an address
    done = perflame("convert", *awkward, "--to", "gecko", "-o", tmp_path / "profile.json")
    assert "each counts once" in done.stderr
    with firefox_profiler(tmp_path / "profile.json") as ask:
        assert firefox_figures(ask) == report(*awkward, "--weight", "samples")


def test_firefox_has_libraries_lines_inlining_and_lifetimes(family, known, tmp_path):
    profile = load(convert(family, "firefox", tmp_path / "profile.json"))
    shared, strings = profile["shared"], profile["shared"]["stringArray"]
    frames, functions = shared["frameTable"], shared["funcTable"]
    function = [strings[name] for name in functions["name"]].index("spin")
    frame = frames["func"].index(function)
    library = profile["libs"][shared["resourceTable"]["lib"][functions["resource"][function]]]
    assert library["path"] == str(known) and len(library["codeId"]) == 40
    assert strings[shared["sources"]["filename"][functions["source"][function]]].endswith("spin.h")
    assert frames["line"][frame] > 0 and frames["inlineDepth"][frame] == 1
    assert strings[shared["nativeSymbols"]["name"][frames["nativeSymbol"][frame]]] in ("heavy", "light", "family")
    assert profile["meta"]["categories"][frames["category"][frame]]["name"] == "User"
    helper = next(thread for thread in profile["threads"] if thread["name"] == "helper")
    times = helper["samples"]["time"]
    assert 0 < helper["registerTime"] <= times[0] < times[-1] <= helper["unregisterTime"] and not helper["isMainThread"]


@pytest.mark.parametrize("to", ["firefox", "gecko"])
def test_sleeps_and_tracepoints_are_markers(recorder, tracefs, tmp_path, to):
    events = ["-e", "cpu-clock", "-e", "sched:sched_process_exec", "-F", "9999"]
    perflame("record", "--off-cpu", *events, "--", "sleep", "0.1", cwd=tmp_path)
    with firefox_profiler(convert([tmp_path / "perf.data"], to, tmp_path / "profile.json")) as ask:
        markers = ask("profile", "markers", "--limit", 1000)["markers"]
        sleep = next(marker for marker in markers if marker["name"] == "Off CPU" and marker["duration"] > 99)
        assert "nanosleep" in json.dumps(ask("marker", "stack", sleep["handle"]))
    assert any(marker["name"] == "sched:sched_process_exec" and "/sleep " in marker["label"] for marker in markers)


@pytest.mark.sanitized_once
def test_go_tool_pprof_agrees_with_the_report(family, awkward, tmp_path):
    for recording in (awkward, family):
        path = convert(recording, "pprof", tmp_path / "profile.pb.gz")
        assert pprof_figures(path, "-unit=ns") == report(*recording)
    assert pprof_figures(path, "-sample_index=samples") == report(*family, "--weight", "samples")
    assert pprof_figures(path, "-unit=ns", "-tagfocus=thread=^helper$") == report(*family, "--comm", "helper")
    assert "spin(30);" in go_pprof("-list=^heavy$", path)


@pytest.mark.sanitized_once
def test_speedscope_agrees_with_the_report(family, awkward, tmp_path):
    options = [*awkward, *family, "--weight", "samples"]
    path = convert(options, "speedscope", tmp_path / "profile.json", "--group", "none")
    assert speedscope_figures(path) == report(*options)


def test_speedscope_gets_fractional_weights_as_they_are(tmp_path):
    (tmp_path / "stacks").write_text("a;b 1.5\na;c 0.25\n")
    (profile,) = json.loads(convert([tmp_path / "stacks"], "speedscope", tmp_path / "out").read_text())["profiles"]
    assert (profile["weights"], profile["endValue"]) == ([1.5, 0.25], 1.75)


def test_speedscope_has_a_profile_for_each_group(family, tmp_path):
    content = load(convert(family, "speedscope", tmp_path / "profile.json"))
    names, stacks = [frame["name"] for frame in content["shared"]["frames"]], Counter()
    for profile in content["profiles"]:
        assert profile["unit"] == "nanoseconds" and profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[(profile["name"], *(names[frame] for frame in stack))] += weight
    assert stacks == fold(*family, weight="period", group="comm")


def chrome_stacks(path):
    """Self times in nanoseconds. Fails unless each thread's slices nest, with callers first."""
    stacks, nests = Counter(), defaultdict(list)
    for event in (event for event in load(path)["traceEvents"] if event["ph"] == "X"):
        start, duration, nest = int(event["ts"] * 1000), int(event["dur"] * 1000), nests[event["pid"], event["tid"]]
        while nest and nest[-1][1] <= start:
            nest.pop()
        callers = nest[-1][2] if nest else ()
        assert not nest or nest[-1][0] <= start <= start + duration <= nest[-1][1]
        nest.append((start, start + duration, (*callers, event["name"].replace(";", ":"))))
        stacks[nest[-1][2]] += duration
        stacks[callers] -= duration
    return +stacks


def test_chrome_slices_nest_and_add_up(family, awkward, tmp_path):
    assert chrome_stacks(convert(awkward, "chrome", tmp_path / "trace.json")) == fold(*awkward, weight="period")
    path = convert(family, "chrome", tmp_path / "trace.json")
    assert chrome_stacks(path) == pytest.approx(fold(*family, weight="period"), rel=0.001)  # whole microseconds
    events = load(path)["traceEvents"]
    assert {"helper", "known"} <= {event["args"]["name"] for event in events if event["name"] == "thread_name"}


@pytest.mark.unsanitized
def test_speedscope_nests_chrome_slices_as_we_do(tmp_path):
    scene = Scene()
    for number in range(99):
        scene.sample(1, scene.at("main", "abc"[number % 3]), period=1_001_001, time=10**12 + number * 1_001_001)
    figures = speedscope_figures(convert(scene.save(tmp_path), "chrome", tmp_path / "trace.json"))
    assert figures == {"main": (0, 99.1), "a": (33.03, 33.03), "b": (33.03, 33.03), "c": (33.03, 33.03)}


def test_chrome_keeps_pauses_and_can_drop_short_slices(tmp_path):
    scene = Scene()
    for time, leaf in [(0, "long"), (1100, "long"), (1900, "short"), (50_000, "late")]:
        scene.sample(1, scene.at("main", leaf), period=1000, time=10**12 + time)

    def slices(*options):
        events = load(convert(scene.save(tmp_path), "chrome", tmp_path / "trace.json", *options))["traceEvents"]
        return [(event["name"], event["ts"], event["dur"]) for event in events if event.get("cat") == "jit"]

    assert slices() == [("main", 0, 3), ("long", 0, 2), ("short", 2, 1), ("main", 50, 1), ("late", 50, 1)]
    assert slices("--min-duration", "2us") == [("main", 0, 3), ("long", 0, 2)]


def test_inputs_without_times_convert(tmp_path):
    folded = tmp_path / "stacks.folded"
    folded.write_text("main;parse 3\nmain;emit;write 40\nmain 1\n")
    with firefox_profiler(convert([folded], "firefox", tmp_path / "profile.json")) as ask:
        assert firefox_figures(ask, merged=False) == {
            "main": (1, 44),
            "parse": (3, 3),
            "emit": (0, 40),
            "write": (40, 40),
        }
    milliseconds = {stack: weight * 10**6 for stack, weight in fold(folded).items()}
    assert chrome_stacks(convert([folded], "chrome", tmp_path / "trace.json")) == milliseconds


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.threads
def test_output_is_the_same_for_any_jobs_and_gzipped(family, tmp_path, to):
    plain = convert(family, to, tmp_path / "one", "--jobs", 1).read_bytes()
    assert gzip.decompress(convert(family, to, tmp_path / "five.gz", "--jobs", 5).read_bytes()) == plain


def test_a_large_output_is_one_gzip_stream(tmp_path):
    folded = tmp_path / "wide.folded"
    folded.write_text("".join(f"main;{'f' * 400}{number} 1\n" for number in range(25_000)))
    plain = convert([folded], "speedscope", tmp_path / "plain").read_bytes()
    unpacker = zlib.decompressobj(wbits=31)
    assert unpacker.decompress(convert([folded], "speedscope", tmp_path / "packed.gz").read_bytes()) == plain
    assert len(plain) > 9 << 20 and unpacker.eof and not unpacker.unused_data


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_export_replaces_nothing(awkward, tmp_path, to, name):
    (tmp_path / name).write_text("precious")
    before = set(tmp_path.iterdir())
    done = perflame("convert", *awkward, "--to", to, "-o", tmp_path / name, status=1, preexec_fn=limit_file_size)
    assert f"{name}: cannot write it: File too large" in done.stderr
    assert (tmp_path / name).read_text() == "precious" and set(tmp_path.iterdir()) == before


def test_an_export_that_is_killed_leaves_nothing(awkward, tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        require(False, Lack.FILE_SYSTEM, "O_TMPFILE")

    def die_while_writing():
        limit_file_size()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    before, arguments = set(tmp_path.iterdir()), [*awkward, "--to", "firefox", "-o", tmp_path / "out"]
    perflame("convert", *arguments, status=-signal.SIGXFSZ, preexec_fn=die_while_writing)
    assert set(tmp_path.iterdir()) == before


def test_refusals(awkward, tmp_path):
    output, huge = tmp_path / "out", tmp_path / "huge.folded"
    assert "--to" in perflame("convert", *awkward, "-o", output, status=2).stderr
    assert "-o" in perflame("convert", *awkward, "--to", "pprof", status=2).stderr
    assert "speedscope" in perflame("convert", *awkward, "--to", "svg", "-o", output, status=2).stderr
    assert "would be lost" in perflame("convert", *awkward, "--to", "pprof", "-o", awkward[0], status=1).stderr
    huge.write_text("main;work 90000000000\n")
    assert "--to firefox" in perflame("convert", huge, "--to", "gecko", "-o", output, status=1).stderr
    assert not output.exists()

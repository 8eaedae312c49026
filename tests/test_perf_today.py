"""What today's perf writes on machines that we lack, and the layouts of its text."""

import json
import struct

import pytest

from support.judges import convert
from support.synthetic import CALLCHAIN, FREQUENCY, IN_USER, RAW, USUAL, Event, Scene
from support.tools import fold, need, perflame, report, tool

MILLISECOND = 10**6


def cycles(name="cycles", core=0):
    return Event(name, type=0, config=core << 32, flags=(FREQUENCY,), period=1000)


@pytest.mark.parametrize("names", [("cpu_atom/cycles/P", "cpu_core/cycles/P"), ("cycles", "cycles")])
def test_the_kinds_of_core_are_one_event(tmp_path, names):
    scene = Scene(cycles(names[0], 10), Event("cpu_core/instructions/", 0, 4 << 32 | 1), cycles(names[1], 4))
    for event, name, count in ((0, "small", 1), (1, "other", 5), (2, "large", 9)):
        for _ in range(count):
            scene.sample(1, scene.at("main", name), event=event, period=100)
    arguments = scene.save(tmp_path)
    expected = {"small": (100, 100), "large": (900, 900), "main": (0, 1000)}
    assert report(*arguments) == expected
    assert "10 samples of cycles" in perflame("report", *arguments).stdout
    if "/" in names[0]:
        assert fold(*arguments, "--event", names[0]).total() == 1


def test_the_kinds_of_core_are_one_event_in_text(tmp_path):
    lines = [
        f"app  4100  1.00000{i}:  7 cpu_{core}/cycles/P:\n\t1100 {core} (app)\n\n"
        for i, core in enumerate(["atom", "core", "core"])
    ]
    (tmp_path / "text").write_text("".join(lines))
    assert fold(tmp_path / "text", weight="period") == {("atom",): 7, ("core",): 14}


def test_the_off_cpu_samples_of_a_new_perf(tmp_path):
    scene = Scene(Event(), Event("offcpu-time", 1, 10, USUAL & ~CALLCHAIN | RAW))
    scene.name(1, "sleeper", tid=2)
    scene.sample(1, scene.at("main", "works"), period=MILLISECOND)
    chain = [IN_USER, *scene.at("main", "sleeps")]
    payload = struct.pack(f"<IIQQ{len(chain)}QQ4x", 1, 2, 3 * 10**9, len(chain), *chain, 1)
    # The first is written when the thread wakes, by whatever ran before it. The second is a sum, made at the end.
    scene.sample(0, [], kernel=[0xFFFFFFFF81000000], event=1, raw=payload, time=104 * 10**9)
    scene.sample(1, [1], event=1, raw=payload, time=2**64 - 2**32)
    stacks = fold(*scene.save(tmp_path), "--clock", "off-cpu", weight="period", group="comm")
    assert stacks == {("sleeper", "[truncated]", "main", "sleeps"): 6 * 10**9}


def burst_after_waking(*others):
    """Twenty samples within 20 µs, and a tenth of a second later ten at the usual rate."""
    scene = Scene(cycles(), *others)
    for i in range(20):
        scene.sample(1, scene.at("main", "wakes"), period=1 + i, time=101 * 10**9 + 1000 * i)
    for i in range(10):
        scene.sample(1, scene.at("main", "works"), period=3 * MILLISECOND, time=101 * 10**9 + (100 + i) * MILLISECOND)
    return scene


def test_a_burst_of_tiny_periods_is_short_on_a_timeline(tmp_path):
    trace = json.loads(convert(burst_after_waking().save(tmp_path), "chrome", tmp_path / "trace.json").read_text())
    lengths = {"wakes": 0, "works": 0}
    for event in trace["traceEvents"]:
        if event["name"] in lengths:
            lengths[event["name"]] += event["dur"]
    assert lengths == pytest.approx({"wakes": 20, "works": 10000}, abs=1)


def test_exports_give_uneven_samples_as_much_time_as_the_wall_clock(tmp_path):
    scene = Scene(cycles(), Event("offcpu-time", 1, 10))
    for i in range(100):
        time = 101 * 10**9 + i * MILLISECOND + i % 2 * MILLISECOND // 5
        scene.sample(1, scene.at("main", "works"), period=3 * MILLISECOND, time=time)
    scene.sample(1, scene.at("sleeps"), event=1, period=MILLISECOND)
    arguments = scene.save(tmp_path)
    trace = json.loads(convert(arguments, "chrome", tmp_path / "trace.json").read_text())
    exported = sum(event["dur"] for event in trace["traceEvents"] if event["name"] == "works")
    assert report(*arguments, "--clock", "wall")["works"][0] == 100 * MILLISECOND
    assert exported == 100_000


def test_a_burst_of_tiny_periods_takes_no_wall_time(tmp_path):
    scene = burst_after_waking(Event("offcpu-time", 1, 10))
    scene.sample(1, scene.at("main", "sleeps"), event=1, period=100 * MILLISECOND)
    rows = report(*scene.save(tmp_path), "--clock", "wall")
    assert (rows["wakes"][0], rows["works"][0]) == (20 * 1000, 10 * MILLISECOND)


def test_wall_time_does_not_depend_on_the_speed_of_the_cpu(tmp_path):
    scene = Scene(cycles(), Event("offcpu-time", 1, 10))
    for i in range(200):
        name, gigahertz = ("slow", 1) if i < 100 else ("fast", 4)
        time = 101 * 10**9 + i * MILLISECOND + i % 2 * MILLISECOND // 5
        scene.sample(1, scene.at("main", name), period=gigahertz * MILLISECOND, time=time)
    scene.sample(1, scene.at("main", "sleeps"), event=1, period=100 * MILLISECOND)
    rows = report(*scene.save(tmp_path), "--clock", "wall")
    assert [rows[name][0] for name in ("slow", "fast", "sleeps")] == [100 * MILLISECOND] * 3


NAMES = ["web: worker 1", "a 1.5: b", "pool 12 x: y", "Worker 1", "Worker 2", "app"]


@pytest.mark.parametrize(
    "fields",
    [
        "comm,tid,period,event,ip,sym,dso",
        "comm,time,ip,sym,dso",
        "comm,tid,ip,sym,dso",
        "comm,ip,sym",
        "comm,event,ip,sym",
        "comm,pid,tid,time,event,ip,sym,dso,phys_addr,data_page_size",
    ],
)
def test_thread_names_and_trailing_fields_in_perfs_own_text(record, tmp_path, fields, root):
    script = f"""import ctypes, mmap
for name in {NAMES}:
    ctypes.CDLL(None).prctl(15, name.encode(), 0, 0, 0)
    mmap.mmap(-1, 1 << 20).write(bytes(1 << 20))"""
    options = ("-d", "--phys-data", "--data-page-size") if "phys" in fields else ()
    path = record("/usr/bin/python3", "-c", script, graph="fp", event="page-faults/period=20/u", options=options)
    (tmp_path / "text").write_text(tool(need("perf"), "script", "-i", path, "-F", fields))
    stacks = fold(tmp_path / "text", group="comm")

    def by_thread(stacks):
        return {name: stacks.where(lambda stack, name=name: stack[0] == name).total() for name in NAMES}

    assert by_thread(stacks) == by_thread(fold(path, group="comm")) and min(by_thread(stacks).values()) > 5
    assert "skipped" not in stacks.warnings and not any(name.startswith("[0x") for name in stacks.names())


@pytest.mark.parametrize("line", ["main;a 1234567890123456", "main 1234567890123456"])
def test_a_long_weight_is_no_address(tmp_path, line):
    (tmp_path / "text").write_text(f"{line}\n")
    assert perflame("fold", tmp_path / "text").stdout == f"{line}\n"


@pytest.mark.parametrize("header", ["{} 28473", "{} ", "{} cpu-clock:ppp: ", "{} cycles: ", "{} 28473 cycles: "])
@pytest.mark.parametrize("odd", ["a: b", "Worker 1", "pool 12 x: y", "a 1.5: b"])
@pytest.mark.parametrize("has_callchains", [True, False])
def test_no_name_changes_the_layout_of_a_text_without_times(tmp_path, header, odd, has_callchains):
    names = [odd, "Worker 22222", "app", "app"]
    lines = [
        f"{header.format(name)}\n\t1100 f (app)\n\n"
        if has_callchains
        else f"{header.format(name.rjust(16))} {1100:16} f (app)\n"
        for name in names
    ]
    (tmp_path / "text").write_text("".join(lines))
    assert fold(tmp_path / "text", group="comm") == {(name, "f"): names.count(name) for name in names}


def test_a_text_whose_every_name_has_a_colon(tmp_path):
    (tmp_path / "text").write_text("web: a 28473\n\t1100 f (app)\n\ndb: b 28474\n\t1100 f (app)\n\n")
    assert fold(tmp_path / "text", group="comm") == {("web: a", "f"): 1, ("db: b", "f"): 1}


def test_a_few_odd_headers_rename_no_thread(tmp_path):
    headers = ["app 28470"] * 998 + ["odd"] * 2
    (tmp_path / "text").write_text("".join(f"{header} 1.000000: cycles:\n\t1100 f (app)\n\n" for header in headers))
    assert fold(tmp_path / "text", group="comm") == {("app", "f"): 998, ("odd", "f"): 2}

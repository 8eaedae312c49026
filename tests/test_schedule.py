"""Thread states, `report --sched`, and the text of tracepoints."""

import json
import random
import re
from itertools import pairwise

import pytest

from support.synthetic import Scene
from support.tools import perflame, tool
from support.tracepoints import START, Traced, require_tracefs, timeline, trace_with_perf

MILLISECOND = 10**6
RUNNABLE, SLEEPING, DEAD, PREEMPTED = 0, 1, 0x20, 0x100
IN_INTERRUPT = 0x08


def table(*arguments):
    return json.loads(perflame("report", "--sched", "--json", *arguments).stdout)["rows"]


def activities(path, tid):
    lines = (line for line in timeline(path) if line.tid == tid and ":" not in line.kind)
    return [(line.kind, line.start - START, line.end - START, line.cpu, line.waker, line.text) for line in lines]


RECORDERS = {
    "perflame --sched": ["--sched"],
    "perflame --sched -a": ["--sched", "-a", "--call-graph", "fp"],
    "perflame --off-cpu": ["--off-cpu"],
    "perf sched": [],
    "perf --switch-events": ["--switch-events", "-e", "cpu-clock"],
    "perf with CPUs for some events": ["--switch-events", "-e", "cpu-clock", "-e", "sched:sched_switch"],
}


@pytest.mark.parametrize("recorder_name", RECORDERS)
def test_a_program_with_known_sleeps_and_wakeups(recorder_name, recorder, root, build, tmp_path):
    arguments, path = [*RECORDERS[recorder_name], "--", build("wakes.c")], tmp_path / "perf.data"
    if recorder_name.startswith("perflame"):
        require_tracefs()
        output = perflame("record", *arguments, cwd=tmp_path).stdout
    else:
        output = trace_with_perf(
            tmp_path, *arguments, tool_name="sched record" if "sched" in recorder_name else "record"
        )
    sleeper, main, voluntary, involuntary = map(int, output.split())
    states = [line for line in timeline(path) if line.tid == sleeper and ":" not in line.kind]
    (row,) = table(path, "--tid", sleeper)
    path.unlink()

    assert all(before.end <= after.start for before, after in pairwise(states))
    sleeps = [(state, after) for state, after in pairwise(states) if state.kind == "blocked"]
    sleeps = [(state, after) for state, after in sleeps if state.end - state.start > 15 * MILLISECOND]
    if "sched" in recorder_name:
        assert [after.kind for state, after in sleeps if state.waker == main] == ["waiting"] * 5
    else:
        assert len(sleeps) >= 5
        assert {(state.waker, after.kind) for state, after in sleeps} == {(-1, "running")}
        assert row["unseen_wakeups"] >= 5
    assert (row["name"], row["pid"]) == ("sleeper", main)
    assert row["run_ns"] > 24 * MILLISECOND
    assert row["blocked_ns"] > 95 * MILLISECOND
    assert row["run_ns"] == sum(state.end - state.start for state in states if state.kind == "running")
    # It can still be switched between its count and its exit.
    assert voluntary <= row["switches"] - row["preemptions"] <= voluntary + 3
    assert involuntary - 3 <= row["preemptions"] <= involuntary + 3 + involuntary // 10


@pytest.fixture(params="<>")
def story(request, tmp_path):
    """On CPU 0, `a` wakes `b`, which takes the CPU from it and sleeps again, until a disk wakes it on CPU 1."""
    traced = Traced(order=request.param).threads(a=10, b=20)
    traced.switch(0, 0, 0, RUNNABLE, 10)
    traced.hit(100, 0, 10, "sched:sched_waking", 20)
    traced.hit(110, 0, 10, "sched:sched_wakeup", 20)
    traced.switch(150, 0, 10, PREEMPTED, 20)
    traced.switch(400, 0, 20, SLEEPING, 10)
    traced.hit(600, 1, 0, "irq:softirq_entry", 4)
    traced.hit(610, 1, 0, "irq:irq_handler_entry", 24, b"disk")
    traced.hit(620, 1, 0, "sched:sched_waking", 20, flags=IN_INTERRUPT)
    traced.hit(630, 1, 0, "irq:irq_handler_exit", 24)
    traced.hit(640, 1, 0, "irq:softirq_exit", 4)
    traced.switch(700, 1, 0, RUNNABLE, 20)
    traced.switch(900, 1, 20, DEAD, 0)
    traced.switch(1000, 0, 10, SLEEPING, 0)
    random.Random(1).shuffle(traced.records)
    return traced.save(tmp_path)


def test_states_wakers_and_interrupts(story):
    assert activities(story, 10) == [
        ("running", 0, 150, 0, -1, ""),
        ("waiting", 150, 400, -1, -1, ""),
        ("running", 400, 1000, 0, -1, ""),
    ]
    assert activities(story, 20) == [
        ("blocked", 0, 100, -1, 10, ""),
        ("waiting", 100, 150, -1, -1, ""),
        ("running", 150, 400, 0, -1, ""),
        ("blocked", 400, 620, -1, -1, "irq 24 disk"),
        ("waiting", 620, 700, -1, -1, ""),
        ("running", 700, 900, 1, -1, ""),
    ]
    assert activities(story, -1) == [
        ("softirq", 600, 640, 1, -1, "softirq BLOCK"),
        ("interrupt", 610, 630, 1, -1, "irq 24 disk"),
    ]
    assert activities(story, 0) == []


def test_the_table_in_each_form(story):
    assert perflame("report", "--sched", "--tsv", story).stdout.replace("\t", " ").splitlines() == [
        "name pid tid run_ns wait_ns longest_wait_ns blocked_ns switches preemptions unseen_wakeups",
        "a 10 10 750 250 250 0 1 1 0",
        "b 20 20 450 130 80 320 1 0 0",
    ]
    assert re.search(r"450 ns +130 ns +80 ns +320 ns +1 +0  b-20/20", perflame("report", "--sched", story).stdout)
    assert [row["name"] for row in table(story, "--limit", 1)] == ["a"]
    assert [(row["pid"], "tid" in row) for row in table(story, "--by", "process")] == [(10, False), (20, False)]


@pytest.mark.parametrize(
    ("options", "run_times"),
    [
        (["--comm", "b"], {"b": 450}),
        (["--cpu", "1"], {"b": 200}),
        (["--time", "100.0000003,100.0000008"], {"a": 400, "b": 200}),
    ],
)
def test_filters(story, options, run_times):
    assert {row["name"]: row["run_ns"] for row in table(story, *options)} == run_times


def test_records_and_tracepoints_of_one_switch_count_once(tmp_path):
    traced = Traced().threads(a=10)
    traced.switch_record(0, 0, 10)
    traced.switch(100, 0, 10, SLEEPING, 99)  # which is not recorded
    traced.switch_record(105, 0, 10, out=True)
    traced.switch_record(300, 1, 10)
    traced.name(10, "renamed", time=START + 350)
    traced.exit(400, 10)
    traced.hit(900, 0, 0, "irq:softirq_exit", 1)
    path = traced.save(tmp_path)
    spans = [("running", 0, 100), ("blocked", 100, 300), ("running", 300, 350), ("running", 350, 400)]
    assert [activity[:3] for activity in activities(path, 10)] == spans
    assert [(row["name"], row["run_ns"], row["switches"]) for row in table(path)] == [("renamed", 200, 1)]
    assert "Wake-ups that were not recorded: 1" in perflame("report", "--sched", path).stdout


def test_switch_records_alone_need_no_sample(tmp_path):
    traced = Traced().threads(a=10)
    for time, out in [(0, False), (100, True), (250, False), (300, True)]:
        traced.switch_record(time, 0, 10, out=out, preempted=time == 100)
    (row,) = table(traced.save(tmp_path))
    assert (row["run_ns"], row["wait_ns"], row["preemptions"]) == (150, 150, 1)


def test_a_missing_switch_leaves_a_gap(tmp_path):
    traced = Traced().threads(a=10, b=20)
    traced.switch(0, 0, 0, RUNNABLE, 10)
    traced.switch(500, 0, 20, SLEEPING, 10)
    traced.switch(600, 0, 10, SLEEPING, 0)
    path = traced.save(tmp_path)
    assert [activity[:3] for activity in activities(path, 10)] == [("running", 500, 600)]
    assert "the schedule has 1 gap" in perflame("report", "--sched", path).stderr


def test_a_schedule_of_nothing_but_gaps_does_not_blame_the_filters(tmp_path):
    traced = Traced().threads(a=10)
    for time in range(20):
        traced.switch(time * 100, 0, 10, SLEEPING, 0)
    message = perflame("report", "--sched", traced.save(tmp_path), status=1).stderr
    assert "far too short" in message
    assert "too few context switches" in message
    assert "--pid" not in message


def test_what_it_cannot_do_is_said(story, tmp_path):
    scene = Scene()
    scene.sample(1, scene.at("main"))
    path = scene.save(tmp_path, "plain.data")[0]
    assert "perflame record --sched" in perflame("report", "--sched", path, status=1).stderr
    assert "--focus" in perflame("report", "--sched", story, "--focus", "x", status=2).stderr
    assert "--tid" in perflame("report", "--sched", story, "--tid", 7, status=1).stderr


PLAIN = "n=-5 word=0xff00 text=hi bytes=1,2,3,4"


@pytest.mark.parametrize(
    ("print_format", "text"),
    [
        ('"%d %u|%-4s|%4d|%#06x" " %%", REC->n, REC->n, REC->text, REC->n, 31', "-5 4294967291|hi  |  -5|0x001f %"),
        ('"%lx %d %d", ((unsigned int) ((REC->word) >> (4 + 4))), 2 + 3 * 4, REC->bytes[2]', "ff 14 3"),
        ('"%s%c", REC->n < 0 && !REC->bytes[9] ? "minus" : "plus", REC->n ? \'!\' : \'?\'', "minus!"),
        ('"%s", __print_flags(REC->word, "|", { 0x100, "A" }, { 1, "B" }, { (1 << 9), "C" })', "A|C|0xfc00"),
        ('"%s %s", __print_symbolic(REC->n, { -5, "EIO" }), __print_symbolic(7, { 0, NULL })', PLAIN),
        ('"%s %s", __print_symbolic(REC->n, { -5, "EIO" }), __print_symbolic(7, { 0, ((void *)0) })', "EIO 0x7"),
        ('"%d", 1 / (REC->n + 5)', "0"),
        ('"%pI4", REC->bytes', PLAIN),
        ('"%s", REC->word', PLAIN),
        ('"%d", ' + "(" * 100000, PLAIN),
        ('"%d", ' + "REC->n + " * 100000 + "1", PLAIN),
    ],
    ids=range(11),
)
def test_print_formats(tmp_path, print_format, text):
    fields = {"n": "int", "word": "unsigned long", "text": "char[16]", "bytes": "u8[4]"}
    traced = Traced({"my:event": fields}, {"my:event": print_format})
    traced.hit(0, 0, 1, "my:event", -5, 0xFF00, b"hi", b"\1\2\3\4")
    assert [mark.text for mark in timeline(traced.save(tmp_path))] == [text]


def test_tracepoints_read_as_perf_prints_them(perf, tmp_path):
    events = ["sched:sched_switch", "sched:sched_process_exec", "signal:signal_generate", "raw_syscalls:sys_enter"]
    options = [word for event in events for word in ("-e", event)]
    trace_with_perf(tmp_path, *options, "--", "sh", "-c", "sleep 0.01; echo hello | cat")
    theirs = tool("perf", "script", "-F", "event,trace", cwd=tmp_path).splitlines()
    ours = [f"{mark.kind}: {mark.text}" for mark in timeline(tmp_path / "perf.data") if ":" in mark.kind]
    assert len(ours) > 5
    assert sorted(ours) == sorted(line.strip() for line in theirs if line)


def test_damaged_formats_and_events_never_crash(tmp_path):
    print_format = '"%s %d", __print_flags(REC->prev_state & 3, "|", { 1, "S" }), REC->prev_pid ? 1 : -REC->next_pid'
    traced = Traced(print_formats={"sched:sched_switch": print_format}).threads(a=10, b=20)
    for time in range(0, 1000, 100):
        traced.switch(time, 0, 10 + time % 200 // 10, SLEEPING, 20 - time % 200 // 10)
    clean, chance = traced.to_bytes(), random.Random(2)
    for _ in range(60):
        data = bytearray(clean)
        for _ in range(12):
            data[chance.randrange(1200, len(data))] = chance.choice(clean)
        (tmp_path / "perf.data").write_bytes(data)
        perflame("convert", "--to", "script", "-o", "-", cwd=tmp_path, status=(0, 1))

"""Whole traces: counts, stacks and times against single-stepping, libipt and perf."""

import json
import math
import re
import statistics
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from support.processor import NANOSECONDS_PER_TICK, Features
from support.rig import by_leaf, call_counts, calls, cost_of, helper, subject
from support.stepping import CALLS
from support.tools import BARE, doctor, fold, perflame, report, tool
from support.traces import KERNEL_TICKS, Machine, nanoseconds

QUIRKS = Features(timing="mtc", psb_period=128, defers_tips=True, long_tnt=True, padding=0.1, forgets_calls=False)


@pytest.mark.parametrize("name", ["static", "dynamic", "threads", "c++", "rust"])
@pytest.mark.parametrize(
    "machine",
    [{}, {"features": QUIRKS, "cpus": 3, "interrupts": 200}],
    ids=["per thread", "per cpu with quirks"],
)
def test_stacks_and_calls_are_the_true_ones(build, name, machine, tmp_path):
    program = subject(build, name)
    path = Machine(program.history, **machine).save(tmp_path)
    assert program.instructions(path) == program.truth.instructions
    assert call_counts(program, path) == +program.truth.calls
    assert not any(doctor(path)["trace"]["gaps"].values())


@pytest.mark.parametrize(
    "machine",
    [
        {"features": Features(compresses_returns=False, timing="tsc", defers_tips=True)},
        {"features": Features(psb_period=40), "cpus": 1, "interrupts": 30},
        {"cpus": 2, "options": {"wide_switches": True}},
    ],
)
def test_other_ways_to_record_give_the_same(build, machine, tmp_path):
    program = subject(build, "threads")
    assert program.instructions(Machine(program.history, **machine).save(tmp_path)) == program.truth.instructions


def test_retpolines_leave_the_stack_as_it_was(build, tmp_path):
    program = subject(build, "retpolines")
    stacks = fold(Machine(program.history).save(tmp_path), weight="instructions")
    assert stacks.total() == len(program.history.executed())
    assert {stack[:2] for stack in stacks} == {("[truncated]", "main")}
    assert not any(name.startswith("__x86") for stack in stacks for name in stack[:-1])
    leaves = stacks.where(lambda stack: stack[-1] == "leaf")
    assert program.functions.known(leaves) == Counter(
        {stack: count for stack, count in program.truth.instructions.items() if stack[-1] == "leaf"}
    )


def test_the_hard_cases_are_among_those_checked(build):
    stacks = {name: set(subject(build, name).truth.instructions) for name in ("dynamic", "c++", "rust", "threads")}
    assert ("main", "escape", "escape", "escape", "leaf") in stacks["dynamic"]
    assert ("main", "interrupt", "handler", "leaf") in stacks["dynamic"]
    assert ("main", "work", "choose.cold", "complain", "leaf") in stacks["dynamic"]
    assert any(
        stack[:3] == ("main", "catches", "catches") and len(stack) == 5 and "leaf" in stack for stack in stacks["c++"]
    )
    assert {("catches", "guarded", "leaf"), ("catches", "leaf")} <= stacks["rust"]
    assert {("work", "choose"), ("main", "split", "work", "choose")} <= stacks["threads"]
    assert "[vdso]" in {mapping.path for mapping in subject(build, "dynamic").history.mappings}


def test_stacks_are_complete_from_the_entry_of_a_program_or_thread(build, tmp_path):
    stacks = fold(Machine(subject(build).history).save(tmp_path), weight="instructions")
    assert {stack[0] for stack in stacks} == {"_start"}
    stacks = fold(Machine(subject(build, "threads").history, cpus=2).save(tmp_path), weight="instructions")
    assert {stack[0] == "[truncated]" for stack in stacks if "work" in stack and "main" not in stack} == {False}


def own_vdso(folder):
    line = next(line for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith("[vdso]"))
    start, end = (int(number, 16) for number in line.split()[0].split("-"))
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        (folder / "vdso").write_bytes(memory.read(end - start))
    return folder / "vdso"


@pytest.mark.parametrize("name", ["static", "dynamic", "threads", "c++", "rust"])
def test_libipt_and_perf_find_the_same_instructions_and_calls(build, name, tmp_path):
    program = subject(build, name)
    machine = Machine(program.history)
    path, executed = machine.save(tmp_path), program.history.executed()
    ours, vdso = calls(path), own_vdso(tmp_path)
    images = {(m.path.replace("[vdso]", str(vdso)), m.offset, m.size, m.start) for m in program.history.mappings}
    listed = []
    for tid, processor in machine.processors.items():
        (tmp_path / "raw").write_bytes(processor.trace)
        lines = tool(helper("ask_libipt"), tmp_path / "raw", *(word for image in images for word in image)).splitlines()
        assert [int(line.split()[0], 16) for line in lines] == [step.address for step in executed if step.tid == tid]
        listed += lines
    assert sum(row["self_instructions"] for row in ours.values()) == len(listed)
    true_calls = sum(step.kind in CALLS for step in executed)
    assert sum(line.endswith(" c") for line in listed) == true_calls

    def script(*options):
        return tool("perf", "script", "-i", path, *options, env={**BARE, "HOME": str(tmp_path)}).splitlines()

    assert Counter(int(line, 16) for line in script("--itrace=i1i", "-F", "ip")) == Counter(s.address for s in executed)
    targets = [
        int(line.split()[-1], 16) for line in script("--itrace=c", "-F", "flags,addr") if line.split()[0] == "call"
    ]
    assert len(targets) == true_calls
    counts = Counter(map(program.functions.at, targets))
    never_jumped_to = {"choose", "fibonacci", "escape", "guarded"} & set(ours)
    assert never_jumped_to and all(ours[function]["calls"] == counts[function] for function in never_jumped_to)


@pytest.mark.threads
def test_any_number_of_jobs_gives_the_same(build, tmp_path):
    features = Features(psb_period=24, padding=0.5)
    path = Machine(subject(build, "dynamic").history, features, cpus=2, interrupts=20).save(tmp_path)
    assert path.stat().st_size > 300_000
    for command in (["fold"], ["calls", "--tsv"], ["fold", "--itrace=i37ns"], ["convert", "--to", "chrome", "-o", "-"]):
        assert len({perflame(*command, path, "--jobs", jobs).stdout for jobs in (1, 2, 7)}) == 1


@pytest.mark.parametrize(
    ("timing", "shift", "most"), [("cyc", 3, 60), ("mtc", 3, 170), ("mtc", 0, 25), ("tsc", 3, 4000)]
)
def test_times_are_right_to_the_stated_resolution(build, timing, shift, most, tmp_path):
    program = subject(build)
    machine = Machine(program.history, Features(timing=timing, mtc_shift=shift))
    path = machine.save(tmp_path)
    stated = json.loads(perflame("calls", "--json", path).stdout)
    assert stated["clock"] == timing.upper() and 0 < stated["resolution_ns"] <= most
    assert f"{timing.upper()} packets" in perflame("calls", path).stdout
    assert program.time(path).total() == pytest.approx(program.truth.time.total(), rel={"cyc": 0.002}.get(timing, 0.15))

    perflame("convert", path, "--to", "chrome", "-o", tmp_path / "out.json")
    spans = [event for event in json.loads((tmp_path / "out.json").read_text())["traceEvents"] if event["ph"] == "X"]
    starts = sorted(1000 * span["ts"] for span in spans if span["name"] == "choose")
    entry = next(start for start, (name, _) in program.functions.by_start.items() if name == "choose")
    true_starts = [nanoseconds(time) for n, time in machine.times.items() if program.history.steps[n].address == entry]
    errors = [ours - true for ours, true in zip(starts, true_starts, strict=True)]
    assert statistics.median(abs(error - statistics.median(errors)) for error in errors) <= stated["resolution_ns"]


def test_time_is_spread_evenly_across_pauses_that_have_no_timestamp(build, tmp_path):
    program = subject(build)
    path = Machine(program.history, Features(timing="tsc", times_enabling=False), interrupts=50).save(tmp_path)
    rows = [row for row in calls(path).values() if row["self_instructions"] >= 100]
    paces = [row["self_ns"] / row["self_instructions"] for row in rows]
    assert len(paces) > 10 and max(paces) < 3 * min(paces)


def test_one_timestamp_makes_the_same_chart_as_none(build, tmp_path):
    def chart(timing):
        features = Features(timing=timing, times_enabling=False, psb_period=10**9)
        path = Machine(subject(build).history, features, interrupts=10**9).save(tmp_path)
        result = perflame("convert", path, "--to", "chrome", "-o", "-")
        assert "weighed in instructions" in result.stderr and "merged" in result.stderr
        return json.loads(result.stdout)["traceEvents"]

    assert chart("tsc") == chart(None)


def test_durations_and_totals(build, tmp_path):
    program = subject(build)
    rows = calls(Machine(program.history, Features(mtc_shift=0), interrupts=10**9).save(tmp_path))
    for name in ("leaf", "fibonacci", "choose", "descend", "escape"):
        row, true = rows[name], sorted(program.truth.durations[name])
        assert row["finished_calls"] == row["calls"] == len(true)
        for column, share in (("min_ns", 1e-9), ("median_ns", 0.5), ("p99_ns", 0.99), ("max_ns", 1)):
            assert row[column] == pytest.approx(true[math.ceil(share * len(true)) - 1], abs=12, rel=0.01)
        assert row["total_ns"] == pytest.approx(sum(t for s, t in program.truth.time.items() if name in s), rel=0.05)
        assert row["total_instructions"] == sum(n for s, n in program.truth.instructions.items() if name in s)
    assert rows["pong"]["calls"] == rows["ping"]["calls"] > 0  # nearly all by tail jumps
    assert (rows["exit"]["calls"], rows["exit"]["finished_calls"]) == (1, 0)


def test_every_output_has_the_same_nanoseconds(build, tmp_path):
    path = Machine(subject(build).history).save(tmp_path)
    rows, total = calls(path), fold(path, weight="period").total()
    assert report(path) == {name: (row["self_ns"], row["total_ns"]) for name, row in rows.items()}
    assert total == doctor(path)["trace"]["traced_ns"] == sum(row["self_ns"] for row in rows.values())
    assert "instructions of intel_pt//u" in perflame("flame", path, "-o", "-").stdout
    assert set(calls(path, "--focus", "^p[io]ng$", "--hide", "pong")) == {"ping"}
    assert calls(path, path)["leaf"]["calls"] == 2 * rows["leaf"]["calls"]


def test_spans_are_the_calls_and_can_be_thinned(build, tmp_path):
    program = subject(build)
    path = Machine(program.history).save(tmp_path)

    def spans(*options):
        events = json.loads(perflame("convert", path, "--to", "chrome", "-o", "-", *options).stdout)["traceEvents"]
        return [(event["name"], round(1000 * event["dur"])) for event in events if event["ph"] == "X"]

    every = spans()
    counts = Counter(name for name, _ in every)
    assert all(counts[name] == program.truth.calls[name] for name in ("leaf", "pong", "fibonacci", "handler", "main"))
    assert spans("--min-duration", "500ns") == [span for span in every if span[1] >= 500] != []
    firefox = json.loads(perflame("convert", path, "--to", "firefox", "-o", "-").stdout)
    assert firefox["threads"][0]["markers"]["length"] == len(every)


def test_time_outside_the_trace_is_nobodys_until_asked_for(build, tmp_path):
    program = subject(build)
    path = Machine(program.history, interrupts=10**9).save(tmp_path)
    assert "--clock wall" in perflame("fold", path).stderr
    wall, off = (fold(path, "--clock", clock, weight="period") for clock in ("wall", "off-cpu"))
    assert wall - off == fold(path, weight="period") and {stack[-1] for stack in off} == {"[untraced]"}
    assert off.through("getppid", "[untraced]").total() == pytest.approx(2 * KERNEL_TICKS * NANOSECONDS_PER_TICK, abs=4)
    assert calls(path, "--clock", "wall")["getppid"]["min_ns"] > 1000 > calls(path)["getppid"]["max_ns"]


def test_threads_cpus_and_times_can_be_chosen(build, tmp_path):
    program = subject(build, "threads")
    machine = Machine(program.history, cpus=2, interrupts=300)
    path, executed = machine.save(tmp_path), Counter(step.tid for step in program.history.executed())
    assert len(executed) == 4
    assert {tid: fold(path, "--tid", tid, weight="instructions").total() for tid in executed} == executed
    assert program.instructions(path, "--cpu", 0) + program.instructions(path, "--cpu", 1) == program.truth.instructions
    middle = nanoseconds(statistics.median_low(machine.times.values()))
    before, after = (fold(path, "--time", times % (middle / 1e9), weight="period") for times in (",%.9f", "%.9f,"))
    assert before.total() + after.total() == fold(path, weight="period").total()
    true = sum(cost_of(program.history.steps[n]) for n, time in machine.times.items() if nanoseconds(time) < middle)
    assert before.total() == pytest.approx(true, rel=0.01)


def test_samples_by_instructions_fall_on_the_right_ones(build, tmp_path):
    program = subject(build, "threads")
    path = Machine(program.history, cpus=2).save(tmp_path)
    assert program.instructions(path, "--itrace=i1ig", "--no-inline") == program.truth.instructions
    expected = Counter()
    for numbers in program.history.threads().values():
        expected.update(program.truth.stacks[number] for number in numbers[96::97])
    assert program.functions.known(fold(path, "--itrace=i97ig", "--no-inline")) == expected
    assert fold(path, "--itrace=i97ig", weight="period").total() == 97 * expected.total()


def test_samples_by_time_have_the_true_period(build, tmp_path):
    program = subject(build)
    path = Machine(program.history).save(tmp_path)
    exact = program.time(path)
    assert program.time(path, "--itrace=i1nsg", "--no-inline") == exact
    for spec, period in (("i1usg", 1000), ("i300nsg16", 300), ("i250t", 100)):
        assert fold(path, f"--itrace={spec}").total() == pytest.approx(
            exact.total() / period, abs=exact.total() / period / 90 + 1
        )
    script = perflame("convert", path, "--itrace=i1usg", "--to", "script", "-o", "-").stdout
    assert script.count("intel_pt") == exact.total() // 1000
    said = perflame("fold", path, "--itrace=i100ms", status=1).stderr
    assert "shorter period" in said and "--pid" not in said
    assert "perflame calls" in perflame("fold", path, "--itrace=cr", status=(1, 2)).stderr
    assert "--itrace" in perflame("fold", path, "--weight", "samples", status=1).stderr


def test_lines_are_exact_too(build, tmp_path):
    program = subject(build)
    path = Machine(program.history).save(tmp_path)
    addresses = Counter(s.address for s in program.history.executed() if program.functions.at(s.address) == "leaf")
    lines = tool("addr2line", "-e", program.history.program, *map(hex, addresses)).splitlines()
    expected = Counter()
    for line, count in zip(lines, addresses.values(), strict=True):
        expected[re.search(r":\d+", line)[0]] += count
    rows = report(path, "--by", "line", "--weight", "instructions")
    assert {
        line: rows[next(name for name in rows if name.endswith("traced.c" + line))][0] for line in expected
    } == expected
    assert sum(own for own, _ in report(path, "--by", "line").values()) == program.time(path).total()


def test_a_trace_without_timestamps_is_weighed_in_instructions(build, tmp_path):
    program = subject(build)
    path = Machine(program.history, Features(timing=None)).save(tmp_path)
    assert program.time(path) == program.truth.instructions
    assert "weighed in instructions" in perflame("fold", path).stderr
    assert call_counts(program, path) == +program.truth.calls and calls(path)["leaf"]["total_ns"] == 0
    assert "no timestamps" in perflame("fold", path, "--itrace=i1usg", status=1).stderr


def test_ten_thousand_frames(build, tmp_path):
    program = subject(build)
    steps, entry = program.history.steps, program.first_step_in("descend", program.first_step_in("fibonacci", 0))
    entry = next(n for n in range(entry, len(steps)) if program.truth.stacks.get(n, ()).count("descend") == 50)
    down = next(n for n in range(entry + 1, len(steps)) if steps[n].address == steps[entry].address)
    deep = replace(program.history, steps=steps[:entry] + steps[entry:down] * 10_000 + steps[entry : entry + 1])
    row = calls(Machine(deep).save(tmp_path))["descend"]
    assert row["calls"] > 10_000 and row["total_instructions"] == row["self_instructions"]
    assert by_leaf(program.truth.instructions)["descend"] < row["self_instructions"]

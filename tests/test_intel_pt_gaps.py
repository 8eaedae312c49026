"""Traces that start late, lose data, are damaged, or lack their code."""

import itertools
import random
import re
import shutil
import struct
from collections import Counter
from dataclasses import replace

import pytest

from support.binaries import build_id, code_segment, functions
from support.processor import DISABLE, PSB, Features, Processor
from support.rig import calls, cost_of, subject
from support.stepping import SYSTEM_CALL
from support.synthetic import USER
from support.tools import doctor, fold, perflame, tool
from support.traces import Machine, nanoseconds


def stacks_of(program, numbers):
    return Counter(program.truth.stacks[number] for number in numbers if number in program.truth.stacks)


def assert_nothing_is_made_up(program, path):
    """Each stack is a true one or the inner part of one, and no function has too many instructions."""
    stacks = fold(path, weight="instructions")
    ends = {stack[start:] for stack in program.truth.instructions for start in range(len(stack) + 1)}
    for stack in stacks:
        (known,) = program.functions.known({stack: 1})
        assert known in (ends if stack[0] != "_start" else program.truth.instructions), stack
    true = Counter(program.functions.at(step.address) for step in program.history.executed())
    found = Counter()
    for stack, count in stacks.items():
        found[program.functions.usual_names.get(stack[-1])] += count
    assert found <= true
    return stacks


def only_processor(machine):
    (processor,) = machine.processors.values()
    return processor


def test_a_trace_that_starts_in_the_middle_learns_its_callers(build, tmp_path):
    program = subject(build)
    start = program.first_step_in("leaf", program.first_step_in("pong")) + 2
    mappings = dict.fromkeys(program.history.mappings, 0)
    late = replace(program.history, steps=program.history.steps[start:], mappings=mappings)
    path = Machine(late).save(tmp_path)
    expected = stacks_of(program, range(start, len(program.history.steps)))
    assert program.instructions(path) == Counter({stack[2:]: count for stack, count in expected.items()})
    assert program.instructions(path, "--itrace=i1i", "--no-inline") == program.instructions(path)

    end = program.first_step_in("sort")
    stacks = fold(Machine(replace(late, steps=late.steps[: end - start])).save(tmp_path), weight="instructions")
    assert {stack[:2] for stack in stacks} == {("[truncated]", "main")}


def test_an_overflow_is_a_gap_of_its_true_length(build, tmp_path):
    program = subject(build)
    first = program.first_step_in("descend")
    last = program.first_step_in("leaf", first + 3000) + 1
    path = Machine(program.history, overflows=[(first, last)]).save(tmp_path)
    stacks = assert_nothing_is_made_up(program, path)
    assert 0 <= len(program.history.executed()) - (last - first) - stacks.total() < 10
    times = fold(path, weight="period")
    assert times[("[gap]",)] == pytest.approx(sum(map(cost_of, program.history.steps[first:last])), abs=50)
    assert "[gap]" in times.warnings and "overflowed 1 time" in times.warnings
    assert stacks.through("main", "escape", "escape", "escape", "leaf")
    assert '"[gap]"' in perflame("convert", path, "--to", "chrome", "-o", "-").stdout


def test_lost_data_is_a_gap_for_every_thread_that_ran_in_it(build, tmp_path):
    program = subject(build, "threads")
    machine = Machine(program.history, cpus=1, interrupts=150)
    processor = only_processor(machine)
    end = next(offset for offset in processor.boundaries if offset > len(processor.trace) // 3)
    start = next(offset for offset in processor.psbs if offset > len(processor.trace) // 2)
    whole = fold(machine.save(tmp_path), weight="period").total()
    machine.file.note(11, program.history.steps[0], 0, processor.now, struct.pack("3Q", 0, end, 1))
    path = machine.save(tmp_path, lambda _: [(0, processor.trace[:end]), (end, processor.trace[start:])])
    assert_nothing_is_made_up(program, path)
    assert doctor(path)["trace"]["gaps"] == {"overflow": 0, "lost": 1, "damaged": 0, "mismatch": 0, "no_code": 0}
    times = fold(path, weight="period", group="thread")
    gaps = times.where(lambda stack: stack[1:] == ("[gap]",))
    assert len(gaps) > 1 and gaps.total() >= whole - (times - gaps).total() > 0
    assert "buffer was full" in times.warnings


@pytest.mark.parametrize("timing", ["cyc", None])
def test_overlapping_snapshots_count_once(build, timing, tmp_path):
    program = subject(build)
    machine = Machine(program.history, Features(timing=timing, psb_period=128))
    trace = only_processor(machine).trace
    machine.file.records[0] = machine.file.records[0][:80] + struct.pack("Q", 1) + machine.file.records[0][88:]
    third = len(trace) // 3
    path = machine.save(
        tmp_path, lambda _: [(0, trace[: third + 1]), (0, trace[third - 401 : 2 * third]), (0, trace[999:])]
    )
    assert program.instructions(path) == program.truth.instructions

    path = machine.save(tmp_path, lambda _: [(0, trace[333:third]), (0, trace[2 * third :])])
    stacks = assert_nothing_is_made_up(program, path)
    assert 0.3 < stacks.total() / len(program.history.steps) < 0.9
    assert not any(doctor(path)["trace"]["gaps"].values()) and ("[gap]",) not in fold(path, weight="period")


def test_a_packet_may_straddle_two_pieces(build, tmp_path):
    program = subject(build)
    path = Machine(program.history).save(
        tmp_path, lambda cpu: [(start, cpu.trace[start : start + 61]) for start in range(0, len(cpu.trace), 61)]
    )
    assert program.instructions(path) == program.truth.instructions


def test_damage_costs_only_what_lies_between_two_psbs(build, tmp_path):
    program = subject(build)
    machine = Machine(program.history, Features(timing="mtc", psb_period=256))
    processor, generator = only_processor(machine), random.Random(6)
    for _ in range(12):
        trace, where = bytearray(processor.trace), generator.randrange(len(processor.trace) - 300)
        trace[where : where + 24] = generator.randbytes(24)
        path = machine.save(tmp_path, lambda _, trace=trace: [(0, trace)])
        stacks = assert_nothing_is_made_up(program, path)
        assert stacks.total() > 0.85 * len(program.history.steps)
        facts = doctor(path)["trace"]
        assert facts["gaps"]["damaged"] + facts["gaps"]["mismatch"] >= 1 and facts["gap_ns"] < 50_000
        assert re.search("damaged.*", stacks.warnings)


def test_a_file_cut_within_its_trace_gives_what_is_there(build, tmp_path):
    program = subject(build)
    path = Machine(program.history).save(tmp_path, lambda cpu: [(0, cpu.trace)])
    content = path.read_bytes()
    path.write_bytes(content[: (content.index(PSB) + content.rindex(PSB)) // 2])
    stacks = assert_nothing_is_made_up(program, path)
    assert stacks.total() > len(program.history.steps) / 4 and "cut short" in stacks.warnings


def moved(history, old, new):
    mappings = {
        mapping._replace(path=mapping.path.replace(str(old), str(new))): n for mapping, n in history.mappings.items()
    }
    return replace(history, mappings=mappings)


def test_another_build_is_reported_and_not_decoded(build, tmp_path):
    program = subject(build)
    original, copy = program.history.program, tmp_path / "copy"
    content, (offset, _, size) = bytearray(original.read_bytes()), code_segment(original)
    content[offset : offset + size] = content[offset + 48 : offset + size] + bytes(48)
    copy.write_bytes(content)
    machine = Machine(moved(program.history, original, copy))
    done = perflame("fold", machine.save(tmp_path), "--weight", "instructions", status=(0, 1))
    assert f"{copy} does not match the file that ran" in done.stderr
    assert sum(int(line.split()[-1]) for line in done.stdout.splitlines()) < len(program.history.steps) / 100

    machine.file.build_ids.append((str(copy), build_id(original)[::-1], USER))
    message = perflame("fold", machine.save(tmp_path), status=1).stderr
    assert f"not using {copy}" in message and f"it needs {copy}" in message


def test_a_missing_library_is_a_gap_and_is_named(build, tmp_path):
    program = subject(build, "dynamic")
    libc = next(mapping.path for mapping in program.history.mappings if "libc.so" in mapping.path)
    path = Machine(moved(program.history, libc, "/absent/libc.so.6")).save(tmp_path)
    stacks = assert_nothing_is_made_up(program, path)
    assert "it needs /absent/libc.so.6" in stacks.warnings and stacks.through("work", "choose", "leaf")
    assert doctor(path)["trace"]["needed_files"] == ["/absent/libc.so.6"]
    assert fold(path, weight="period")[("[gap]",)] > 0


def test_collect_saves_the_code(build, tmp_path):
    program = subject(build, "dynamic")
    copy = shutil.copy(program.history.program, tmp_path / "copy")
    path = Machine(moved(program.history, program.history.program, copy)).save(tmp_path)
    before = calls(path)
    perflame("collect", path)
    copy.unlink()
    assert calls(path) == before


def test_code_from_a_jitdump_is_followed(build, tmp_path):
    program = subject(build)
    original, dump = program.history.program, tmp_path / f"jit-{program.history.steps[0].pid}.dump"
    first = program.first_step_in("work")
    steps = program.history.steps[first : program.first_step_in("main", first)]
    assert SYSTEM_CALL not in {step.kind for step in steps}
    (offset, address, _), code = code_segment(original), original.read_bytes()
    content = struct.pack("6I2Q", 0x4A695444, 1, 40, 62, 0, steps[0].pid, 0, 1)
    for name in {program.functions.at(step.address) for step in steps}:
        start, size = functions(original)[name]
        body = struct.pack("2I4Q", 1, 1, start, start, size, 0) + name.encode() + b"\0"
        body += code[start - address + offset :][:size]
        content += struct.pack("2IQ", 0, 16 + len(body), 0) + body
    dump.write_bytes(content)
    own = next(mapping for mapping in program.history.mappings if mapping.path == str(original))
    mappings = {own._replace(path=""): 0, own._replace(start=1 << 40, offset=0, path=str(dump)): 0}
    path = Machine(replace(program.history, steps=steps, mappings=mappings)).save(tmp_path)
    rows = calls(path)
    assert rows["choose"]["calls"] == 60 and sum(row["self_instructions"] for row in rows.values()) == len(steps)
    dump.unlink()
    assert "jitdump" in perflame("calls", path, status=1).stderr


def test_a_recording_from_real_hardware_has_the_packets_that_perf_finds(corpus):
    path = corpus / "perf-data" / "perf.data.intel_pt-4.14"
    listing = tool("perf", "script", "-f", "-D", "-i", path, errors="replace")
    expected = Counter(re.findall(r"^\.  [0-9a-f]{8}:  .{48}(\S+)", listing, re.MULTILINE))
    del expected["PAD"]  # perf counts most with the packet before
    facts = doctor(path)["trace"]
    assert facts["packets"] == expected and expected["TNT"] == 69_516
    assert facts["gaps"]["damaged"] == facts["gaps"]["mismatch"] == 0
    for done in (perflame("calls", path, status=1), perflame("fold", path)):
        assert all(word in done.stderr for word in ("/usr/bin/coreutils", "/lib64/libc-2.23.so", "--kcore", "--symfs"))


def test_an_address_filter_leaves_the_calls_of_what_it_keeps(build, tmp_path):
    program = subject(build, "dynamic")
    steps = program.history.steps[program.first_step_in("work") : program.first_step_in("escape")]
    machine = Machine(replace(program.history, steps=steps[:1], mappings=dict.fromkeys(program.history.mappings, 0)))
    processor = machine.processors[steps[0].tid] = Processor(Features())
    processor.switch_on(machine.now)
    kept = [bool(program.functions.at(step.address)) for step in steps]
    for number, (step, following) in enumerate(itertools.pairwise(steps)):
        if kept[number] and (number == 0 or not kept[number - 1]):
            processor.enable(step.address)
        if kept[number] and kept[number + 1]:
            processor.run(step, following.address)
        elif kept[number]:
            processor.put_event(DISABLE, following.address)
            processor.calls = []
    processor.interrupt(steps[-1].address)
    path = machine.save(tmp_path)
    stacks = assert_nothing_is_made_up(program, path)
    assert stacks.total() == sum(kept[:-1]) and stacks.through("main", "sort", "compare")
    assert calls(path)["compare"]["finished_calls"] == program.truth.calls["compare"] > 0


def test_a_stripped_program_has_the_same_shape(build, tmp_path):
    program = subject(build)
    tool("strip", program.history.program, "-o", tmp_path / "stripped")
    rows = calls(Machine(moved(program.history, program.history.program, tmp_path / "stripped")).save(tmp_path))
    for name in ("leaf", "fibonacci", "pong", "handler"):
        row = rows[f"[stripped+{functions(program.history.program)[name][0]:#x}]"]
        assert row["calls"] == program.truth.calls[name]
        assert row["total_instructions"] == sum(n for stack, n in program.truth.instructions.items() if name in stack)


def test_exec_begins_another_stack_and_name(build, tmp_path):
    first, second = subject(build, "dynamic"), subject(build)
    pid = second.history.steps[0].pid
    end = next(number for number, step in enumerate(first.history.steps) if step.kind == SYSTEM_CALL) + 1
    steps = [step._replace(pid=pid, tid=pid) for step in first.history.steps[:end]] + second.history.steps
    mappings = {mapping._replace(pid=pid): 0 for mapping in first.history.mappings}
    mappings |= dict.fromkeys(second.history.mappings, end)
    machine = Machine(replace(first.history, steps=steps, mappings=mappings))
    machine.file.name(pid, "second", exec=True, time=nanoseconds(machine.times[end] - 1500))
    path = machine.save(tmp_path)
    assert second.instructions(path, "--comm", "second") == second.truth.instructions
    assert first.instructions(path, "--comm", "traced") == stacks_of(first, range(end))

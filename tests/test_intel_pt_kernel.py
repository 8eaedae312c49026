"""Traces that go through a kernel. It cannot be stepped, so a small one is spliced into a program's history."""

import itertools
import re
import struct
from collections import Counter
from dataclasses import replace

import pytest

from support import stepping
from support.processor import Features, Processor
from support.rig import calls, subject
from support.stepping import Step
from support.tools import PROGRAMS, fold, perflame, tool
from support.traces import Machine, nanoseconds

BASE = 0xFFFF_FFFF_8100_0000
KINDS = {"call": stepping.CALL, "ret": stepping.RETURN, "sysretq": stepping.FAR_RETURN}
START = ("_start", "__libc_start_main", "__libc_start_call_main")
INNERMOST = ("entry_SYSCALL_64", "do_syscall_64", "__x64_sys_work", "__schedule", "__switch_to")


class Kernel:
    """In the files that `perf record --kcore` leaves."""

    def __init__(self, folder):
        (folder / "kcore_dir").mkdir()
        image = folder / "kcore_dir" / "kcore"
        tool("gcc", "-nostdlib", "-static", f"-Wl,-Ttext={BASE:#x},-e,_text", PROGRAMS / "kernel.s", "-o", image)
        symbols = [line for line in tool("nm", "-n", image).splitlines() if " T " in line]
        self.symbols = {line.split()[2]: int(line.split()[0], 16) for line in symbols}
        (folder / "kcore_dir" / "kallsyms").write_text("".join(f"{s}\n" for s in symbols if "patched" not in s))
        rows = re.findall(r"^(\w+):\t([0-9a-f ]+)\t(\w+) *([0-9a-f]*)", tool("objdump", "-dw", image), re.MULTILINE)
        self.code = {int(at, 16): (len(code.split()), name, target) for at, code, name, target in rows}

    def system_call(self, step, is_patched=False):
        address, returns = self.symbols["entry_SYSCALL_64"], []
        while address:
            size, name, target = self.code[address]
            if is_patched and address == self.symbols["patched"]:
                name, target = "call", f"{self.symbols['trace_hook']:x}"
            yield step._replace(address=address, after=address + size, kind=KINDS.get(name, stepping.PLAIN))
            returns += [address + size] * (name == "call")
            following = {"call": lambda: int(target, 16), "ret": returns.pop, "sysretq": int}  # noqa: B023
            address = following[name]() if name in following else address + size

    def splice(self, history, patched_from=None):
        steps = []
        for number, step in enumerate(history.steps):
            steps.append(step)
            if step.kind == stepping.SYSTEM_CALL and number + 1 < len(history.steps):
                steps += self.system_call(step, patched_from is not None and number >= patched_from)
        return replace(history, steps=steps, mappings=dict.fromkeys(history.mappings, 0))

    def announce(self, file):
        file.map_kernel(BASE, self.symbols["_etext"] - BASE, "[kernel.kallsyms]_text", BASE)


def user_part(program, stacks):
    return program.functions.known(stacks.where(lambda stack: "entry_SYSCALL_64" not in stack))


def test_system_calls_are_followed_through_a_kernel_that_patches_itself(build, tmp_path):
    program, kernel = subject(build), Kernel(tmp_path)
    turning_point = program.first_step_in("sort")
    history = kernel.splice(program.history, turning_point)
    machine = Machine(history, interrupts=10**9, options={"kernel": True})
    kernel.announce(machine.file)
    when = machine.times[history.steps.index(program.history.steps[turning_point])]
    call = b"\xe8" + struct.pack("<i", kernel.symbols["trace_hook"] - kernel.symbols["patched"] - 5)
    poke = struct.pack("QHH", kernel.symbols["patched"], 5, 5) + b"\x0f\x1f\x44\0\0" + call + bytes(2)
    machine.file.note(20, history.steps[0], 0, when, poke)
    machine.save(tmp_path, name="data")

    stacks = fold(tmp_path, weight="instructions")
    assert stacks.total() == len(history.executed()) and not stacks.warnings
    assert user_part(program, stacks) == program.truth.instructions
    assert stacks.through("main", "getppid", *INNERMOST).total() == 2 * 2
    entries = Counter(step.address for step in history.steps)
    for name in (*INNERMOST, "trace_hook"):
        assert calls(tmp_path)[name]["calls"] == entries[kernel.symbols[name]] > 0
    listing = perflame(
        "annotate", tmp_path, "--function", "^do_syscall_64$", "--tsv", "--weight", "instructions"
    ).stdout
    counts = {int(address, 16): int(count) for address, count in re.findall(r"^(f\w+)\t(\d+)", listing, re.MULTILINE)}
    assert len(counts) > 1 and counts == {address: entries[address] for address in counts}

    (tmp_path / "kcore_dir" / "kcore").unlink()
    assert "--kcore" in perflame("fold", tmp_path).stderr


@pytest.mark.parametrize("timing", ["cyc", "mtc"])
def test_threads_part_where_the_kernel_switches_them(build, timing, tmp_path):
    """Two processes do the same on one CPU, and give way to each other in each system call. Tracing never stops."""
    program, kernel = subject(build), Kernel(tmp_path)
    own = [step for step in kernel.splice(program.history).steps if step.kind != stepping.SIGNAL]
    own = own[: own.index(program.history.steps[program.first_step_in("handler")]) - 40]
    cuts = [0, *(n for n, step in enumerate(own) if step.address == kernel.symbols["__switch_to"]), len(own)]
    pid, steps = own[0].pid, []
    for start, end in zip(cuts[1:], cuts[2:], strict=False):
        steps += own[start:end] + [step._replace(pid=pid + 1, tid=pid + 1) for step in own[start:end]]
    steps = steps[: len(steps) - (cuts[-1] - cuts[-2])]
    mappings = {mapping._replace(pid=pid + other): 0 for mapping in program.history.mappings for other in (0, 1)}
    one_run = [Step(*step[:3], pid, pid, 0, step.kind) for step in steps]
    history = replace(program.history, steps=one_run, mappings=mappings)
    machine = Machine(history, Features(timing, mtc_shift=0), cpus=1, interrupts=10**9, options={"kernel": True})
    kernel.announce(machine.file)
    machine.file.name(pid + 1, "other", time=nanoseconds(machine.times[0]))
    for number in range(1, len(steps)):
        if steps[number].tid != steps[number - 1].tid:
            machine.file.switch(steps[number - 1], 0, machine.times[number - 2], out=True)
            machine.file.switch(steps[number], 0, machine.times[number + 3], out=False)
    machine.save(tmp_path, name="data")
    for tid, count in Counter(step.tid for step in steps).items():
        stacks = fold(tmp_path, "--tid", tid, weight="instructions")
        assert stacks.total() == pytest.approx(count, abs=4)
        found = {stack[stack.index("main") :]: n for stack, n in user_part(program, stacks).items() if "leaf" in stack}
        assert len(found) > 3 and all(program.truth.instructions[START + stack] >= n for stack, n in found.items())


def test_an_interrupt_is_on_top_of_what_it_interrupts_and_an_abort_unwinds(build, tmp_path):
    program, kernel = subject(build), Kernel(tmp_path)
    start = program.first_step_in("work")
    steps = program.history.steps[start : program.first_step_in("leaf", program.first_step_in("complain")) + 4]
    machine = Machine(replace(program.history, steps=steps[:1]), options={"kernel": True})
    machine.file.map_binary(steps[0].pid, program.history.program, base=0, time=1)
    kernel.announce(machine.file)
    processor = machine.processors[steps[0].tid] = Processor(Features())
    processor.switch_on(machine.now)
    processor.enable(steps[0].address)
    handler = list(kernel.system_call(steps[-1]))
    for step, following in itertools.pairwise(steps):
        processor.run(step, following.address)
    processor.interrupt(steps[-1].address, handler[0].address)
    for step, following in itertools.pairwise([*handler, steps[-1]]):
        processor.run(step, following.address)
    processor.flush()
    processor.put(b"\x99\x22")  # MODE.TSX: aborted
    processor.interrupt(steps[-1].address, steps[1].address)
    processor.run(steps[1], steps[2].address)
    processor.interrupt(steps[2].address)
    machine.save(tmp_path, name="data")
    stacks = fold(tmp_path, weight="instructions")
    assert stacks.through("work", "choose.cold", "complain", "leaf", "entry_SYSCALL_64").total() == len(handler)
    assert stacks.total() == len(steps) + len(handler)
    assert {stack for stack in stacks if stack[-1] == "work"} == {("[truncated]", "work")}

"""A program's true history, from running it one instruction at a time."""

import bisect
import functools
import struct
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PLAIN, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, SYSTEM_CALL, SIGNAL, FAR_RETURN = range(10)
CALLS = (CALL, INDIRECT_CALL)


class Step(NamedTuple):
    """One instruction. A SIGNAL stands for one that was about to run."""

    address: int
    stack_pointer: int
    after: int  # the address that follows a branch
    pid: int
    tid: int
    parent: int
    kind: int


class Mapping(NamedTuple):
    pid: int
    start: int
    size: int
    offset: int
    path: str


@dataclass
class History:
    program: Path
    steps: list[Step]
    mappings: dict[Mapping, int]  # with the number of steps before each

    def threads(self):
        """Each thread's steps, by their numbers."""
        threads = defaultdict(list)
        for number, step in enumerate(self.steps):
            threads[step.tid].append(number)
        return threads

    def executed(self):
        return [step for step in self.steps if step.kind != SIGNAL]


def single_step(stepper, folder, program, *arguments, marked=False):
    """With `marked`, only what lies between two calls of getppid()."""
    log, maps = folder / "steps", folder / "maps"
    command = [stepper, "marked" if marked else "all", log, maps, program, *arguments]
    subprocess.run(command, env={"ASAN_OPTIONS": "detect_leaks=0"}, check=True, timeout=300)
    mappings = {}
    for line in maps.read_text().splitlines():
        before, pid, extent, _, offset, _, _, *path = line.split(maxsplit=7)
        start, end = (int(number, 16) for number in extent.split("-"))
        mappings.setdefault(Mapping(int(pid), start, end - start, int(offset, 16), "".join(path)), int(before))
    return History(Path(program), list(map(Step._make, struct.iter_unpack("3Q4I", log.read_bytes()))), mappings)


class Functions:
    """A program's functions, by nm. Aliases get one name. Mangled names are left out, and those of the vdso too."""

    def __init__(self, path, bias):
        listing = subprocess.run(["nm", "--defined-only", "-S", path], capture_output=True, text=True, check=True)
        rows = [row for row in map(str.split, listing.stdout.splitlines()) if len(row) == 4 and row[2] in "tTwWi"]
        rows = sorted((int(row[0], 16) + bias, row[3], int(row[1], 16)) for row in rows)
        repeats = Counter(name for _, name, _ in rows)
        self.by_start, self.usual_names = {}, {}
        for start, name, size in rows:
            if repeats[name] == 1 and not name.startswith(("_Z", "_R")) and "clock_gettime" not in name:
                self.usual_names[name] = self.by_start.setdefault(start, (name, start + size))[0]
        self.starts = list(self.by_start)
        self.at = functools.cache(self.find)

    def find(self, address):
        name, end = self.by_start[self.starts[bisect.bisect(self.starts, address) - 1]]
        return name if self.starts[0] <= address < end else None

    def known(self, stacks):
        """Weights by stack, with only these functions in them."""
        result = Counter()
        for stack, weight in stacks.items():
            result[tuple(self.usual_names[name] for name in stack if name in self.usual_names)] += weight
        return +result


@dataclass
class Truth:
    """Follows from the stack pointer, which a trace does not have: a call lasts until that has risen above it."""

    instructions: Counter = field(default_factory=Counter)  # by stack
    time: Counter = field(default_factory=Counter)
    calls: Counter = field(default_factory=Counter)  # by function
    durations: dict = field(default_factory=lambda: defaultdict(list))
    stacks: dict = field(default_factory=dict)  # by step


def find_truth(history, functions, cost, outermost=()):
    """`cost` gives a step's time. `outermost` has the callers of the first instruction's function."""
    truth, inherited = Truth(), {}
    for numbers in history.threads().values():
        first, last, clock = history.steps[numbers[0]], None, 0
        # For each call: the stack pointer that it leaves, its callers, and the function and time that it began with.
        frames = [(2**64, (), None, 0)]
        if not first.parent and outermost:
            frames.append((first.stack_pointer, outermost, None, 0))
        elif first.pid == first.tid and first.parent:
            frames = [(*frame[:2], None, 0) for frame in inherited[first.parent, first.address]]
        for number in numbers:
            step = history.steps[number]
            function = functions.at(step.address)
            if last and last.kind != PLAIN:
                caller = functions.at(last.address)
                is_start = step.address in functions.by_start and ".cold" not in function
                is_call = last.kind in (*CALLS, SIGNAL) or step.address >> 63 > last.address >> 63
                ended = []
                if is_call:
                    callers = frames[-1][1] + (caller,) * bool(caller)
                    frames.append((step.stack_pointer + 8 * (last.kind == SIGNAL), callers, function, clock))
                while frames[-1][0] < step.stack_pointer:
                    ended.append(frames.pop())
                is_jump = last.kind in (JUMP, INDIRECT_JUMP) or (
                    last.kind == CONDITIONAL and step.address != last.after
                )
                is_tail_call = is_jump and is_start and function != caller
                if is_tail_call:
                    ended.append(frames[-1])
                    frames[-1] = (*frames[-1][:2], function, clock)
                truth.calls[function] += is_call or is_tail_call
                for _, _, name, start in ended:
                    truth.durations[name].append(clock - start)
            if step.kind == SYSTEM_CALL:
                inherited[step.tid, step.after] = list(frames)
            if step.kind != SIGNAL:
                stack = truth.stacks[number] = frames[-1][1] + (function,) * bool(function)
                truth.instructions[stack] += 1
                truth.time[stack] += cost(step)
                clock += cost(step)
            last = step
    del truth.calls[None]
    return truth

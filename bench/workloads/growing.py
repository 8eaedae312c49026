"""Writes perf.data, after.data and heap.data, which are large in one dimension. Usage: growing.py DIMENSION COUNT"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.schedules import FUTEX_WAIT_PRIVATE, TRACEPOINTS
from support.synthetic import BASE, JIT, UNWOUND_MAX_STACK, Event, Recording
from support.tracepoints import START, Traced

CLOCK, SWITCHES = 0, 1
ENTRY, EXIT = 0, 1
RELEASE, END, RESIDENT = 1, 2, 3
TURN = 100_000  # nanoseconds
FIRST_CHILD = 5_000_000  # No process has such a pid, so none of this machine's perf maps is read.


def add_turn(recording: Traced, pid: int, tid: int, stack: list[int], time: int, weight: int) -> None:
    """The parent runs and wakes the thread, which makes a traced call and then waits for a lock."""

    def switch(delay: int, is_out: bool) -> None:
        recording.add(14, recording.pack("IIQQQ", pid, tid, START + time + delay, 0, 1), is_out << 13)

    recording.sample(1, stack[2:], event=CLOCK, period=weight, cpu=1, time=START + time - 1000)
    recording.hit(time, 1, 1, "sched:sched_waking", tid)
    switch(100, is_out=False)
    recording.hit(time + 200, 0, tid, "syscalls:sys_exit_futex", 0, pid=pid)
    recording.probe_hits(tid, [(START + time + 300, ENTRY, 0, 900), (START + time + 2000 + weight, EXIT, 0, 900)])
    recording.sample(pid, stack, tid=tid, event=CLOCK, period=weight, time=START + time + 1000)
    recording.hit(time + 5000, 0, tid, "syscalls:sys_enter_futex", tid * 8, FUTEX_WAIT_PRIVATE, pid=pid)
    recording.sample(pid, stack, tid=tid, event=SWITCHES, time=START + time + 6000)
    switch(6000, is_out=True)


def make(dimension: str, count: int, is_after: bool) -> Traced:
    # The first event is the default one, so two places are kept free before the tracepoints.
    recording, names = Traced({"free:a": {}, "free:b": {}, **TRACEPOINTS}), {}
    recording.events = (Event(max_stack=UNWOUND_MAX_STACK), Event("context-switches", 1, 3), *recording.events[2:])

    def frame(name: str) -> int:
        if name not in names:
            names[name] = recording.runtime_frame(len(names), name, "app.py", len(names) + 1)
        return names[name]

    recording.name(1, "app", exec=True)
    recording.switch_record(recording.clock - START, 1, 1)
    recording.probed_function(0, "handle")
    # A parent's mappings grow with its children, because the product of the two is what can go wrong.
    libraries = {"mappings": count, "processes": count // 10}.get(dimension, 10)
    for number in range(libraries):
        recording.map(1, BASE + (number << 12), 4096, f"/absent/lib{number}.so", build_id=f"{number + 1:040x}")
    # In the second round, each thread has waited through all the others' turns.
    for turn in range(2 * count):
        number = turn % count
        time = recording.clock - START + TURN
        pid = FIRST_CHILD + number if dimension == "processes" else 1
        tid = FIRST_CHILD + (number if dimension in ("threads", "processes") else 0)
        if tid == FIRST_CHILD + turn:
            recording.fork(pid, 1, tid)
            recording.name(pid, f"worker-{number:x}x", tid)
            recording.map(pid, JIT, 4096, "//anon")
        path = number if dimension == "stacks" else number % 100
        callers = [frame(f"f{path // 10**level}") for level in range(3)]
        stack = [frame("leaf"), BASE + (number % libraries << 12) + 8, *callers, JIT + 8]
        add_turn(recording, pid, tid, stack, time, weight=500 + number % 7 * (100 if is_after else 10))
        recording.clock = START + time + TURN
    return recording


def make_heap(dimension: str, count: int) -> Recording:
    """Every task allocates, and half of the blocks are freed only after all have. Processes then end one by one."""
    recording = Recording(Event(max_stack=UNWOUND_MAX_STACK))
    recording.name(1, "app", exec=True)
    recording.heap_log()
    libraries = count if dimension == "mappings" else 10
    for number in range(libraries):
        recording.map(1, BASE + (number << 12), 4096, f"/absent/lib{number}.so", build_id=f"{number + 1:040x}")
    frames = [recording.runtime_frame(n, f"f{n}", "app.py", 1) for n in range(count if dimension == "stacks" else 100)]
    blocks = []
    for number in range(count):
        pid = FIRST_CHILD + number if dimension == "processes" else 1
        tid = FIRST_CHILD + (number if dimension in ("threads", "processes") else 0)
        if tid == FIRST_CHILD + number:
            recording.fork(pid, 1, tid)
        path = number % len(frames)
        stack = [BASE + (number % libraries << 12) + 8, *(frames[path // 10**level] for level in range(3))]
        recording.clock += TURN
        blocks.append((pid, recording.clock))
        recording.sample(pid, stack, tid=tid, period=4096, time=recording.clock)
        recording.heap_log((RESIDENT, pid, recording.clock, 0, number << 12))
    for number, (pid, time) in enumerate(blocks):
        now = recording.clock + (number + 1) * TURN
        if number % 2:
            recording.heap_log((RELEASE, pid, now, time, 4096))
        if dimension == "processes":
            recording.heap_log((END, pid, now, 0, 0))
    return recording


make_heap(sys.argv[1], int(sys.argv[2])).save(Path(), "heap.data")
for name in ("perf.data", "after.data"):
    make(sys.argv[1], int(sys.argv[2]), name == "after.data").save(Path(), name)

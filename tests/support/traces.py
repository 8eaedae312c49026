"""Runs a history on made-up processors, and saves their trace as perf would."""

import platform
import random
from collections import defaultdict
from dataclasses import dataclass, field

from support import processor as cpu
from support.processor import Features, Processor
from support.stepping import SIGNAL, SYSTEM_CALL
from support.synthetic import CPU, IDENTIFIER, IP, TID, TIME, Event, Recording

PMU_TYPE, TIME_SHIFT, NOBODY = 8, 31, 2**32 - 1
TIME_MULTIPLIER = round(cpu.NANOSECONDS_PER_TICK * 2**TIME_SHIFT)
TIME_ZERO = (100 * 10**9 - (cpu.FIRST_TICK * TIME_MULTIPLIER >> TIME_SHIFT)) % 2**64
KERNEL_TICKS = 3000  # for a system call or an interrupt


def nanoseconds(ticks):
    return (TIME_ZERO + (ticks * TIME_MULTIPLIER >> TIME_SHIFT)) % 2**64


class TraceFile(Recording):
    """`cpus` is 0 for a buffer per thread."""

    def __init__(self, features, cpus=0, snapshots=False, wide_switches=False, kernel=False):
        config = 1 << 13 | 1 | (not features.compresses_returns) << 11 | bool(features.timing) << 10
        if features.timing in ("mtc", "cyc"):
            config |= 1 << 9 | features.mtc_shift << 14 | (features.timing == "cyc") << 1
        fields = IDENTIFIER | IP | TID | TIME | CPU
        super().__init__(
            Event("intel_pt//" + "u" * (not kernel), PMU_TYPE, config, fields), Event("dummy:u", 1, 9, fields)
        )
        self.kernel, self.wide_switches, self.where = kernel, wide_switches, (0, 0)
        switches = 0 if not cpus else 3 if wide_switches else 2
        info = [PMU_TYPE, TIME_SHIFT, TIME_MULTIPLIER, TIME_ZERO, 1, 0x400, 0x800, switches, snapshots, cpus > 0]
        info += [0x200, 0x3C000, cpu.TICKS_PER_CRYSTAL * 2, 2, 2, cpu.BASE_RATIO, 0]
        self.add(70, self.pack("II", 1, 0) + self.words(info))

    def attribute(self, event):
        attribute = bytearray(super().attribute(event))
        attribute[40] |= (not self.kernel) << 5  # exclude_kernel
        attribute[43] |= (event.type != PMU_TYPE) << 2  # context_switch
        return bytes(attribute)

    def features(self):
        return {**super().features(), 4: self.string(platform.release()), 18: self.words([0])}

    def side_band(self, kind, body, pid, time=None, misc=2):
        tid, number = self.where
        self.add(kind, body + self.pack("IIQQQ", pid, tid or pid, self.tick(time), number, 2), misc)

    def note(self, kind, step, number, ticks, body=b"", misc=0):
        self.where = (step.tid, number)
        self.side_band(kind, body, step.pid, nanoseconds(ticks), misc)

    def switch(self, step, number, ticks, out):
        self.note(14 + self.wide_switches, step, number, ticks, bytes(8 * self.wide_switches), out << 13)

    def piece(self, data, offset, index, tid, number, reference):
        data = bytes(data) + bytes(-len(data) % 8)
        self.add(71, self.pack("QQQIIII", len(data), offset, reference, index, tid, number, 0))
        self.records.append(data)


@dataclass
class Machine:
    """Threads take turns on the CPUs as they did in the history, and move between them at random."""

    history: object
    features: Features = field(default_factory=Features)
    cpus: int = 0
    interrupts: int = 1500  # the mean number of instructions between them
    overflows: tuple = ()  # ranges of steps, each within one thread and without a system call
    kernel_ticks: int = KERNEL_TICKS
    options: dict = field(default_factory=dict)  # for TraceFile
    seed: int = 1

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.file = TraceFile(self.features, self.cpus, **self.options)
        self.processors = defaultdict(lambda: Processor(self.features, self.seed))
        self.times = {}  # at which each step began
        self.running, self.ready, self.now = {}, {}, cpu.FIRST_TICK
        self.unmapped = sorted(self.history.mappings, key=self.history.mappings.get)
        self.skipped = {first: last for first, last in self.overflows}
        for numbers, following in sorted(self.stretches()):
            self.run(numbers, following)

    def stretches(self):
        """Each is what runs between two visits to the kernel, with the number of the step after it."""
        hidden = {number for first, last in self.overflows for number in range(first - 1, last + 1)}
        for numbers in self.history.threads().values():
            start = 0
            for end, number in enumerate(numbers, 1):
                step = self.history.steps[number]
                stops = step.kind == SIGNAL or (step.kind == SYSTEM_CALL and not self.file.kernel)
                if (
                    stops
                    or end == len(numbers)
                    or (self.random.random() * self.interrupts < 1 and number not in hidden)
                ):
                    yield numbers[start:end], numbers[end] if end < len(numbers) else None
                    start = end

    def announce(self, step, number, ticks):
        file, name = self.file, self.history.program.name[:15]
        if step.tid not in self.ready and not step.parent:
            file.name(step.pid, name, exec=True, time=nanoseconds(ticks - 900))
        elif step.tid not in self.ready:
            parent = next(other for other in self.history.steps if other.tid == step.parent)
            born = next(self.times[n] for n in reversed(self.times) if self.history.steps[n].after == step.address)
            born += self.kernel_ticks // 2
            body = file.pack("IIIIQ", step.pid, parent.pid, step.tid, parent.tid, nanoseconds(born))
            file.note(7, parent, 0, born, body)
        while self.unmapped and self.history.mappings[self.unmapped[0]] <= number:
            pid, start, size, offset, path = self.unmapped.pop(0)
            file.map(pid, start, size, path or "//anon", offset, time=nanoseconds(ticks - 800))

    def take_cpu(self, step, key, time):
        """A CPU that the thread has just left goes on tracing; any other starts anew."""
        processor, number = self.processors[key], key if self.cpus else 0
        if self.running.get(key, step).tid == step.tid and key in self.running:
            processor.wait_until(time)
            return
        for other, last in list(self.running.items()):
            if self.cpus and (other == key or last.tid == step.tid):
                self.file.switch(self.running.pop(other), other, self.processors[other].now + 100, out=True)
        if self.cpus:
            self.file.switch(step, number, time - 600, out=False)
        if step.tid not in self.ready:
            self.file.note(12, step, number, time - 500, self.file.pack("II", step.pid, step.tid))
        self.running[key] = step
        processor.switch_on(time - 400)
        processor.wait_until(time)

    def run(self, numbers, following):
        steps = self.history.steps
        step = steps[numbers[0]]
        key = self.random.randrange(self.cpus) if self.cpus else step.tid
        processor = self.processors[key]
        ready = self.ready.get(step.tid, self.ready.get(step.parent, 0))
        self.now = max(self.now, ready + self.kernel_ticks, processor.now + self.kernel_ticks)
        self.announce(step, numbers[0], self.now)
        self.take_cpu(step, key, self.now)
        processor.enable(step.address)
        resumed = 0
        for number, after in zip(numbers, [*numbers[1:], following], strict=True):
            step, target = steps[number], 0 if after is None else steps[after].address
            if number in self.skipped:
                resumed = self.skipped[number]
                lost = sum(map(cpu.ticks_of, steps[number:resumed]))
                processor.overflow(processor.now + lost, steps[resumed].address)
            if number >= resumed and step.kind != SIGNAL:
                self.times[number] = processor.now
                processor.run(step, 0 if step.kind == SYSTEM_CALL and after == following else target)
        if step.kind != SYSTEM_CALL and (target or step.kind == SIGNAL):
            processor.interrupt(step.address if step.kind == SIGNAL else target)
        processor.flush()
        self.ready[step.tid] = processor.now
        if following is None and step.kind == SYSTEM_CALL and step.parent:
            body = self.file.pack("IIIIQ", step.pid, step.pid, step.tid, step.tid, nanoseconds(processor.now + 50))
            self.file.note(4, step, 0, processor.now + 50, body)

    def cuts(self, processor):
        """Into pieces, between packets."""
        offsets = [0, *processor.boundaries[700::700], len(processor.trace)]
        return [(start, processor.trace[start:end]) for start, end in zip(offsets, offsets[1:], strict=False)]

    def save(self, folder, cuts=None, name="perf.data"):
        """`cuts` gives a processor's pieces, each with its offset."""
        side_band = list(self.file.records)
        for index, (key, processor) in enumerate(sorted(self.processors.items())):
            tid, number = (self.history.steps[0].pid, key) if self.cpus else (key, NOBODY)
            for offset, data in (cuts or self.cuts)(processor):
                self.file.piece(data, offset, key if self.cpus else index, tid, number, processor.now)
        path = self.file.save(folder, name)
        self.file.records = side_band
        return path


def save_repeated(machine, path, size):
    """Repeats the trace of one thread, which must end as it began, to at least `size` bytes. Says how often."""
    ((tid, processor),) = machine.processors.items()
    # So that only the TSC packets differ from one turn to the next.
    period = cpu.TICKS_PER_CRYSTAL << 16
    period *= (processor.now - cpu.FIRST_TICK) // period + 1
    trace, side_band = bytearray(processor.trace), list(machine.file.records)
    trace += bytes(-len(trace) % 8)
    turns = -(-size // len(trace))
    for turn in range(turns):
        for offset in processor.tscs:
            ticks = int.from_bytes(processor.trace[offset : offset + 7], "little") + turn * period
            trace[offset : offset + 7] = (ticks % 2**56).to_bytes(7, "little")
        machine.file.piece(trace, turn * len(trace), 0, tid, NOBODY, processor.now + turn * period)
    machine.file.save(path.parent, path.name)
    machine.file.records = side_band
    return turns

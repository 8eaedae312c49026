"""Made-up recordings of threads that wait, wake each other and call futex()."""

from support.synthetic import UNWOUND_MAX_STACK, Event, Scene
from support.tracepoints import START, Traced

MILLISECOND = 10**6
FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE = 128, 129
TRACEPOINTS = {
    "sched:sched_switch": {"prev_pid": "int", "prev_state": "long", "next_pid": "int"},
    "sched:sched_waking": {"pid": "int"},
    "syscalls:sys_enter_futex": {"uaddr": "unsigned long", "op": "long"},
    "syscalls:sys_exit_futex": {"ret": "long"},
}
CLOCK, SWITCHES = len(TRACEPOINTS), len(TRACEPOINTS) + 1


class Schedule(Scene, Traced):
    """Threads of process 1, by name. Times are milliseconds."""

    def __init__(self, *names):
        super().__init__(tracepoints=TRACEPOINTS)
        self.events += (
            Event(max_stack=UNWOUND_MAX_STACK),
            Event("context-switches", 1, 3, max_stack=UNWOUND_MAX_STACK),
        )
        self.tids = {name: tid for tid, name in enumerate(names, 2)}
        for name, tid in self.tids.items():
            self.name(1, name, tid=tid, time=0)

    def at_time(self, thread, time, function, **options):
        self.sample(1, self.at(function), tid=self.tids[thread], time=START + int(time * MILLISECOND), **options)

    def runs(self, thread, time, function):
        self.at_time(thread, time, function, event=CLOCK, period=MILLISECOND)

    def waits(self, thread, start, end, function, preempted=False):
        self.at_time(thread, start, function, event=SWITCHES)
        for time, misc in ((start, 1 << 13 | preempted << 14), (end, 0)):
            self.add(14, self.pack("IIQQQ", 1, self.tids[thread], START + int(time * MILLISECOND), 0, 1), misc)

    def trace(self, thread, time, name, *values, **options):
        self.hit(int(time * MILLISECOND), 0, self.tids[thread], name, *values, pid=1, **options)

    def wakes(self, thread, time, woken, flags=0):
        self.trace(thread, time, "sched:sched_waking", self.tids[woken], flags=flags)

    def calls_futex(self, thread, start, end, address, operation=FUTEX_WAIT_PRIVATE, result=0):
        """`end` is None if the exit was lost."""
        self.trace(thread, start, "syscalls:sys_enter_futex", address, operation)
        if end is not None:
            self.trace(thread, end, "syscalls:sys_exit_futex", result)

    def ends(self, thread, time, pid=1):
        tid, time = self.tids[thread], START + int(time * MILLISECOND)
        self.side_band(4, self.pack("IIIIQ", pid, 1, tid, 1, time), pid, time)

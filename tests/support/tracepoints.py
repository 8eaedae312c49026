"""Recordings of tracepoints, made up or real, and the timeline that is read from them."""

import os
from collections import namedtuple

from support.skips import Lack, require, succeeds
from support.synthetic import CPU, IDENTIFIER, IP, KERNEL, PERIOD, RAW, TID, TIME, Event, Recording, padded
from support.tools import BARE, BUILD, need, tool

START = 100 * 10**9
LAYOUTS = {"int": "i", "long": "q", "unsigned long": "Q", "unsigned char": "B", "char[16]": "16s", "u8[4]": "4s"}
SCHEDULER = {
    "sched:sched_switch": {"prev_pid": "int", "prev_state": "long", "next_pid": "int"},
    "sched:sched_waking": {"pid": "int"},
    "sched:sched_wakeup": {"pid": "int"},
    "irq:irq_handler_entry": {"irq": "int", "name": "char[16]"},
    "irq:irq_handler_exit": {"irq": "int"},
    "irq:softirq_entry": {"vec": "int"},
    "irq:softirq_exit": {"vec": "int"},
}

Line = namedtuple("Line", "kind start end tid cpu waker text")


def timeline(path):
    """Activities, and marks with their tracepoint's name as the kind."""
    rows = (line.split("\t") for line in tool(str(BUILD / "print_timeline"), path, env=BARE).splitlines())
    return [Line(row[0], *map(int, row[1:6]), row[6]) for row in rows]


def with_tracefs(*command):
    """The command, where tracefs is mounted for it alone. perf would mount it for everyone."""
    script = 'test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing && exec "$@"'
    return [need("unshare"), "--mount", "sh", "-c", script, "sh", *command]


def require_tracefs():
    require(os.geteuid() == 0, Lack.ROOT)
    require(succeeds(*with_tracefs("true")), Lack.TRACEFS)


def trace_with_perf(folder, *arguments, tool_name="record"):
    """Records into the folder's perf.data, and gives the command's output."""
    require_tracefs()
    start = with_tracefs(need("perf"), *tool_name.split(), "-q", "--no-bpf-event", "-o", "perf.data")
    return tool(*start, *arguments, cwd=folder, env=BARE)


class Traced(Recording):
    """`tracepoints` gives each one's fields and their types. Times count from START."""

    def __init__(self, tracepoints=SCHEDULER, print_formats=None, **options):
        common = {"common_type": "int", "common_flags": "unsigned char"}
        self.tracepoints = {name: common | fields for name, fields in tracepoints.items()}
        self.print_formats = print_formats or {}
        fields = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW
        super().__init__(*(Event(name, 2, number, fields) for number, name in enumerate(tracepoints)), **options)

    def threads(self, **tids):
        for name, tid in tids.items():
            self.name(tid, name, time=0)
        return self

    def hit(self, time, cpu, tid, name, *values, flags=0, pid=None):
        number = list(self.tracepoints).index(name)
        raw = self.pack("".join(LAYOUTS[kind] for kind in self.tracepoints[name].values()), number, flags, *values)
        raw += bytes(-(len(raw) + 4) % 8)
        head = self.pack("QQIIQIIQI", number + 1, 2**64 - 2**30, pid or tid, tid, START + time, cpu, 0, 1, len(raw))
        self.add(9, head + raw, KERNEL)

    def switch(self, time, cpu, tid, state, following):
        self.hit(time, cpu, tid, "sched:sched_switch", tid, state, following)

    def switch_record(self, time, cpu, tid, out=False, preempted=False):
        self.add(14, self.pack("IIQQQ", tid, tid, START + time, cpu, 1), out << 13 | preempted << 14)

    def exit(self, time, tid):
        self.side_band(4, self.pack("IIIIQ", tid, 1, tid, 1, START + time), tid, START + time)

    def format_of(self, number, name):
        text, offset = f"name: {name.partition(':')[2]}\nID: {number}\nformat:\n", 0
        for field, kind in self.tracepoints[name].items():
            base, bracket, length = kind.partition("[")
            size = len(self.pack(LAYOUTS[kind], b"" if bracket else 0))
            signed = int(base in ("int", "long"))
            text += f"\tfield:{base} {field}{bracket}{length};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
            offset += size
        return f"{text}\nprint fmt: {self.print_formats.get(name, '')}\n".encode()

    def features(self):
        data = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + self.pack("II", 0, len(self.tracepoints))
        for number, name in enumerate(self.tracepoints):
            text = self.format_of(number, name)
            data += padded(name.partition(":")[0], 1) + self.pack("IQ", 1, len(text)) + text
        return {1: data + bytes(16), **super().features()}

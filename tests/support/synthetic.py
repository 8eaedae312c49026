"""Writes perf.data files from the specification, for what perf cannot record here or not at will."""

import struct
from dataclasses import dataclass

from support.binaries import code_segment

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD = (1 << bit for bit in range(9))
RAW, BRANCHES, REGISTERS, STACK, IDENTIFIER = 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
KERNEL, USER = 1, 2
FREQUENCY, SAMPLE_ID_ALL, EXCLUDE_CALLCHAIN_USER, USE_CLOCKID = 10, 18, 22, 25
CLOCK_MONOTONIC = 1
IN_KERNEL, IN_USER, DEFERRED = (2**64 - number for number in (128, 512, 640))
BASE = 0x5500_0000_0000
JIT = 0x7F00_0000_0000
RUNTIME_FRAME_UPDATE, INLINED, UNNAMED = 0x52544601, 1, 2
UNWOUND_MAX_STACK, BROKEN_MARK = 65535, 0x435554 << 40 | 3 << 32 | 2**32 - 1


@dataclass
class Event:
    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    fields: int = USUAL
    read_format: int = 0
    branch_type: int = 0
    registers: int = 0
    flags: tuple = ()  # numbers of bits
    max_stack: int = 0
    period: int = 1  # or with the flag FREQUENCY, samples a second


def padded(text, size=8):
    data = (text if isinstance(text, bytes) else str(text).encode()) + b"\0"
    return data + bytes(-len(data) % size)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def runtime_address(number):
    return 0x525446 << 40 | number << 8 | 1


def jitdump(loads, code=bytes(16), lines=()):
    """Each load is a time, an address and a name, for the same 16 bytes of code. The first load has the lines, each of
    which is an offset, a number and a file's name."""
    data = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    if lines:
        time, address, _ = loads[0]
        body = struct.pack("<2Q", address, len(lines))
        body += b"".join(struct.pack("<Q2I", address + at, line, 0) + file + b"\0" for at, line, file in lines)
        data += struct.pack("<2IQ", 2, 16 + len(body), time) + body
    for index, (time, address, name) in enumerate(loads):
        body = struct.pack("<2I4Q", 1, 1, address, address, 16, index) + padded(name, 1) + code
        data += struct.pack("<2IQ", 0, 16 + len(body), time) + body
    return data


class Recording:
    """Records are written in the order of the calls. Each is a microsecond after the last, unless given a time."""

    def __init__(self, *events, order="<", machine="x86_64"):
        self.events, self.order, self.machine = events or (Event(),), order, machine
        self.records, self.build_ids, self.clock = [], [], 100 * 10**9
        self.own_features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def add(self, kind, body, misc=0):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def tick(self, time):
        self.clock += 1000
        return self.clock if time is None else time

    def side_band(self, kind, body, pid, time=None, misc=USER):
        self.add(kind, body + self.pack("IIQQQ", pid, pid, self.tick(time), 0, 1), misc)

    def name(self, pid, name, tid=None, exec=False, time=None):
        self.side_band(3, self.pack("II", pid, tid or pid) + padded(name), pid, time, USER | exec << 13)

    def fork(self, pid, parent, tid=None, time=None):
        time = self.tick(time)
        self.side_band(7, self.pack("IIIIQ", pid, parent, tid or pid, parent, time), parent, time)

    def map(self, pid, start, size, path, offset=0, inode=0, build_id=None, time=None):
        identity = self.pack("IIQQ", 0, 0, inode, 0)
        if build_id:
            identity = self.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        body = self.pack("IIQQQ", pid, pid, start, size, offset) + identity + self.pack("II", 5, 2) + padded(path)
        self.side_band(10, body, pid, time, USER | bool(build_id) << 14)

    def map_binary(self, pid, path, base=BASE, name=None, **options):
        """As the loader would, so that a symbol lies at `base` plus its address."""
        offset, address, size = code_segment(path)
        slack = address % 4096
        self.map(
            pid, base + address - slack, -(-(size + slack) // 4096) * 4096, name or path, offset - slack, **options
        )

    def runtime_frame(self, number, name, file="", line=0, flags=0, runtime="CPython 3.12", plumbing=""):
        """Names a runtime frame as the recorder does. Gives its address, which suits a leaf and a caller alike."""
        texts = b"".join(padded(text, 1) for text in (name, file, runtime, plumbing))
        body = self.pack("QQIII", RUNTIME_FRAME_UPDATE, 1, number, line, flags) + texts
        self.add(78, body + bytes(-len(body) % 8))
        return runtime_address(number)

    def probed_function(self, number, name, module="/absent"):
        body = self.pack("QQII", 0x54524601, 1, number, 1000) + padded(name, 1) + padded(module, 1)
        self.add(78, body + bytes(-len(body) % 8))

    def probe_hits(self, pid, hits):
        """Adds hits as docs/calls.md describes them. Each is a time, a kind with its flags, a function and a frame."""
        encoded, last = b"", (0, 0)
        for time, kind, function, frame in hits:
            changes = [time - last[0], frame - last[1], *(() if encoded else (pid, pid, 0))]
            zigzags = (2 * change if change >= 0 else -2 * change - 1 for change in changes)
            encoded += b"".join(map(varint, [function << 6 | (0 if encoded else 32) | kind, *zigzags]))
            last = time, frame
        body = self.pack("QQQQI", 0x54524801, 1, hits[0][0], hits[-1][0], len(encoded)) + encoded
        self.add(78, body + bytes(-len(body) % 8))

    def heap_log(self, *entries):
        """Makes the first event the heap's. Each entry is a kind, a pid, a time, a sample's time and bytes."""
        self.add(78, self.pack("QQ", 0x48455001, 1) + b"".join(self.pack("IIQQQ", *entry) for entry in entries))

    def map_kernel(self, start, size, path, reference=0):
        body = self.pack("IIQQQ", 2**32 - 1, 0, start, size, reference) + padded(path)
        self.side_band(1, body, 0, 0, KERNEL)

    def sample(self, pid, stack, kernel=(), tid=None, event=0, period=1, cpu=0, time=None, **parts):
        """`stack` and `kernel` are leaf first."""
        chain = parts.get("chain") or [*([IN_KERNEL, *kernel] if kernel else []), *([IN_USER, *stack] if stack else [])]
        copy, branches = parts.get("copy", b""), parts.get("branches", [])
        raw = parts.get("raw", b"data")
        fields = [
            (IDENTIFIER, self.words([event + 1])),
            (IP, self.words([parts.get("ip") or (kernel or stack)[0]])),
            (TID, self.pack("II", pid, tid or pid)),
            (TIME, self.words([self.tick(time)])),
            (ADDR, self.words([0xDA7A])),
            (CPU, self.pack("II", cpu, 0)),
            (PERIOD, self.words([period])),
            (READ, self.words(parts.get("counters", []))),
            (CALLCHAIN, self.words([len(chain), *chain])),
            (RAW, self.pack("I", len(raw)) + raw),
            (BRANCHES, self.words([len(branches), *(word for pair in branches for word in (*pair, 0))])),
            (REGISTERS, self.words([parts.get("abi", 2), *parts.get("registers", [])])),
            (STACK, self.words([len(copy) + 8]) + copy + bytes(8) + self.words([len(copy)])),
        ]
        body = b"".join(data for bit, data in fields if self.events[event].fields & bit)
        self.add(9, body, KERNEL if kernel else USER)

    def attribute(self, event):
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in (SAMPLE_ID_ALL, *event.flags))
        head = self.pack("IIQQQQQ", event.type, 128, event.config, event.period, event.fields, event.read_format, flags)
        tail = self.pack(
            "QQ4xI", event.branch_type, event.registers, CLOCK_MONOTONIC if USE_CLOCKID in event.flags else 0
        )
        return (head + bytes(24) + tail + self.pack("12xH", event.max_stack)).ljust(128, b"\0")

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def features(self):
        names = self.pack("II", len(self.events), 128)
        for number, event in enumerate(self.events):
            names += self.attribute(event) + self.pack("I", 1) + self.string(event.name) + self.words([number + 1])
        ids = b""
        for path, digits, mode in self.build_ids:
            body = self.pack("i24s", -1, bytes.fromhex(digits)) + padded(path, 64)
            ids += self.pack("IHH", 0, mode, 8 + len(body)) + body
        usual = {2: ids, 3: self.string("elsewhere"), 4: self.string("1.0"), 6: self.string(self.machine), 12: names}
        return usual | self.own_features

    def to_bytes(self):
        count, data, features = len(self.events), b"".join(self.records), self.features()
        ids = self.words(range(1, count + 1))
        attributes = b"".join(
            self.attribute(event) + self.words([104 + 8 * i, 8]) for i, event in enumerate(self.events)
        )
        start = 104 + len(ids) + len(attributes)
        head = [0x32454C4946524550, 104, 144, 104 + len(ids), len(attributes), start, len(data), 0, 0]
        table, offset = [], start + len(data) + 16 * len(features)
        for section in features.values():
            table += [offset, len(section)]
            offset += len(section)
        bits = sum(1 << number for number in features)
        head += [(bits >> shift) % (1 << 64) for shift in range(0, 256, 64)]
        return self.words(head) + ids + attributes + data + self.words(table) + b"".join(features.values())

    def save(self, folder, name="perf.data"):
        (folder / name).write_bytes(self.to_bytes())
        return folder / name


class Scene(Recording):
    """A recording of JIT code, whose names are whatever the test likes."""

    def __init__(self, *events, **options):
        super().__init__(*events, **options)
        self.addresses = {}
        self.name(1, "app")
        self.map(1, JIT, 1 << 30, "//anon")

    def at(self, *names):
        """Addresses, leaf first, for names from the root."""
        return [self.addresses.setdefault(name, JIT + 16 * len(self.addresses)) + 8 for name in reversed(names)]

    def save(self, folder, name="perf.data"):
        """Gives the arguments that read it."""
        lines = (b"%x 10 %s\n" % (address, padded(name, 1)[:-1]) for name, address in self.addresses.items())
        (folder / f"{name}.map").write_bytes(b"".join(lines))
        return [super().save(folder, name), "--map", folder / f"{name}.map"]

"""Writes the Intel PT packets that a processor would, by the Software Developer's Manual."""

import random
from dataclasses import dataclass

from support.stepping import CALL, CALLS, CONDITIONAL, JUMP, PLAIN, RETURN

# The TSC runs at 2.5 GHz, the core at half of that, and the crystal at a fiftieth.
NANOSECONDS_PER_TICK, TICKS_PER_CYCLE, TICKS_PER_CRYSTAL, BASE_RATIO = 0.4, 2, 50, 24
FIRST_TICK = (5 << 56) - 60_000  # so that the byte that a TSC packet lacks changes
PSB = b"\x02\x82" * 8
TIP, ENABLE, DISABLE, FUP = 0x0D, 0x11, 0x01, 0x1D


def ticks_of(step):
    """Uneven, so that instructions cannot stand in for time."""
    return TICKS_PER_CYCLE * (1 + step.address // 16 % 4)


@dataclass(frozen=True)
class Features:
    timing: str | None = "cyc"  # or "mtc", "tsc" or None
    mtc_shift: int = 3
    psb_period: int = 512  # in bytes
    times_enabling: bool = True  # with "tsc" timing, a TSC packet comes before each TIP.PGE
    compresses_returns: bool = True
    forgets_calls: bool = True  # after a return elsewhere. A processor need not, but libipt counts on it
    defers_tips: bool = False
    long_tnt: bool = False
    padding: float = 0  # the chance of a PAD or a power event before a packet


class Processor:
    def __init__(self, features, seed=0):
        self.features, self.random = features, random.Random(seed)
        self.trace = bytearray()
        self.boundaries, self.psbs, self.tscs = [], [], []  # offsets
        self.now = self.counted = self.last_address = 0
        self.bits, self.deferred, self.calls, self.bits_time = [], [], [], 0
        self.mtc_ticks = TICKS_PER_CRYSTAL << features.mtc_shift

    def put(self, packet):
        if self.random.random() < self.features.padding:
            self.trace += self.random.choice([b"\0", bytes(5), b"\x02\x43\x00\x34\xd4\x3f\x00\x00"])
        self.boundaries.append(len(self.trace))
        self.trace += packet

    def put_cycles(self, time):
        cycles = (time - self.counted) // TICKS_PER_CYCLE
        if self.features.timing != "cyc" or cycles <= 0:
            return
        self.counted = time
        packet = [cycles % 32 << 3 | (cycles >= 32) << 2 | 3]
        cycles >>= 5
        while cycles:
            packet.append(cycles % 128 << 1 | (cycles >= 128))
            cycles >>= 7
        self.put(bytes(packet))

    def put_address(self, kind, address):
        differing = (address ^ self.last_address).bit_length()
        form, size = (0, 0) if not address else (1, 2) if differing <= 16 else (2, 4) if differing <= 32 else (3, 6)
        if form == 3 and self.features.padding:
            form, size = self.random.choice([(3, 6), (6, 8), (4, 6) if differing <= 48 else (3, 6)])
        self.put(bytes([form << 5 | kind]) + address.to_bytes(8, "little")[:size])
        self.last_address = address or self.last_address

    def flush(self):
        if self.bits:
            self.put_cycles(self.bits_time)
            payload = int("1" + "".join(self.bits), 2)
            self.put(bytes([payload << 1]) if len(self.bits) <= 6 else b"\x02\xa3" + payload.to_bytes(6, "little"))
        for time, target in self.deferred:
            self.put_cycles(time)
            self.put_address(TIP, target)
        self.bits, self.deferred = [], []

    def put_event(self, kind, address):
        self.flush()
        self.put_cycles(self.now)
        self.put_address(kind, address)

    def put_bit(self, taken):
        self.bits_time = self.bits_time if self.bits else self.now
        self.bits.append("01"[taken])
        if len(self.bits) == (47 if self.features.long_tnt else 6):
            self.flush()

    def put_time(self):
        if self.features.timing:
            self.put(b"\x19" + (self.now % 2**56).to_bytes(7, "little"))
            self.tscs.append(len(self.trace) - 7)
        if self.features.timing in ("mtc", "cyc"):
            crystal, rest = divmod(self.now, TICKS_PER_CRYSTAL)
            self.put(b"\x02\x73" + (crystal % 65536).to_bytes(3, "little") + rest.to_bytes(2, "little"))
        self.put(bytes([2, 3, BASE_RATIO // TICKS_PER_CYCLE, 0]))
        self.counted = self.now

    def put_psb(self, address=None):
        self.flush()
        self.put(PSB)
        self.psbs.append(len(self.trace) - len(PSB))
        self.calls, self.last_address = [], 0
        self.put_time()
        self.put(b"\x99\x01")
        if address:
            self.put_address(FUP, address)
        self.put(b"\x02\x23")

    def wait_until(self, time):
        first = (self.now // self.mtc_ticks + 1) * self.mtc_ticks
        if first <= time and self.features.timing in ("mtc", "cyc"):
            self.flush()
            for tick in range(first, time + 1, self.mtc_ticks):
                self.put_cycles(tick)
                self.put(bytes([0x59, tick // self.mtc_ticks % 256]))
        self.now = time

    def switch_on(self, time):
        """As the kernel does when a traced thread gets the CPU."""
        self.now = time
        self.put_psb()

    def enable(self, address):
        if self.features.timing == "tsc" and self.features.times_enabling:
            self.put_time()
        self.put_event(ENABLE, address)

    def interrupt(self, address, target=0):
        self.put_event(FUP, address)
        self.put_address(TIP if target else DISABLE, target)

    def overflow(self, time, address):
        """Nothing is known of what ran until then."""
        self.flush()
        self.put(b"\x02\xf3")
        self.now, self.calls, self.last_address = time, [], 0
        self.put_time()
        self.put_address(FUP, address)

    def run(self, step, target):
        """`target` is the next instruction's address, or 0 if tracing stops."""
        if len(self.trace) - self.psbs[-1] >= self.features.psb_period:
            self.put_psb(step.address)
        self.wait_until(self.now + ticks_of(step))
        if step.kind in CALLS and (step.kind != CALL or target != step.after):
            self.calls = [*self.calls[-63:], step.after]
        if step.kind in (PLAIN, JUMP, CALL):
            return
        if step.kind == CONDITIONAL:
            self.put_bit(target != step.after)
        elif step.kind == RETURN and self.calls and self.calls.pop() == target and self.features.compresses_returns:
            self.put_bit(True)
        elif step.kind < RETURN and self.features.defers_tips and self.bits:
            self.deferred.append((self.now, target))
        else:
            self.calls = [] if step.kind == RETURN and self.features.forgets_calls else self.calls
            self.put_event(TIP if target else DISABLE, target)

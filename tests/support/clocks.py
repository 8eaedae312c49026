"""Bounds for measured times that hold on a busy virtual machine.

Sample counts and a thread's CPU time leave out both other programs and the time that the host steals, so tests compare
those two where they can. The kernel's clock counters and context switches include stolen time, and elapsed time
includes everything. A test of these takes its bounds from a Stopwatch.
"""

import os
import resource
import time
from pathlib import Path

import pytest

TICK = 10**9 // os.sysconf("SC_CLK_TCK")


def between(least, most):
    return pytest.approx((least + most) / 2, abs=(most - least) / 2)


def read_clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    stolen_ticks = int(Path("/proc/stat").read_text().split()[8])
    return time.monotonic_ns(), (children.ru_utime + children.ru_stime) * 1e9, stolen_ticks * TICK


class Stopwatch:
    """Measures a `with` block in nanoseconds: `elapsed`, the `cpu_time` of the children that ended, and `stolen`."""

    def __enter__(self):
        self.start = read_clocks()
        return self

    def __exit__(self, *_):
        self.elapsed, self.cpu_time, self.stolen = (
            end - start for start, end in zip(self.start, read_clocks(), strict=True)
        )
        self.stolen += TICK  # the kernel rounds it down

    def stolen_share(self):
        """The stolen time over the children's CPU time. It is at most a half, so that a test can still fail."""
        return min((self.stolen - TICK) / self.cpu_time, 0.5)

    def on_cpu(self, cpu_time, rel):
        """Equals what a clock counter may show for a program that used this much CPU time in the block."""
        return between(cpu_time * (1 - rel), cpu_time * (1 + rel) + self.stolen)

"""Spends its time in three functions, partly in C, and prints the nanoseconds of each. Usage: SECONDS"""

import sys
import time
import zlib

TEXT = " ".join(map(str, range(3000))).encode()


def computes() -> None:
    total = 0
    for number in range(150_000):
        total += number * number


def sorts() -> None:
    sorted(range(40_000), key=lambda number: number * 7919 % 1009)


def compresses() -> None:
    for _ in range(4):
        zlib.compress(TEXT)


times = dict.fromkeys((computes, sorts, compresses), 0)
while sum(times.values()) < float(sys.argv[1]) * 1e9:
    for function in times:
        start = time.thread_time_ns()
        function()
        times[function] += time.thread_time_ns() - start
print("times", *times.values())

"""Prints the share of its time that was taken from this thread, under 30 Python frames. Usage: SECONDS"""

import sys
import time

SHORTEST_GAP = 1_500
LONGEST_GAP = 20_000_000


def watch_clock(seconds: float) -> float:
    clock, taken = time.perf_counter_ns, 0
    last = clock()
    end = last + int(seconds * 1e9)
    while last < end:
        now = clock()
        if SHORTEST_GAP < now - last < LONGEST_GAP:
            taken += now - last
        last = now
    return taken / (seconds * 1e9)


def descend(depth: int, seconds: float) -> float:
    return descend(depth - 1, seconds) if depth else watch_clock(seconds)


# A peer needs a moment to attach.
descend(30, 0.3)
print(f"taken {descend(30, float(sys.argv[1]))}")

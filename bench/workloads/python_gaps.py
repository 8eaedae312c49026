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


# Each frame has code of its own, because a recursion is cheaper to read.
outermost = watch_clock
for depth in range(30):
    names = {"inner": outermost}
    exec(f"def caller_{depth}(seconds): return inner(seconds)", names)
    outermost = names[f"caller_{depth}"]

# A peer needs a moment to attach.
outermost(0.3)
print(f"taken {outermost(float(sys.argv[1]))}")

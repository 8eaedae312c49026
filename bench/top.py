"""The memory of `top` over ten minutes of short processes, whose stacks keep changing."""

import os
import pty
import select
import statistics
import subprocess
import time
from pathlib import Path

from ten_minutes import MINUTES, own_megabytes

from support import PERFLAME, SCRATCH, verdict

READINGS = 23  # a minute, out of step with the periods

# Each awk recurses to another depth, and the loop starts three processes a round.
WORK = """
while :; do
    awk -v depth=$((RANDOM % 60)) 'function f(n) { return n ? f(n - 1) + sin(n) : 0 }
        BEGIN { for (i = 0; i < 100; i++) print f(depth) }' | sort -n >/dev/null
    sleep 0.05
done
"""


def watch(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while select.select([terminal], [], [], max(end - time.monotonic(), 0))[0]:
        os.read(terminal, 1 << 16)


def run() -> list[bool]:
    terminal, its_end = pty.openpty()
    command = ["setsid", "--ctty", PERFLAME, "top", "--", "bash", "-c", WORK]
    environment = {**os.environ, "TERM": "xterm", "TMPDIR": str(SCRATCH)}
    with subprocess.Popen(command, stdin=its_end, stdout=its_end, env=environment) as top:
        watch(terminal, 5)
        recorder = max(map(int, Path(f"/proc/{top.pid}/task/{top.pid}/children").read_text().split()))
        sizes = {"browser": [], "recorder": []}
        for _ in range(MINUTES):
            # The size varies with the libraries that a period has sampled, and is larger while one is being read.
            readings = []
            for _ in range(READINGS):
                watch(terminal, 60 / READINGS)
                readings.append((own_megabytes(top.pid), own_megabytes(recorder)))
            for row, column in zip(sizes.values(), zip(*readings, strict=True), strict=True):
                row.append(statistics.median(column))
        os.write(terminal, b"q")
    for name, row in sizes.items():
        print(f"MB of the {name}, the median of each minute:", " ".join(f"{size:.1f}" for size in row))
    sums = [sum(pair) for pair in zip(*sizes.values(), strict=True)]
    is_flat = max(sums) <= 1.1 * max(sums[: MINUTES // 2])
    return [verdict("no more in the second half than in the first, within 10%", is_flat)]

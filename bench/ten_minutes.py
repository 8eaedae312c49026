"""The recorder's memory over ten minutes of node, whose stacks and JIT code keep changing."""

import subprocess
import time
from pathlib import Path

from support import PERFLAME, SCRATCH, WORKLOADS, verdict

MINUTES = 10


def own_megabytes(pid: int) -> float:
    """Without the sample buffers and the mapped binaries, whose size is fixed."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


def run() -> list[bool]:
    work = ["node", str(WORKLOADS / "typecheck.js"), str(MINUTES * 60 + 5)]
    with subprocess.Popen([PERFLAME, "record", "-o", "long.data", "--", *work], cwd=SCRATCH) as recorder:
        sizes = []
        for _ in range(MINUTES):
            time.sleep(60)
            sizes.append(own_megabytes(recorder.pid))
    print("MB after each minute:", " ".join(f"{size:.1f}" for size in sizes))
    half = MINUTES // 2
    return [verdict("no more in the second half than in the first, within 10%", max(sizes) <= 1.1 * max(sizes[:half]))]

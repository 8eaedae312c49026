"""Where `perflame flame` spends its time on the node recording, and how much of each stage runs on one core."""

import collections
import re
import statistics
import subprocess
from pathlib import Path

from support import PERFLAME, ROUNDS, real_program, recorded

PERIOD, SLOT = 250_000, 1_000_000  # in nanoseconds
# A stage begins at the first sample that has its function on the stack, and ends where the next one begins.
STAGES = {
    "the first pass": "main",
    "walking the samples": "perf_add_samples",
    "names": "builder_finish",
    "merging the workers' stacks": "add_tree",
    "the call tree and layout": "present",
    "the SVG and the exit": "number_labels",
}
SAMPLE = re.compile(r"(\d+) +(?:\[\d+\] +)?(\d+\.\d+):")


def profile_once(folder: Path) -> list[tuple[int, int]]:
    """For each stage: its slots of time, and those in which at most one thread was sampled."""
    own = folder / "own.data"
    # Our own recorder unwinds as it goes, which would take time from the cores that are being watched.
    record = ["perf", "record", "-q", "-e", "cpu-clock", "-c", str(PERIOD), "--call-graph", "dwarf,16384"]
    subprocess.run(
        [*record, "-o", str(own), "--", PERFLAME, "flame"], cwd=folder, stderr=subprocess.DEVNULL, check=True
    )
    threads: dict[int, set[str]] = collections.defaultdict(set)
    slots_of: dict[str, list[int]] = {function: [] for function in STAGES.values()}
    for sample in real_program(PERFLAME, "convert", "--to", "script", "-o", "-", str(own)).split("\n\n"):
        thread, seconds = SAMPLE.findall(sample)[0]
        slot = int(float(seconds) * 1e9) // SLOT
        threads[slot].add(thread)
        for function in slots_of.keys() & set(re.findall(r"\w+", sample.partition("\n")[2])):
            slots_of[function].append(slot)
    bounds = [*(min(slots) for slots in slots_of.values()), max(threads) + 1]
    stages = [range(start, end) for start, end in zip(bounds, bounds[1:], strict=False)]
    return [(len(slots), sum(len(threads[slot]) < 2 for slot in slots)) for slots in stages]


def run() -> list[bool]:
    """This has no target."""
    folder = recorded("node")
    rounds = [profile_once(folder) for _ in range(ROUNDS)]
    lengths = [statistics.median(length for length, _ in stage) for stage in zip(*rounds, strict=True)]
    serial = [statistics.median(alone for _, alone in stage) for stage in zip(*rounds, strict=True)]
    for name, length, alone in zip([*STAGES, "all"], [*lengths, sum(lengths)], [*serial, sum(serial)], strict=True):
        print(f"  {name:32} {length / sum(lengths):4.0%} of the time, {alone / length:4.0%} of it on one core")
    return []

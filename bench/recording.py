"""What `perflame record` costs the program, whether it keeps up, and how large its files are."""

import json
import os
import statistics
import subprocess

from support import PERFLAME, SCRATCH, WORKLOADS, verdict

PAIRS = 21
RECORD = [PERFLAME, "record", "-q", "-o", "ours.data", "--"]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True, check=True).stdout


def slowdown() -> bool:
    """By the program's own clock, in pairs, for the machine's speed drifts by more than the cost."""
    work = ["./steady", "1", "200"]
    ratios = [float(output_of(*RECORD, *work)) / float(output_of(*work)) for _ in range(PAIRS)]
    low, median, high = (100 * (ratio - 1) for ratio in statistics.quantiles(ratios))
    print(f"one thread is slowed by {median:.1f}% (quartiles of {PAIRS} pairs: {low:.1f}% and {high:.1f}%)")
    return verdict("under 3%", median < 3)


def losses_and_size() -> list[bool]:
    work = ["./steady", str(len(os.sched_getaffinity(0))), "1500"]
    output_of(*RECORD, *work)
    findings = json.loads(output_of(PERFLAME, "doctor", "--json", "ours.data"))
    print(f"with every core busy: {findings['samples']:,} samples, {findings['lost']} lost")
    none_lost = verdict("none lost", findings["lost"] == 0)
    output_of("perf", "record", "-q", "-F", "999", "--call-graph", "dwarf", "-o", "theirs.data", "--", *work)
    ours, theirs = ((SCRATCH / name).stat().st_size / 1e6 for name in ("ours.data", "theirs.data"))
    print(f"{ours:.1f} MB, and {theirs:.1f} MB from perf record --call-graph dwarf: {theirs / ours:.0f}x")
    return [none_lost, verdict("20x smaller", theirs >= 20 * ours)]


def run() -> list[bool]:
    output_of("cc", "-O2", "-g", "-pthread", str(WORKLOADS / "steady.c"), "-o", "steady")
    return [slowdown(), *losses_and_size()]

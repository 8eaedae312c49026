"""From an Intel PT trace to an exact flame graph, beside perf's sampled form and its list of calls."""

import os
import subprocess
import sys
from pathlib import Path

from support import PERFLAME, SCRATCH, WORKLOADS, Contestant, single_stepper, time_once, verdict

TESTS = WORKLOADS.parents[1] / "tests"
SHORT, LONG = 20, 100  # megabytes
# With the ratio wanted. Listing the long trace's calls would take perf minutes.
PEERS = [("i100usg", LONG, 10), ("cr", SHORT, 50)]


def make_traces(folder: Path) -> int:
    """Of the Python interpreter, by the tests' rig. Gives the instructions in the long one."""
    has_pytest = subprocess.run([sys.executable, "-c", "import pytest"], capture_output=True).returncode == 0
    python = sys.executable if has_pytest else "/usr/bin/python3"
    command = [python, TESTS / "pt" / "repeat_loop.py", single_stepper(), folder, f"{SHORT},{LONG}"]
    command += [python, WORKLOADS / "traced_loop.py"]
    made = subprocess.run(command, env={**os.environ, "PYTHONPATH": TESTS}, stdout=subprocess.PIPE, check=True)
    os.sync()
    return int(made.stdout.split()[-1])


def timed(command: list[str], folder: Path, rounds: int) -> Contestant:
    contestant = Contestant(command[0], command)
    for _ in range(rounds):
        time_once(contestant, folder)
    contestant.seconds.sort()
    return contestant


def run() -> list[bool]:
    folder = SCRATCH / "intel_pt"
    folder.mkdir(exist_ok=True)
    instructions = make_traces(folder)
    print(f"{LONG} MB of trace: {instructions:,} instructions of the Python interpreter")
    short, ours = (timed([PERFLAME, "flame", f"{size}.data"], folder, 5) for size in (SHORT, LONG))
    report = subprocess.run([PERFLAME, "report", "-n1", f"{LONG}.data"], cwd=folder, capture_output=True, text=True)
    if ours.failure or short.failure or not report.stdout.startswith(f"{instructions:,} instructions"):
        sys.exit(f"perflame did not follow all of it: {report.stdout}{report.stderr}")
    seconds = ours.seconds[2]
    print(f"  {'perflame flame':32} {seconds:7.3f} s {ours.megabytes:6.0f} MB")
    results = []
    for spec, size, wanted in PEERS:
        peer = timed(["perf", "script", "-i", f"{size}.data", f"--itrace={spec}"], folder, 1)
        if peer.failure:
            sys.exit(f"perf script --itrace={spec} {peer.failure}")
        whole = peer.seconds[0] * LONG / size
        remark = "" if size == LONG else f"  ({peer.seconds[0]:.1f} s for {size} MB of the same loop)"
        name = f"perf script --itrace={spec}"
        print(f"  {name:32} {whole:7.3f} s {peer.megabytes:6.0f} MB {whole / seconds:7.1f}x{remark}")
        results.append(verdict(f"{wanted}x", whole >= wanted * seconds))
    print(f"  memory: {short.megabytes:.0f} MB for {SHORT} MB of trace, {ours.megabytes:.0f} MB for {LONG} MB")
    return [*results, verdict("memory that does not grow", ours.megabytes <= short.megabytes + 8)]

"""Whether `compare` can gate a CI job beside a noisy neighbour, and how hyperfine with a t-test does at the same.

The workloads are only for judging. Nothing in perflame may be tuned on them.
"""

import json
import math
import multiprocessing
import os
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from support import PERFLAME, SCRATCH, WORKLOADS, verdict

ROUNDS = 25
GATE = 0.02
SLOWDOWN = 0.05
LEVEL = 0.005  # of one tail, as in `compare`
MOST_SECONDS = 60
MOST_PEER_RUNS = 150
FOLDER = SCRATCH / "gate"


@dataclass
class Program:
    name: str
    command: list[str]
    planted: str  # the function that the argument slows
    extra: int = 0
    tally: Counter = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def line(self, extra: int) -> str:
        return shlex.join([*self.command, str(extra)])


def build_programs() -> list[Program]:
    def compiled(source: str, *compiler: str) -> list[str]:
        output = str(FOLDER / source.partition(".")[0])
        subprocess.run([*compiler, "-g", WORKLOADS / source, "-o", output], check=True)
        return [output]

    return [
        Program("C", compiled("gate_paths.c", "gcc", "-O2"), "fingerprint"),
        Program("Rust", compiled("gate_index.rs", "rustc", "-O"), "score"),
        Program("Python", [sys.executable, "-IS", str(WORKLOADS / "gate_orders.py")], "audit"),
        Program("threads", compiled("gate_tiles.c", "gcc", "-O2", "-pthread"), "dither"),
    ]


def calibrate(program: Program) -> None:
    """Finds the argument that adds SLOWDOWN, by scaling down a large change. No profiler has a part in it."""

    def cpu_time(extra: int) -> float:
        usage = os.wait4(os.posix_spawn(program.command[0], [*program.command, str(extra)], os.environ), 0)[2]
        return usage.ru_utime + usage.ru_stime

    large = 4000
    pairs = [(cpu_time(0), cpu_time(large)) for _ in range(60)]
    program.extra = round(large * SLOWDOWN / statistics.median(after / before - 1 for before, after in pairs))
    milliseconds = 1000 * statistics.median(before for before, _ in pairs)
    print(
        f"  {program.name}: {milliseconds:.0f} ms of CPU time; {program.planted} gets {program.extra / 10}% more work"
    )


def be_a_neighbour() -> None:
    """Copies memory in bursts, for a third of the time."""
    chance, memory = random.Random(1), bytearray(16 << 20)
    while True:
        end = time.monotonic() + chance.expovariate(1 / 0.5)
        while time.monotonic() < end:
            bytes(memory)
        time.sleep(chance.expovariate(1 / 1.0))


def student_tail(t: float, freedom: float) -> float:
    """The chance of a greater value, by integrating over the angle atan(t / sqrt(freedom))."""
    angles = [math.pi * ((step + 0.5) / 20000 - 0.5) for step in range(20000)]
    least = math.atan(t / math.sqrt(freedom))
    densities = [(angle, math.cos(angle) ** (freedom - 1)) for angle in angles]
    return sum(density for angle, density in densities if angle > least) / sum(density for _, density in densities)


def hyperfine_says_slower(lines: list[str], runs: int) -> bool:
    """Welch's test of whether the second mean exceeds the first by more than the gate."""
    output = FOLDER / "hyperfine.json"
    command = ["hyperfine", "-N", "--warmup", "1", "--runs", str(runs), "--export-json", output, *lines]
    subprocess.run(command, check=True, capture_output=True)
    before, after = (result["times"] for result in json.loads(output.read_text())["results"])
    allowed = [(1 + GATE) * seconds for seconds in before]
    variances = [statistics.variance(times) / runs for times in (allowed, after)]
    freedom = (runs - 1) * sum(variances) ** 2 / sum(variance**2 for variance in variances)
    return (
        student_tail((statistics.mean(after) - statistics.mean(allowed)) / math.sqrt(sum(variances)), freedom) < LEVEL
    )


def try_once(program: Program, is_slowed: bool) -> None:
    lines = [program.line(0), program.line(program.extra if is_slowed else 0)]
    # The rest of the minute is for starting the recorder and naming the functions.
    options = ["-q", "--json", "--fail-above", str(100 * GATE), "--max-time", str(MOST_SECONDS - 3)]
    start = time.monotonic()
    done = subprocess.run([PERFLAME, "compare", *options, *lines], cwd=FOLDER, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    result = json.loads(done.stdout)
    shutil.rmtree(FOLDER / result["folder"])
    first = result["rows"][0]["name"]
    is_named = bool(re.search(rf"\b{program.planted}\b", first))
    peer = hyperfine_says_slower(lines, min(result["pairs"], MOST_PEER_RUNS))
    program.seconds.append(seconds)
    program.tally["undecided"] += result["verdict"] == "undecided"
    if is_slowed:
        program.tally["caught"] += done.returncode == 1 and is_named and seconds <= MOST_SECONDS
        program.tally["hyperfine caught"] += peer
    else:
        program.tally["false alarms"] += done.returncode == 1
        program.tally["hyperfine's false alarms"] += peer
    print(
        f"  {program.name:8}{'slowed' if is_slowed else 'same':7}{result['verdict']:11}"
        f"{result[result['judged']]['change']:+5.1f}% {result['pairs']:5} pairs {seconds:5.1f} s, "
        f"load {os.getloadavg()[0]:.1f}; hyperfine: {'slower' if peer else 'passes'}; first: {first}"
    )


def summarise(name: str, tally: Counter, seconds: list[float]) -> None:
    counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))
    print(f"  {name}: {counts}; median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")


def run() -> list[bool]:
    FOLDER.mkdir(exist_ok=True)
    programs = build_programs()
    for program in programs:
        calibrate(program)
    neighbour = multiprocessing.Process(target=be_a_neighbour, daemon=True)
    neighbour.start()
    for _ in range(ROUNDS):
        for program in programs:
            for is_slowed in (False, True):
                try_once(program, is_slowed)
    neighbour.terminate()
    tally, trials = Counter(), ROUNDS * len(programs)
    for program in programs:
        summarise(program.name, program.tally, program.seconds)
        tally.update(program.tally)
    summarise(f"all {trials} of each", tally, [seconds for program in programs for seconds in program.seconds])
    return [
        verdict("at most 1 false alarm in 100", tally["false alarms"] <= trials / 100),
        verdict("95 of 100 caught and named first within a minute", tally["caught"] >= 0.95 * trials),
    ]

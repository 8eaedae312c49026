"""What `record --heap` costs beside heaptrack, and how close its estimates come."""

import json
import statistics
import subprocess
import time

from support import PEER_SECONDS, PERFLAME, SCRATCH, WORKLOADS, cap_memory, real_program, verdict

RECORD = [PERFLAME, "record", "-q", "-o", "ours.data"]
RECORDERS = {"alone": [], "perflame record": [*RECORD, "--"], "perflame record --heap": [*RECORD, "--heap", "--"]}
HEAPTRACK = ["heaptrack", "-o", "heaptrack"]
RATE = 5e6
ROUNDS = 3


def output_of(*command: str) -> str:
    options = {"cwd": SCRATCH, "capture_output": True, "text": True, "check": True, "preexec_fn": cap_memory}
    return subprocess.run(["timeout", "-k", "1", str(PEER_SECONDS), *command], **options).stdout


def accuracy() -> bool:
    output_of("cc", "-O2", "-g", str(WORKLOADS.parents[1] / "tests/programs/heap/sites.c"), "-o", "sites")
    errors = []
    for _ in range(20):
        # The argument is the peak in MB, half of which is leaked.
        for column, event, size in ((1, "allocated", "1000"), (2, "peak", "1000"), (3, "leaked", "2000")):
            truth = [line.split() for line in output_of(*RECORD, "--heap", "--", "./sites", size).splitlines()]
            report = json.loads(output_of(PERFLAME, "report", "--json", "--event", event, "ours.data"))
            found = {row["name"]: row["self"] / report["weight"] for row in report["rows"]}
            whole = sum(int(site[column]) for site in truth)
            errors += [100 * abs(found.get(site[0], 0) - int(site[column]) / whole) for site in truth]
    print(f"{len(errors)} shares of a 1 GB heap: {statistics.mean(errors):.2f} points off, at worst {max(errors):.2f}")
    return verdict("1.5 points", max(errors) <= 1.5)


def turns(way: str, runs: int = 100) -> bool:
    source = str(WORKLOADS.parents[1] / "tests/programs/heap/turns.c")
    output_of("cc", "-O2", "-g", "-D_GNU_SOURCE", source, "-Wl,--no-as-needed", "-lstdc++", "-o", "turns")
    errors = []
    for _ in range(runs):
        truth = [line.split() for line in output_of(*RECORD, "--heap", "--", "./turns", way).splitlines()]
        report = json.loads(output_of(PERFLAME, "report", "--json", "--event", "leaked", "ours.data"))
        found = {row["name"]: row["total"] / report["weight"] for row in report["rows"]}
        errors.append([100 * (found[name] - int(size) / 1e9) for name, size in truth])
    misses = sum(max(map(abs, run)) > 1.5 for run in errors)
    error = statistics.mean(run[0] ** 2 for run in errors) ** 0.5
    print(f"sites that take turns, {way}: a share of 50% is off by {error:.2f} points; {misses} of {runs} runs miss")
    return verdict("1.5 points", not misses)


def busy_allocator() -> bool:
    def rate(recorder: list[str], steps: int) -> float:
        lines = output_of(*recorder, "./allocate", "5", str(steps)).splitlines()
        return float(next(line for line in lines if line.isdigit()))

    output_of("cc", "-O2", "-g", str(WORKLOADS / "allocate.c"), "-o", "allocate")
    steps = 100
    for _ in range(2):
        steps = round(steps * rate([], steps) / RATE)
    rounds = [{name: rate(words, steps) for name, words in RECORDERS.items()} for _ in range(9)]
    alone = statistics.median(rates["alone"] for rates in rounds)
    print(f"{alone / 1e6:.1f} million allocations a second: how much longer the loop takes")
    costs = {name: statistics.median(rates["alone"] / rates[name] - 1 for rates in rounds) for name in RECORDERS}
    costs["heaptrack"] = alone / rate(HEAPTRACK, steps) - 1
    for name in list(costs)[1:]:
        print(f"  {name:24} {costs[name]:7.1%}")
    return verdict("under 5%", costs["perflame record --heap"] < 0.05)


def compiler() -> list[bool]:
    """heaptrack follows no children, so clang's driver must do the work itself."""

    def seconds(recorder: list[str]) -> float:
        start = time.perf_counter()
        output_of(*recorder, real_program("which", "clang++"), "-O2", "-std=c++17", "-c", str(WORKLOADS / "compile.cc"))
        return time.perf_counter() - start

    rounds = [{name: seconds(words) for name, words in RECORDERS.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(each[name] for each in rounds) for name in RECORDERS}
    times["heaptrack"] = seconds(HEAPTRACK)
    ours, theirs = (next(SCRATCH.glob(name)).stat().st_size / 1e6 for name in ("ours.data", "heaptrack.*"))
    print(f"clang++ -O2, with the recorder's start and end: {ours:.2f} MB, and {theirs:.2f} MB from heaptrack")
    for name in times:
        print(f"  {name:24} {times[name]:6.2f} s")
    added = {name: times[name] - times["alone"] for name in times}
    return [
        verdict("a tenth of heaptrack's cost", added["perflame record --heap"] <= added["heaptrack"] / 10),
        verdict("a tenth of its size", ours <= theirs / 10),
    ]


def run() -> list[bool]:
    return [accuracy(), *map(turns, ("direct", "new", "wrapped", "alike")), busy_allocator(), *compiler()]

"""What `perflame record` costs the program, whether it keeps up, and how large its files are."""

import json
import math
import os
import resource
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

from support import PERFLAME, SCRATCH, WORKLOADS, released_perflame, verdict

ROUNDS = 31
SECONDS = 0.1
RECORD = [PERFLAME, "record", "-q", "-o", "ours.data", "--"]
# These options spare perf some work at its start and end.
PERF = ["perf", "record", "-q", "--no-buildid", "--no-bpf-event", "-F", "999", "-g", "-o", "theirs.data", "--"]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True, check=True).stdout


def record_with(*options: str) -> list[str]:
    return [*RECORD[:-1], *options, "--"]


@dataclass
class Run:
    printed: list[float]
    milliseconds: float
    cpu_milliseconds: float  # of the program and its recorder


def run_once(*command: str) -> Run:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = output_of(*command)
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Run([float(word) for word in output.split()], 1000 * elapsed, 1000 * used)


Round = dict[str, Run]


def in_turn(recorders: dict[str, list[str]], *program: str, count: int = ROUNDS) -> list[Round]:
    """Figures are compared within a round, so that a slow spell of the machine hits all."""
    return [{name: run_once(*words, *program) for name, words in recorders.items()} for _ in range(count)]


def table(rounds: list[Round], names: list[str], *columns: Callable[[Round, str], float]) -> list[float]:
    """Prints each column's median and quartiles for each name. Returns the first name's medians."""
    rows = [[statistics.quantiles(column(runs, name) for runs in rounds) for column in columns] for name in names]
    for name, row in zip(names, rows, strict=True):
        print(f"  {name:30}", *(f"{median:8.2f} ({low:.2f} to {high:.2f})".ljust(28) for low, median, high in row))
    return [median for _, median, _ in rows[0]]


def start_and_end() -> bool:
    uncached = ["env", f"XDG_CACHE_HOME={SCRATCH / 'cache'}", *RECORD]
    recorders = {"perflame record": RECORD, "the first after a boot": uncached, "perf record -g": PERF}
    rounds = []
    output_of(*RECORD, "true")
    for _ in range(ROUNDS):
        shutil.rmtree(SCRATCH / "cache", ignore_errors=True)
        (SCRATCH / "cache").mkdir()
        rounds += in_turn(recorders, "true", count=1)
    print("recording `true`: ms, times perf's, and ms of CPU time")
    milliseconds, *_ = table(
        rounds,
        list(recorders),
        lambda runs, name: runs[name].milliseconds,
        lambda runs, name: runs[name].milliseconds / runs["perf record -g"].milliseconds,
        lambda runs, name: runs[name].cpu_milliseconds,
    )
    return verdict("30 ms", milliseconds <= 30)


def ping_pong() -> bool:
    """The last three rows show what the cost consists of. On one CPU a switch is cheapest, and the ratio the worst."""
    recorders = {
        "perflame record --off-cpu": record_with("--off-cpu"),
        "  --no-runtimes, so no BPF": record_with("--off-cpu", "--no-runtimes"),
        "  --call-graph none": record_with("--off-cpu", "--call-graph", "none"),
        "perf, kernel stacks only": [*PERF[:-1], "--kernel-callchains", "--switch-events", "-m", "2048"]
        + ["-e", "cpu-clock", "-e", "context-switches/period=1/", "--"],
    }
    program = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "./ping_pong", "10000"]
    rounds = in_turn({"alone": [], **recorders}, *program, count=15)
    print("a ping-pong of two threads: times as slow as alone, µs for a round, and the recorder's ms of CPU time")
    ratio, *_ = table(
        rounds,
        list(recorders),
        lambda runs, name: runs[name].printed[0] / runs["alone"].printed[0],
        lambda runs, name: runs[name].printed[0],
        lambda runs, name: runs[name].cpu_milliseconds - runs[name].printed[1],
    )
    return verdict("at most 2x", ratio <= 2)


def time_taken(kilobytes: int) -> list[bool]:
    def taken(runs: Round, name: str) -> float:
        return 100 * (runs[name].printed[0] - runs["alone"].printed[0])

    recorders = {"perflame record": RECORD, "  -g, so no stack is read": record_with("-g"), "perf record -g": PERF}
    recorders["the last release"] = [released_perflame(), *RECORD[1:]]
    rounds = in_turn({"alone": [], **recorders}, "./gaps", str(kilobytes), str(SECONDS))
    print(f"a stack of {kilobytes} KB: % taken from the thread, times perf's, and the recorder's ms of CPU time")
    _, ratio, _ = table(
        rounds,
        list(recorders),
        taken,
        lambda runs, name: taken(runs, name) / taken(runs, "perf record -g"),
        lambda runs, name: runs[name].cpu_milliseconds - runs["alone"].cpu_milliseconds,
    )
    dearer = sum(taken(runs, "perflame record") > taken(runs, "the last release") for runs in rounds)
    print(f"  it took more than the last release in {dearer} of {ROUNDS} rounds")
    # This is a sign test. Two equal recorders fail it once in twenty times.
    chance = sum(math.comb(ROUNDS, count) for count in range(dearer, ROUNDS + 1)) / 2**ROUNDS
    return [verdict("at most 1.25x perf's", ratio <= 1.25), verdict("no more than the last release", chance > 0.05)]


def cost_of_short_threads() -> None:
    """This has no target. The last release is cheaper here because it takes next to no samples of such threads."""
    recorders = {"alone": [], "perflame record": RECORD, "the last release": [released_perflame(), *RECORD[1:]]}
    rounds = [
        {name: float(output_of(*words, "./short_threads")) for name, words in recorders.items()} for _ in range(9)
    ]
    print("3,000 short threads: their CPU time")
    for name in recorders:
        print(f"  {name:20} {statistics.median(times[name] for times in rounds):5.0f} ms")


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
    for name in ("steady", "gaps", "ping_pong", "short_threads"):
        output_of("cc", "-O2", "-g", "-pthread", str(WORKLOADS / f"{name}.c"), "-o", name)
    cost_of_short_threads()
    return [start_and_end(), ping_pong(), *time_taken(1), *time_taken(60), *losses_and_size()]

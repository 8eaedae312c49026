"""`record --trace`: exact counts over a million calls, durations of 200 µs, and the cost of a call beside bpftrace."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from support import PEER_SECONDS, PERFLAME, SCRATCH, WORKLOADS, cap_memory, verdict

PROGRAMS = WORKLOADS.parents[1] / "tests" / "programs"
MILLION = 1_000_000
LANGUAGES = {
    "probed.c": (["gcc", "-O2", "-g", "-pthread"], "step"),
    "probed_throws.cc": (["g++", "-O2", "-g"], "shop::step"),
    "probed_panics.rs": (["rustc", "-O", "-g"], "probed_panics::step"),
    "probed_goroutines.go": (["go", "build"], "main.(*worker).step"),
}


def output_of(*command: str, **options: object) -> str:
    return subprocess.run(command, cwd=SCRATCH, capture_output=True, text=True, check=True, **options).stdout


def build(compiler: list[str], source: Path) -> str:
    output_of(*compiler, "-o", source.stem, str(source))
    return str(SCRATCH / source.stem)


def recorder(function: str) -> list[str]:
    return [PERFLAME, "record", "-q", "--trace", function]


def traced_row() -> dict:
    (row,) = json.loads(output_of(PERFLAME, "calls", "--json"))["rows"]
    return row


def run_attached(function: str, command: list[str]) -> str:
    (SCRATCH / "perf.data").unlink()
    with subprocess.Popen([*command, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        program.stdout.readline()
        with subprocess.Popen([*recorder(function), "-p", str(program.pid)], cwd=SCRATCH) as recording:
            while not (SCRATCH / "perf.data").exists() and recording.poll() is None:
                time.sleep(0.01)
            return program.communicate("\n")[0]


def run_started(function: str, command: list[str]) -> str:
    return output_of(*recorder(function), "--", *command)


def check_counts() -> bool:
    exact = True
    for source, (compiler, function) in LANGUAGES.items():
        command = [build(compiler, PROGRAMS / source), "steps", str(MILLION)]
        alone = output_of(*command)
        for way, run_traced in (("started", run_started), ("attached", run_attached)):
            is_same, row = run_traced(function, command) == alone, traced_row()
            exact &= is_same and row["calls"] == row["finished_calls"] == MILLION
            print(
                f"  {source:22} {way:9} {row['calls']:,} calls, {row['finished_calls']:,} timed, "
                f"{row['unwound_calls']:,} unwound; result {'unchanged' if is_same else 'CHANGED'}"
            )
    return verdict("exact counts", exact)


def check_durations(program: str) -> list[bool]:
    inside, around = map(int, run_started("works", [program, "works", "2000"]).split())
    ours = traced_row()["median_ns"]
    print(f"  median: {ours / 1000:.1f} µs; the program has {inside / 1000:.1f} within, {around / 1000:.1f} around")
    return [
        verdict(f"5% {place}", abs(ours / own - 1) <= 0.05) for place, own in (("within", inside), ("around", around))
    ]


def bpftrace_cost(command: list[str], exit_probe: str) -> float:
    script = (
        f"uprobe:{command[0]}:{command[1]} {{ @start[tid] = nsecs; }} "
        f"{exit_probe} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}"
    )
    peer = ["timeout", str(PEER_SECONDS), "bpftrace", "-q", "-e", script, "-c", " ".join(command)]
    return float(output_of(*peer, preexec_fn=cap_memory).split()[0])


def check_cost(program: str, function: str, *way: str) -> list[bool]:
    """A first run finds how many calls, up to a million, take each contestant about two seconds."""
    contestants = {
        "perflame": lambda command: float(run_started(function, command)),
        "bpftrace at the ret": lambda command: bpftrace_cost(command, f"uprobe:{program}:{function}_exit"),
        "bpftrace's uretprobe": lambda command: bpftrace_cost(command, f"uretprobe:{program}:{function}"),
    }
    runs = [
        (measure, [program, function, str(min(int(2e9 / measure([program, function, "100000", *way])), MILLION)), *way])
        for measure in contestants.values()
    ]
    rounds = [[measure(command) for measure, command in runs] for _ in range(3)]
    ours, *peers = costs = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, cost in zip(contestants, costs, strict=True):
        print(f"  {' '.join([function, *way]):20} {name:22} {cost / 1000:6.2f} µs a call")
    names = list(contestants)[1:]
    return [verdict(f"no more than {name}", ours <= cost) for name, cost in zip(names, peers, strict=True)]


def run() -> list[bool]:
    if os.geteuid() != 0 or not shutil.which("bpftrace"):
        print("  skipped: this needs root and bpftrace")
        return []
    program = build(["gcc", "-O2"], WORKLOADS / "probe_cost.c")
    costs = (
        check_cost(program, "with_push") + check_cost(program, "with_sub") + check_cost(program, "with_push", "pointer")
    )
    return [*costs, *check_durations(program), check_counts()]

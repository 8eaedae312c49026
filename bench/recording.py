"""What `perflame record` costs the program, whether it keeps up, and how large its files are."""

import json
import os
import resource
import statistics
import subprocess

from support import PERFLAME, SCRATCH, WORKLOADS, released_perflame, verdict

ROUNDS = 9
SECONDS = 2
RECORD = [PERFLAME, "record", "-q", "-o", "ours.data", "--"]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True, check=True).stdout


def cost_of(recorder: list[str], kilobytes: int) -> tuple[float, float]:
    """In percent of the run: the time taken from the sampled thread, and the CPU time of everything else."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    taken = float(output_of(*recorder, "./gaps", str(kilobytes), str(SECONDS)))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 100 * taken, 100 * (used / SECONDS - 1)


def cost(kilobytes: int) -> bool:
    recorders = {
        "alone": [],
        "perflame record": RECORD,
        "the last release": [released_perflame(), *RECORD[1:]],
        "perf record -g": ["perf", "record", "-q", "-F", "999", "-g", "-o", "theirs.data", "--"],
    }
    rounds = [{name: cost_of(words, kilobytes) for name, words in recorders.items()} for _ in range(ROUNDS)]
    print(f"a stack of {kilobytes} KB: time taken from the thread (quartiles), and the recorder's own CPU time")
    quartiles = {}
    for name in list(recorders)[1:]:
        low, median, high = quartiles[name] = statistics.quantiles(r[name][0] - r["alone"][0] for r in rounds)
        own = statistics.median(r[name][1] - r["alone"][1] for r in rounds)
        print(f"  {name:20} {median:5.2f}% ({low:.2f}% to {high:.2f}%) {own:6.2f}%")
    # Two equal recorders must pass, so the comparison allows for the spread of the rounds.
    return verdict("no more than the last release", quartiles["perflame record"][0] <= quartiles["the last release"][2])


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
    for name in ("steady", "gaps"):
        output_of("cc", "-O2", "-g", "-pthread", str(WORKLOADS / f"{name}.c"), "-o", name)
    return [cost(1), cost(60), *losses_and_size()]

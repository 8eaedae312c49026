"""What `perflame record` costs the program, whether it keeps up, and how large its files are."""

import json
import math
import os
import resource
import statistics
import subprocess

from support import PERFLAME, SCRATCH, WORKLOADS, released_perflame, verdict

ROUNDS = 31
SECONDS = 0.5
RECORD = [PERFLAME, "record", "-q", "-o", "ours.data", "--"]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=SCRATCH, stdout=subprocess.PIPE, text=True, check=True).stdout


def cost_of(recorder: list[str], kilobytes: int) -> tuple[float, float]:
    """The percentage of its time that was taken from the sampled thread, and everyone's milliseconds of CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    taken = float(output_of(*recorder, "./gaps", str(kilobytes), str(SECONDS)))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 100 * taken, 1000 * used


def cost(kilobytes: int) -> bool:
    recorders = {
        "alone": [],
        "perflame record": RECORD,
        "the last release": [released_perflame(), *RECORD[1:]],
        "perf record -g": ["perf", "record", "-q", "-F", "999", "-g", "-o", "theirs.data", "--"],
    }
    rounds = [{name: cost_of(words, kilobytes) for name, words in recorders.items()} for _ in range(ROUNDS)]
    print(f"a stack of {kilobytes} KB: time taken from the thread (quartiles), and the recorder's own CPU time")
    for name in list(recorders)[1:]:
        low, median, high = statistics.quantiles(costs[name][0] - costs["alone"][0] for costs in rounds)
        own = statistics.median(costs[name][1] - costs["alone"][1] for costs in rounds)
        print(f"  {name:20} {median:5.2f}% ({low:.2f}% to {high:.2f}%) {own:5.0f} ms")
    dearer = sum(costs["perflame record"][0] > costs["the last release"][0] for costs in rounds)
    print(f"  it took more than the last release in {dearer} of {ROUNDS} rounds")
    # This is a sign test. Two equal recorders fail it once in twenty times.
    chance = sum(math.comb(ROUNDS, count) for count in range(dearer, ROUNDS + 1)) / 2**ROUNDS
    return verdict("no more than the last release", chance > 0.05)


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
    for name in ("steady", "gaps", "short_threads"):
        output_of("cc", "-O2", "-g", "-pthread", str(WORKLOADS / f"{name}.c"), "-o", name)
    cost_of_short_threads()
    return [cost(1), cost(60), *losses_and_size()]

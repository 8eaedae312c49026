"""From perf.data to a flame graph, beside the peers."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from support import PERFLAME, Contestant, compare, leads_over, recorded, verdict

WANTED_RATIOS = {"node": 30, "python": 30, "rustc": 20, "gcc": 10}
MOST_TIMES_CAT = 15
MOST_MEGABYTES = 300


def peers() -> Iterator[Contestant]:
    folded = ["--no-inline", "--stdio", "--no-children", "-s", "comm", "-g", "folded,0,caller,count"]
    yield Contestant("perf report --no-inline", ["perf", "report", *folded])
    scripts = os.environ.get("FLAMEGRAPH_DIR")
    if scripts:
        pipeline = 'set -o pipefail; perf script | "$0/stackcollapse-perf.pl" | "$0/flamegraph.pl"'
        yield Contestant("perf script + FlameGraph", ["bash", "-c", pipeline, os.path.abspath(scripts)])
    else:
        print("  skipping the FlameGraph scripts: FLAMEGRAPH_DIR is not set")
    parser = next(Path("/usr").glob("lib/*/libexec/hotspot-perfparser"), None)
    if parser:
        yield Contestant("hotspot-perfparser", [str(parser), "--input", "perf.data", "--output", os.devnull])
    else:
        print("  skipping hotspot: it is not installed")
    if shutil.which("samply"):
        yield Contestant("samply import", ["samply", "import", "-s", "-o", "out.json", "perf.data"], finds_names=False)
    else:
        print("  skipping samply: it is not installed")


def measure(name: str, wanted: int) -> list[bool]:
    folder = recorded(name)
    ours, rivals = Contestant("perflame flame", [PERFLAME, "flame"]), list(peers())
    *_, cat = compare([ours, *rivals, Contestant("cat", ["cat", "perf.data"], finds_names=False)], folder)
    least = min((lead for rival in rivals if rival.finds_names for lead in leads_over(rival, ours)), default=0)
    results = [
        verdict(f"{wanted}x in every round", least >= wanted),
        verdict(f"at most {MOST_MEGABYTES} MB", ours.megabytes <= MOST_MEGABYTES),
    ]
    if name == "node":
        results.append(verdict(f"at most {MOST_TIMES_CAT}x the time of cat", cat * MOST_TIMES_CAT >= 1))
    return results


def run() -> list[bool]:
    return [met for name, wanted in WANTED_RATIOS.items() for met in measure(name, wanted)]

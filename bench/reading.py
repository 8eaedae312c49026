"""From perf.data to a flame graph, beside the peers."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from support import PERFLAME, Contestant, compare, recorded, verdict

WANTED_RATIOS = {"node": 20, "python": 20, "rustc": 5, "gcc": 5}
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


def measure(name: str, wanted: int) -> bool:
    folder = recorded(name)
    ours, rivals = Contestant("perflame flame", [PERFLAME, "flame"]), list(peers())
    ratios = zip(rivals, compare([ours, *rivals], folder), strict=True)
    least = min((ratio for rival, ratio in ratios if ratio and rival.finds_names), default=0)
    return verdict(f"{wanted}x within {MOST_MEGABYTES} MB", least >= wanted and ours.megabytes <= MOST_MEGABYTES)


def run() -> list[bool]:
    return [measure(name, wanted) for name, wanted in WANTED_RATIOS.items()]

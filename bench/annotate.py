"""Annotating rustc's hottest function, beside `perf annotate`."""

import subprocess

from support import PERFLAME, Contestant, compare, recorded, verdict

WANTED_RATIO = 10


def run() -> list[bool]:
    folder = recorded("rustc")
    rows = subprocess.run([PERFLAME, "annotate", "--tsv"], cwd=folder, capture_output=True, text=True, check=True)
    header, first = (line.split("\t") for line in rows.stdout.splitlines()[:2])
    row = dict(zip(header, first, strict=True))
    # perf prints a C++ function without its parameters.
    peer = ["perf", "annotate", "--stdio", "--dsos", row["module"], "--symbol", row["symbol"].partition("(")[0]]
    contestants = [Contestant("perflame annotate", [PERFLAME, "annotate"]), Contestant("perf annotate", peer)]
    return [verdict(f"{WANTED_RATIO}x", compare(contestants, folder)[0] >= WANTED_RATIO)]

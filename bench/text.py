"""Collapsing the text of `perf script` and drawing folded stacks, beside the FlameGraph scripts and inferno."""

import os
import shutil
import subprocess
from pathlib import Path

from support import PERFLAME, Contestant, compare, recorded, time_once, verdict

TEXT_BYTES = 300 << 20
COLLAPSE_RATIO = 50
DRAW_RATIO = 30
INFERNO = {"stackcollapse-perf": "inferno-collapse-perf", "flamegraph": "inferno-flamegraph"}
# For the same stacks eight times as often.
REPEATS = (10, 80)
MOST_MEMORY_GROWTH = 1.5


def write_texts(folder: Path) -> None:
    """The start of the recording's text, up to the end of a sample, and that folded."""
    with subprocess.Popen(["perf", "script"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as perf:
        with open(folder / "script.txt", "wb") as text:
            for line in perf.stdout:
                text.write(line)
                if line == b"\n" and text.tell() >= TEXT_BYTES:
                    break
        perf.kill()
    with open(folder / "stacks.folded", "wb") as folded:
        subprocess.run([PERFLAME, "compat", "stackcollapse-perf", "script.txt"], cwd=folder, stdout=folded, check=True)


def race_script(folder: Path, script: str, command: list[str], file: str, wanted: int) -> list[bool]:
    print(f"{script} on {(folder / file).stat().st_size / 1e6:.0f} MB")
    ours = [
        Contestant(f"perflame compat {script}", [PERFLAME, "compat", script, file]),
        Contestant(f"perflame {command[0]}", [PERFLAME, *command, file]),
    ]
    peers = {}
    if shutil.which(INFERNO[script]):
        peers["inferno"] = Contestant(INFERNO[script], [INFERNO[script], file])
    else:
        print(f"  skipping {INFERNO[script]}: it is not installed")
    if scripts := os.environ.get("FLAMEGRAPH_DIR"):
        peers["perl"] = Contestant(f"{script}.pl", ["perl", f"{os.path.abspath(scripts)}/{script}.pl", file])
    else:
        print(f"  skipping {script}.pl: FLAMEGRAPH_DIR is not set")
    own_ratio, *ratios = compare([*ours, *peers.values()], folder)
    targets = {"inferno": ("a lead of both over inferno", max(own_ratio, 1)), "perl": (f"{wanted}x Perl", wanted)}
    return [verdict(targets[peer][0], ratio >= targets[peer][1]) for peer, ratio in zip(peers, ratios, strict=True)]


def memory_follows_stacks(folder: Path) -> bool:
    with open(folder / "script.txt", "rb") as text:
        (folder / "part.txt").write_bytes(text.read(10**7).rpartition(b"\n\n")[0] + b"\n\n")
    met = True
    for command in ("compat stackcollapse-perf", "fold"):
        sizes = []
        for repeats in REPEATS:
            contestant = Contestant(command, ["sh", "-c", f'cat {"part.txt " * repeats} | "$0" {command} -', PERFLAME])
            time_once(contestant, folder)
            sizes.append(contestant.megabytes)
        print(f"  {command}: {sizes[0]:.0f} MB for {REPEATS[0]} copies of a text, {sizes[1]:.0f} MB for {REPEATS[1]}")
        met = met and 0 < sizes[1] <= MOST_MEMORY_GROWTH * sizes[0]
    return verdict("memory that follows the distinct stacks", met)


def run() -> list[bool]:
    folder = recorded("node")
    write_texts(folder)
    results = race_script(folder, "stackcollapse-perf", ["fold"], "script.txt", COLLAPSE_RATIO)
    results += race_script(folder, "flamegraph", ["flame", "-o", "-"], "stacks.folded", DRAW_RATIO)
    results.append(memory_follows_stacks(folder))
    for name in ("script.txt", "stacks.folded", "part.txt"):
        (folder / name).unlink()
    return results

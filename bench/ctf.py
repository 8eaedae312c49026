"""From perf.data to a CTF trace, beside perf's own conversion."""

import shutil
import subprocess

from support import PERFLAME, Contestant, compare, recorded, verdict

WANTED_RATIO = 3


def perf_writes_ctf() -> bool:
    return "--to-ctf" in subprocess.run(["perf", "data", "convert", "-h"], capture_output=True, text=True).stderr


def measure(name: str) -> float:
    folder = recorded(name)
    ours = Contestant("perflame convert --to ctf", [PERFLAME, "convert", "--to", "ctf", "-o", "ours.ctf"])
    theirs = Contestant("perf data convert --all", ["perf", "data", "convert", "--all", "-f", "--to-ctf", "perf.ctf"])
    (ratio,) = compare([ours, theirs], folder)
    for trace in ("ours.ctf", "perf.ctf"):
        shutil.rmtree(folder / trace, ignore_errors=True)
    return ratio


def run() -> list[bool]:
    if not perf_writes_ctf():
        print("skipping CTF: this perf was built without it")
        return []
    met = verdict(f"{WANTED_RATIO}x", measure("node") >= WANTED_RATIO)
    measure("gcc")
    print("  no target: on a small recording, loading symbols is much of our time")
    measure("python")
    print("  no target: perf leaves these stacks out, and we unwind them")
    return [met]

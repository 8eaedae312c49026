"""Whether `diff` tells a real regression from the noise of real recordings."""

import json
import subprocess
from pathlib import Path

from support import PERFLAME, SCRATCH, WORKLOADS, verdict

PAIRS = 20
QUIET_PAIRS_WANTED = 19
SLOWED_PAIRS = 5


def record(folder: Path, name: str, percent: int) -> Path:
    """Without address randomisation, which alone can make a function several times slower in one run."""
    program = ["setarch", "-R", "./stages", str(percent)]
    command = [PERFLAME, "record", "-q", "-F", "20000", "-g", "-o", name, "--", *program]
    subprocess.run(command, cwd=folder, check=True)
    return folder / name


def compare(before: Path, after: Path) -> tuple[bool, dict]:
    """Whether anything at all grew beyond the noise, and the first row."""
    command = [PERFLAME, "diff", before, after, "--json", "--fail-above", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode != 0, json.loads(done.stdout)["rows"][0]


def run() -> list[bool]:
    folder = SCRATCH / "stages"
    folder.mkdir(exist_ok=True)
    subprocess.run(
        ["gcc", "-O2", "-fno-omit-frame-pointer", WORKLOADS / "stages.c", "-o", folder / "stages"], check=True
    )
    quiet = sum(not compare(record(folder, "a", 100), record(folder, "b", 100))[0] for _ in range(PAIRS))
    print(f"  {quiet} of {PAIRS} pairs of recordings of one program show no regression")
    same = verdict(f"{QUIET_PAIRS_WANTED} of {PAIRS}", quiet >= QUIET_PAIRS_WANTED)
    slowed = [compare(record(folder, "a", 100), record(folder, "b", 120)) for _ in range(SLOWED_PAIRS)]
    named = sum(row["name"] == "checksum" for _, row in slowed)
    failed = sum(fails for fails, _ in slowed)
    print(f"  with checksum() 20% slower, {named} of {SLOWED_PAIRS} pairs name it first, and {failed} fail the job")
    return [same, verdict("named first in all", named == SLOWED_PAIRS)]

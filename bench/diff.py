"""Whether `diff` tells a real regression from the noise of real recordings."""

import json
import subprocess
from pathlib import Path

from support import PERFLAME, SCRATCH, WORKLOADS, verdict

PAIRS = 20
QUIET_PAIRS_WANTED = 19
SLOWED_PAIRS = 5
# What a CI job calls a regression. Small functions really do differ by up to this between runs, and get marks for it.
FAIL_ABOVE = 2


def record(folder: Path, name: str, percent: int) -> Path:
    """Without address randomisation, as docs/diff.md advises."""
    program = ["setarch", "-R", "./stages", str(percent)]
    command = [PERFLAME, "record", "-q", "-F", "20000", "-g", "-o", name, "--", *program]
    subprocess.run(command, cwd=folder, check=True)
    return folder / name


def compare(before: Path, after: Path) -> tuple[bool, list[dict]]:
    """Whether the job fails, and the rows."""
    command = [PERFLAME, "diff", before, after, "--json", "--fail-above", str(FAIL_ABOVE)]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode != 0, json.loads(done.stdout)["rows"]


def marks_growth(rows: list[dict]) -> bool:
    return any(row[kind]["significant"] and row[kind]["change"] > 0 for row in rows for kind in ("self", "total"))


def run() -> list[bool]:
    folder = SCRATCH / "stages"
    folder.mkdir(exist_ok=True)
    subprocess.run(
        ["gcc", "-O2", "-fno-omit-frame-pointer", WORKLOADS / "stages.c", "-o", folder / "stages"], check=True
    )
    alike = [compare(record(folder, "a", 100), record(folder, "b", 100)) for _ in range(PAIRS)]
    for row in (rows[0] for fails, rows in alike if fails):
        print(f"  false alarm: {row['name']}, self {row['self']['change']:+.1f}, total {row['total']['change']:+.1f}")
    quiet, unmarked = sum(not fails for fails, _ in alike), sum(not marks_growth(rows) for _, rows in alike)
    print(f"  of {PAIRS} pairs of one program, {quiet} pass --fail-above {FAIL_ABOVE}; {unmarked} mark no growth")
    same = verdict(f"{QUIET_PAIRS_WANTED} of {PAIRS} that pass", quiet >= QUIET_PAIRS_WANTED)
    slowed = [compare(record(folder, "a", 100), record(folder, "b", 120)) for _ in range(SLOWED_PAIRS)]
    named, failed = sum(rows[0]["name"] == "checksum" for _, rows in slowed), sum(fails for fails, _ in slowed)
    print(f"  with checksum() 20% slower, {named} of {SLOWED_PAIRS} pairs name it first, and {failed} fail the job")
    return [same, verdict("named first in all", named == SLOWED_PAIRS)]

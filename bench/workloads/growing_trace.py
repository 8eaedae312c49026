"""Writes trace.data, an Intel PT trace that is large in one dimension.

Usage: growing_trace.py STEPPER DIMENSION COUNT
"""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from support.processor import Features
from support.stepping import History, Mapping, single_step
from support.synthetic import BASE
from support.traces import Machine

FIRST_CHILD = 5_000_000


def make(stepper: str, dimension: str, count: int) -> History:
    """One turn of the program's loop is repeated, by its own thread or by a new one each time."""
    program = Path("branching").resolve()
    subprocess.run(["cc", "-O2", "-static", Path(__file__).with_name("branching.c"), "-o", program], check=True)
    history = single_step(stepper, Path(), program, str(count // 2 if dimension == "stacks" else 2), marked=True)
    turn, pid = list(history.steps), history.steps[0].pid
    for child in range(FIRST_CHILD, FIRST_CHILD + (0 if dimension == "stacks" else count)):
        if dimension in ("threads", "processes"):
            task = {"pid": child if dimension == "processes" else pid, "tid": child, "parent": pid}
            history.steps += [step._replace(**task) for step in turn]
        else:
            history.steps += turn
    # Each library comes in a turn of its own, so that the address space keeps changing.
    for number in range(count if dimension == "mappings" else 0):
        history.mappings[Mapping(pid, BASE + (number << 12), 4096, 0, f"/absent/lib{number}.so")] = number * len(turn)
    return history


Machine(make(sys.argv[1], sys.argv[2], int(sys.argv[3])), Features(timing="mtc"), cpus=1).save(
    Path(), name="trace.data"
)

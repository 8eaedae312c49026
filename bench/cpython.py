"""Python profiles beside py-spy's: the shares that each finds, and what each costs the program."""

import os
import re
import shutil
import statistics
import subprocess

from support import PEER_SECONDS, PERFLAME, SCRATCH, WORKLOADS, cap_memory, verdict

PYTHON = "/usr/bin/python3"
FUNCTIONS = ("computes", "sorts", "compresses")
ROUNDS = 21
RECORD = [PERFLAME, "record", "-q", "-o", "ours.data"]
# Without these capabilities even root has no BPF, and perflame stops threads as it does for any user.
WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin,-perfmon"] if os.geteuid() == 0 else []
PY_SPY = ["py-spy", "record", "--native", "--rate", "999", "--format", "raw", "-o", "theirs.folded", "--"]
# At 999 Hz it holds the program nearly all the time, which distorts its shares.
SLOW_PY_SPY = ["200" if word == "999" else word for word in PY_SPY]
RECORDERS = {
    "alone": [],
    "native frames only": [*RECORD, "--no-runtimes", "--"],
    **({"with BPF": [*RECORD, "--"]} if WITHOUT_BPF else {}),
    "without BPF": [*WITHOUT_BPF, *RECORD, "--"],
    "py-spy --native": PY_SPY,
}


def numbers_from(recorder: list[str], workload: str, seconds: float) -> list[float]:
    """py-spy's exit status depends on a race with its child, so only the workload's line shows success."""
    command = ["timeout", str(PEER_SECONDS), *recorder, PYTHON, str(WORKLOADS / workload), str(seconds)]
    cap = cap_memory if "py-spy" in recorder else None
    text = subprocess.run(command, cwd=SCRATCH, capture_output=True, text=True, preexec_fn=cap).stdout
    return [*map(float, re.search(r"^(?:taken|times) (.*)", text, re.MULTILINE)[1].split())]


def percentages(amounts: list[float]) -> list[float]:
    return [100 * amount / sum(amounts) for amount in amounts]


def errors_of(name: str) -> list[float]:
    """The shares differ from run to run, so each recorder is set against the program's own clock."""
    is_peer = RECORDERS[name] is PY_SPY
    truth = percentages(
        numbers_from(SLOW_PY_SPY if is_peer else RECORDERS[name], "python_shares.py", 50 if is_peer else 15)
    )
    if is_peer:
        text = (SCRATCH / "theirs.folded").read_text()
    else:
        fold = [PERFLAME, "fold", "-q", "ours.data"]
        text = subprocess.run(fold, cwd=SCRATCH, capture_output=True, text=True, check=True).stdout
    lines = [line.rpartition(" ") for line in text.splitlines()]
    shares = percentages([sum(int(weight) for stack, _, weight in lines if f";{f} (" in stack) for f in FUNCTIONS])
    print(f"  {name:20}", *(f"{share:5.1f}% ({real:4.1f}%)" for share, real in zip(shares, truth, strict=True)))
    return [share - real for share, real in zip(shares, truth, strict=True)]


def shares() -> list[bool]:
    print(f"shares of {', '.join(FUNCTIONS)}, and in brackets what the program measured in that run")
    errors = {name: errors_of(name) for name in list(RECORDERS)[2:]}
    theirs = errors.pop("py-spy --native")
    return [
        verdict(f"within 2 points {name}", all(abs(a - b) <= 2 for a, b in zip(ours, theirs, strict=True)))
        for name, ours in errors.items()
    ]


def costs() -> list[bool]:
    rounds = [
        {name: 100 * numbers_from(words, "python_gaps.py", 0.5)[0] for name, words in RECORDERS.items()}
        for _ in range(ROUNDS)
    ]
    print("time taken from a thread that has 30 Python frames, at 999 Hz (quartiles)")
    medians = {}
    for name in list(RECORDERS)[1:]:
        low, medians[name], high = statistics.quantiles(taken[name] - taken["alone"] for taken in rounds)
        print(f"  {name:20} {medians[name]:5.1f}% ({low:.1f}% to {high:.1f}%)")
    results = [verdict("less than py-spy without BPF", medians["without BPF"] < medians["py-spy --native"])]
    if "with BPF" in medians:
        results.append(verdict("2 points above native", medians["with BPF"] <= medians["native frames only"] + 2))
    return results


def run() -> list[bool]:
    if not shutil.which("py-spy"):
        print("skipped: py-spy is not installed")
        return []
    return [*shares(), *costs()]

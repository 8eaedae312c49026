"""Java beside async-profiler: the shares of a known program, and how much each profiler slows it."""

import shutil
import statistics
import subprocess
import zipfile
from pathlib import Path

from support import BUILD, PERFLAME, ROUNDS, SCRATCH, WORKLOADS, verdict

PEER_VERSION = "4.1"
METHODS = ["Mix.hashing", "Mix.sorting", "Mix.formatting"]
# async-profiler switches this on, so everyone runs with it.
JAVA = ["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-cp", "."]
COST_ROUNDS = 15


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=SCRATCH, capture_output=True, text=True, check=True).stdout


def fetch_peer() -> Path | None:
    """Gives async-profiler's library, or says why there is none."""
    folder = BUILD / f"async-profiler-{PEER_VERSION}"
    library = folder / "linux-x64/libasyncProfiler.so"
    if library.exists():
        return library
    artifact = f"tools.profiler:async-profiler:{PEER_VERSION}"
    try:
        output_of("mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")
    except (FileNotFoundError, subprocess.CalledProcessError) as failure:
        reason = "mvn is not installed" if isinstance(failure, FileNotFoundError) else f"mvn cannot fetch {artifact}"
        print(f"async-profiler is skipped: {reason}")
        return None
    with zipfile.ZipFile(folder / f"async-profiler-{PEER_VERSION}.jar") as archive:
        archive.extract(str(library.relative_to(folder)), folder)
    return library


def shares_of(weights: list[float]) -> list[float]:
    return [100 * weight / sum(weights) for weight in weights]


def samples_in(folded: str) -> list[int]:
    lines = [line.rpartition(" ") for line in folded.splitlines()]
    return [sum(int(count) for stack, _, count in lines if method in stack.split(";")) for method in METHODS]


def errors_of(name: str, command: list[str]) -> list[float]:
    """The JIT compilers make each run differ, so shares are set against the program's own clock in the same runs."""
    times, samples = [], []
    for _ in range(ROUNDS):
        times.append([*map(int, output_of(*command, "Mix", "4000").split()[-len(METHODS) :])])
        folded = output_of(PERFLAME, "fold", "java.data") if PERFLAME in command else (SCRATCH / "peer").read_text()
        samples.append(samples_in(folded))
    found, real = (shares_of([sum(column) for column in zip(*rows, strict=True)]) for rows in (samples, times))
    print(f"  {name:20}", *(f"{a:5.1f}% ({b:4.1f}%)" for a, b in zip(found, real, strict=True)))
    return [a - b for a, b in zip(found, real, strict=True)]


def shares(commands: dict[str, list[str]]) -> list[bool]:
    print(f"shares of {', '.join(METHODS)}, and in brackets what the program measured in those runs")
    ours = errors_of("perflame", commands["perflame"])
    if "async-profiler" not in commands:
        return []
    theirs = errors_of("async-profiler", commands["async-profiler"])
    return [verdict("within 2 points", all(abs(a - b) <= 2 for a, b in zip(ours, theirs, strict=True)))]


def cost(commands: dict[str, list[str]]) -> bool:
    rounds = [
        {name: 100 * float(output_of(*command, "Gaps").split()[-1]) for name, command in commands.items()}
        for _ in range(COST_ROUNDS)
    ]
    print("time taken from a thread that has 30 Java frames, at 999 Hz (quartiles)")
    medians = {}
    for name in list(commands)[1:]:
        low, medians[name], high = statistics.quantiles(taken[name] - taken["alone"] for taken in rounds)
        print(f"  {name:20} {medians[name]:5.1f}% ({low:.1f}% to {high:.1f}%)")
    return verdict("2 points above native", medians["perflame"] <= medians["native frames only"] + 2)


def run() -> list[bool]:
    if not shutil.which("javac"):
        print("skipped: javac is not installed")
        return []
    output_of("javac", "-d", ".", str(WORKLOADS / "Mix.java"), str(WORKLOADS / "Gaps.java"))
    commands = {
        "alone": JAVA,
        "native frames only": [PERFLAME, "record", "--no-runtimes", "-o", "native.data", "--", *JAVA],
        "perflame": [PERFLAME, "record", "-o", "java.data", "--", *JAVA],
    }
    if peer := fetch_peer():
        commands["async-profiler"] = [*JAVA, f"-agentpath:{peer}=start,event=cpu,interval=1001us,collapsed,file=peer"]
    return [*shares(commands), cost(commands)]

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
PROGRAM = ["Mix", "4000"]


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


def run() -> list[bool]:
    if not shutil.which("javac"):
        print("skipped: javac is not installed")
        return []
    output_of("javac", "-d", ".", str(WORKLOADS / "Mix.java"))
    commands = {
        "alone": JAVA,
        "perflame record --no-runtimes": [PERFLAME, "record", "--no-runtimes", "-o", "native.data", "--", *JAVA],
        "perflame record": [PERFLAME, "record", "-o", "java.data", "--", *JAVA],
    }
    if peer := fetch_peer():
        commands["async-profiler"] = [*JAVA, f"-agentpath:{peer}=start,event=cpu,interval=1001us,collapsed,file=peer"]

    seconds = {name: [] for name in commands}
    weights = {name: [] for name in ("alone", "perflame record", "async-profiler") if name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            elapsed, *times = map(int, output_of(*command, *PROGRAM).split()[-1 - len(METHODS) :])
            seconds[name].append(elapsed / 1e9)
            if name == "alone":
                weights[name].append(times)
        weights["perflame record"].append(samples_in(output_of(PERFLAME, "fold", "--weight", "samples", "java.data")))
        if peer:
            weights["async-profiler"].append(samples_in((SCRATCH / "peer").read_text()))

    print(f"shares of {', '.join(METHODS)}; alone, they are of the program's own clock")
    shares = {name: shares_of([sum(column) for column in zip(*rows, strict=True)]) for name, rows in weights.items()}
    for name, row in shares.items():
        print(f"  {name:32}", *(f"{share:5.1f}%" for share in row))
    results = []
    if peer:
        gap = max(abs(a - b) for a, b in zip(shares["perflame record"], shares["async-profiler"], strict=True))
        results.append(verdict("shares within 2 points of async-profiler's", gap <= 2))

    print("the time of the work at 999 Hz, and its slowdown")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    slowdowns = {name: 100 * (median / medians["alone"] - 1) for name, median in medians.items()}
    for name in commands:
        print(f"  {name:32} {medians[name]:7.3f} s {slowdowns[name]:+5.1f}%")
    extra = slowdowns["perflame record"] - slowdowns["perflame record --no-runtimes"]
    return [*results, verdict("at most 2 points above a native recording", extra <= 2)]

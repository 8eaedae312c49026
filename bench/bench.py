"""Times perflame beside its peers. docs/performance.md has the method.

Usage: bench.py BUILD [RECORDING…]
"""

import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"
PEER_SECONDS = 60
PEER_MEMORY = 8 << 30
ROUNDS = 5
MOST_MEGABYTES = 300


@dataclass
class Recording:
    name: str
    options: list[str]
    command: list[str]
    wanted_ratio: float


@dataclass
class Contestant:
    name: str
    command: list[str]
    finds_names: bool = True
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0
    failure: str | None = None


def real_program(*query: str) -> str:
    """Version managers put scripts on the PATH, which would be recorded too."""
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()


def recordings() -> list[Recording]:
    rustc = real_program("rustc", "--print", "sysroot") + "/bin/rustc"
    gcc_loop = f"for i in $(seq 250); do gcc -O2 {shlex.quote(str(WORKLOADS / 'compile.c'))} -o out; done"
    node = ["node", "--perf-basic-prof", str(WORKLOADS / "typecheck.js"), "20"]
    python = [sys.executable, str(WORKLOADS / "interpret.py"), "10"]
    compile_rust = [rustc, "-O", "-g", str(WORKLOADS / "compile.rs"), "-o", "out"]
    return [
        Recording("node", ["-F", "20000", "-g"], node, 10),
        Recording("python", ["-F", "4000", "--call-graph", "dwarf"], python, 10),
        Recording("rustc", ["-F", "999", "--call-graph", "dwarf,32768"], compile_rust, 3),
        Recording("gcc", ["-F", "4000", "-g"], ["sh", "-c", gcc_loop], 3),
    ]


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


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))


def time_once(contestant: Contestant, folder: Path) -> None:
    """Everyone runs under `timeout`, so that everyone pays for it."""
    quiet = subprocess.DEVNULL
    command = ["timeout", "-k", "1", str(PEER_SECONDS), *contestant.command]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, preexec_fn=cap_memory)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode == 0:
        contestant.seconds.append(seconds)
        contestant.megabytes = max(contestant.megabytes, usage.ru_maxrss / 1024)
    else:
        timed_out = seconds >= PEER_SECONDS
        contestant.failure = f"over {PEER_SECONDS} s" if timed_out else f"failed with status {process.returncode}"


def race(contestants: list[Contestant], folder: Path) -> None:
    """In turn, so that a slow spell of the machine hits all. A peer that is far behind runs only once."""
    for round_number in range(ROUNDS):
        rivals = [min(peer.seconds) for peer in contestants[1:] if peer.seconds and peer.finds_names]
        for contestant in contestants:
            if not contestant.failure and (
                round_number == 0 or min(contestant.seconds) <= 2 * min(rivals, default=1e9)
            ):
                time_once(contestant, folder)


def measure(perflame: str, recording: Recording, folder: Path) -> bool:
    print(f"{recording.name}: perf record {' '.join(recording.options)}", flush=True)
    record = ["perf", "record", "-q", *recording.options, "--", *recording.command]
    subprocess.run(record, cwd=folder, check=True)
    os.sync()
    report = subprocess.run([perflame, "report", "-n", "1"], cwd=folder, capture_output=True, text=True, check=True)
    print(f"  {(folder / 'perf.data').stat().st_size / 1e6:.0f} MB, {report.stdout.splitlines()[0]}", flush=True)
    ours = Contestant("perflame flame", [perflame, "flame"])
    contestants = [ours, *peers()]
    race(contestants, folder)
    if ours.failure:
        sys.exit(f"perflame {ours.failure}")
    ratios = []
    for contestant in contestants:
        if contestant.failure:
            print(f"  {contestant.name:26} {contestant.failure}")
            continue
        seconds = statistics.median(contestant.seconds)
        ratio = seconds / statistics.median(ours.seconds)
        ratios += [ratio] if contestant is not ours and contestant.finds_names else []
        remark = "" if contestant.finds_names else "  (finds no names)"
        print(f"  {contestant.name:26} {seconds:7.3f} s {contestant.megabytes:6.0f} MB {ratio:7.1f}x{remark}")
    met = bool(ratios) and min(ratios) >= recording.wanted_ratio and ours.megabytes <= MOST_MEGABYTES
    print(
        f"  target of {recording.wanted_ratio}x within {MOST_MEGABYTES} MB: {'met' if met else 'MISSED'}\n", flush=True
    )
    return met


def main() -> int:
    perflame = str(Path(sys.argv[1], "perflame").resolve())
    os.environ.pop("DEBUGINFOD_URLS", None)
    results = []
    for recording in recordings():
        if recording.name in sys.argv[2:] or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory(prefix="perflame-bench-") as folder:
                results.append(measure(perflame, recording, Path(folder)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

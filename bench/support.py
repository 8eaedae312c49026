"""What the benchmarks share: the recordings, and timing whole processes in turn."""

import importlib.util
import os
import resource
import shlex
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parent / "workloads"
BUILD = Path(os.environ.get("PERFLAME_BUILD", WORKLOADS.parents[1] / "build")).resolve()
PERFLAME = str(BUILD / "perflame")
SCRATCH = Path(os.environ["PERFLAME_BENCH_FOLDER"])
PEER_SECONDS = 60
PEER_MEMORY = 8 << 30
ROUNDS = 5

# The tests have a `support` of their own, so this comes by its path.
spec = importlib.util.spec_from_file_location("clickhouse", WORKLOADS.parents[1] / "tests/support/clickhouse.py")
clickhouse = importlib.util.module_from_spec(spec)
spec.loader.exec_module(clickhouse)


@dataclass
class Recording:
    name: str
    options: list[str]
    command: list[str]


def real_program(*query: str) -> str:
    """Version managers put scripts on the PATH, which would be recorded too."""
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()


def released_perflame() -> str:
    return real_program(str(WORKLOADS.parents[1] / "scripts" / "build-release"))


def single_stepper() -> Path:
    """The tests' rig for Intel PT, which runs a program one instruction at a time."""
    subprocess.run(["cmake", "--build", BUILD, "--target", "single_step"], stdout=subprocess.DEVNULL, check=True)
    return BUILD / "single_step"


def recordings() -> list[Recording]:
    rustc = real_program("rustc", "--print", "sysroot") + "/bin/rustc"
    gcc_loop = f"for i in $(seq 250); do gcc -O2 {shlex.quote(str(WORKLOADS / 'compile.c'))} -o out; done"
    node = ["node", "--perf-basic-prof", str(WORKLOADS / "typecheck.js"), "20"]
    python = [sys.executable, str(WORKLOADS / "interpret.py"), "10"]
    compile_rust = [rustc, "-O", "-g", str(WORKLOADS / "compile.rs"), "-o", "out"]
    return [
        Recording("node", ["-F", "20000", "-g"], node),
        Recording("python", ["-F", "4000", "--call-graph", "dwarf"], python),
        Recording("rustc", ["-F", "999", "--call-graph", "dwarf,32768"], compile_rust),
        Recording("gcc", ["-F", "4000", "-g"], ["sh", "-c", gcc_loop]),
    ]


def recorded(name: str) -> Path:
    """The folder that holds this recording's perf.data, which perf makes when it is first asked for."""
    recording = next(recording for recording in recordings() if recording.name == name)
    folder = SCRATCH / name
    if not folder.exists():
        folder.mkdir()
        subprocess.run(
            ["perf", "record", "-q", "-o", "perf.data", *recording.options, "--", *recording.command],
            cwd=folder,
            check=True,
        )
        os.sync()
    report = subprocess.run([PERFLAME, "report", "-n", "1"], cwd=folder, capture_output=True, text=True, check=True)
    size = (folder / "perf.data").stat().st_size / 1e6
    print(f"{name}: perf record {' '.join(recording.options)}: {size:.0f} MB, {report.stdout.splitlines()[0]}")
    return folder


@dataclass
class Contestant:
    name: str
    command: list[str]
    finds_names: bool = True
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0
    failure: str | None = None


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


def leads_over(peer: Contestant, ours: Contestant) -> list[float]:
    """The peer's time over ours, in each round that both ran."""
    return [theirs / own for theirs, own in zip(peer.seconds, ours.seconds, strict=False)]


def compare(contestants: list[Contestant], folder: Path) -> list[float]:
    """Races them and prints a table. Gives each peer's time over ours, which is the first; 0 where a peer failed."""
    race(contestants, folder)
    if contestants[0].failure:
        sys.exit(f"{contestants[0].name} {contestants[0].failure}")
    ratios = []
    for contestant in contestants:
        if contestant.failure:
            print(f"  {contestant.name:32} {contestant.failure}")
            ratios.append(0.0)
            continue
        seconds = statistics.median(contestant.seconds)
        ratios.append(seconds / statistics.median(contestants[0].seconds))
        line = f"  {contestant.name:32} {seconds:7.3f} s {contestant.megabytes:6.0f} MB"
        if contestant is not contestants[0]:
            leads = leads_over(contestant, contestants[0])
            line += f" {ratios[-1]:7.3g}x" + (f" ({min(leads):.3g} to {max(leads):.3g})" if len(leads) > 1 else "")
        print(line + ("" if contestant.finds_names else "  (finds no names)"))
    return ratios[1:]


def verdict(target: str, met: bool) -> bool:
    print(f"  target of {target}: {'met' if met else 'MISSED'}")
    return met

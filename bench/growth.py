"""Ten times the samples, stacks, threads, processes and mappings, for every reading command and every format."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import PERFLAME, SCRATCH, WORKLOADS, clickhouse, single_stepper, verdict

TIMES = 10
# At these sizes n log n grows 13 times and n² 100 times. The rest allows for tables that outgrow the caches.
MOST_GROWTH = {"time": 20, "memory": 13, "output": 13}
# A shorter time is mostly the start of the process.
LEAST_SECONDS = 0.02
LIMIT_SECONDS = 20
SIZES = {"samples": 4_000, "stacks": 3_000, "threads": 2_000, "processes": 2_000, "mappings": 2_000}
FORMATS = ("firefox", "gecko", "pprof", "speedscope", "chrome", "ctf", "script")
# Each reads the recording and writes the file or folder that it names last. Later commands read those.
COMMANDS = [
    *(f"convert perf.data --to {name} -o {name}" for name in FORMATS),
    "fold perf.data -o folded",
    "fold perf.data --group thread --focus f1 --hide f2 --short-names -o out",
    *(f"flame perf.data --group process -o out.{kind}" for kind in ("svg", "html")),
    *(f"report perf.data --tsv --by {row} -o out" for row in ("function", "module", "line", "thread", "process")),
    *(f"report perf.data {view} -o out" for view in ("-n 0", "--tree --json", "--callers leaf", "--sched")),
    *(f"report perf.data {view} --tsv -o out" for view in ("--clock wall --wakers", "--by lock", "--slower-than p50")),
    "report perf.data --clock off-cpu -o out",
    "calls perf.data --json -o out",
    *(f"diff perf.data after.data {rest}" for rest in ("--tsv -o out", "-o out.svg", "-o out.html")),
    "diff perf.data after.data --by module --json -o out",
    "annotate perf.data --function leaf -o out",
    "doctor perf.data --json -o out",
    *(f"fold {name} -o out" for name in (*FORMATS, "folded") if name != "chrome"),
    *(f"fold heap.data --event {measure} -o out" for measure in ("allocations", "peak", "leaked", "live")),
    "report heap.data --event peak --by call-site --tsv -o out",
    "convert heap.data --event peak --to pprof -o out",
    "flame heap.data --event peak -o out.html",
    "diff heap.data heap.data --event leaked --tsv -o out",
    *(f"flame trace.data -o out.{kind}" for kind in ("svg", "html")),
    *(f"convert trace.data --to {name} -o out" for name in ("firefox", "chrome", "pprof")),
    *(f"report trace.data {view} --tsv -o out" for view in ("--by thread", "--itrace=i10ig", "--slower-than p50")),
    "calls trace.data --json -o out",
    "compat stackcollapse-perf script",
    "compat flamegraph folded",
    "compat difffolded folded folded",
    "collect perf.data",
]
# Each folder has a database of its own, whose URL takes the place of {db}.
FLEET_COMMANDS = [
    "push perf.data --db {db} --label side=before",
    "push after.data --db {db} --label side=after",
    "labels --db {db}",
    "flame --db {db} --group thread -o out.svg",
    "report --db {db} --by module --tsv -o out",
    "convert --db {db} --to pprof -o out",
    "diff --db {db} --before side=before --after side=after --tsv -o out",
]


def generate(folder: Path, dimension: str, count: int) -> None:
    for script in ([WORKLOADS / "growing.py"], [WORKLOADS / "growing_trace.py", single_stepper()]):
        subprocess.run([sys.executable, *script, dimension, str(count)], cwd=folder, check=True)


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def measure(command: str, folder: Path, server_url: str) -> dict[str, float] | None:
    """Takes CPU time, which other work on the machine changes least. Gives None for a failure."""
    words = command.format(db=f"{server_url}/{folder.name}").split()
    with open(folder / "stdout", "wb") as output:
        limited = ["timeout", "-k", "1", str(LIMIT_SECONDS), PERFLAME, *words]
        process = subprocess.Popen(limited, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        return None
    written = words[-1] if "-o" in words else "perf.data.symbols" if words[0] == "collect" else "stdout"
    seconds = max(usage.ru_utime + usage.ru_stime, LEAST_SECONDS)
    return {"time": seconds, "memory": usage.ru_maxrss, "output": max(size_of(folder / written), 1)}


def judge(command: str, folders: list[Path], server_url: str) -> bool:
    small, large = (measure(command, folder, server_url) for folder in folders)
    if not small or not large:
        print(f"  {command:72} FAILED, or took over {LIMIT_SECONDS} s")
        return False
    ratios = {name: large[name] / small[name] for name in MOST_GROWTH}
    excess = [name for name, most in MOST_GROWTH.items() if ratios[name] > most]
    figures = "".join(f"{ratio:7.1f}x" for ratio in ratios.values())
    print(f"  {command:72}{figures}{large['time']:7.2f} s  {'EXCESS of ' + ', '.join(excess) if excess else 'linear'}")
    return not excess


def judge_all(commands: list[str], server_url: str) -> list[bool]:
    results = []
    for dimension, count in SIZES.items():
        print(f"{f'{count:,} and {TIMES * count:,} {dimension}':74}{''.join(f'{name:>8}' for name in MOST_GROWTH)}")
        folders = [SCRATCH / f"{dimension}_{times}" for times in (1, TIMES)]
        for folder, size in zip(folders, (count, TIMES * count), strict=True):
            folder.mkdir()
            generate(folder, dimension, size)
        linear = [judge(command, folders, server_url) for command in commands]
        results.append(verdict("growth of at most n log n", all(linear)))
        for folder in folders:
            shutil.rmtree(folder)
    return results


def run() -> list[bool]:
    if not clickhouse.PROGRAM and not clickhouse.CHDB:
        print("  skipping --db: clickhouse-server is not installed")
        return judge_all(COMMANDS, "")
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name, clickhouse.running(Path(name), 1) as [server]:
        return judge_all(COMMANDS + FLEET_COMMANDS, server.url)

"""Runs libFuzzer on each parser in turn. What it finds stays in BUILD/fuzz/PARSER/findings.

Usage: fuzz.py BUILD SECONDS [PARSER…]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import PARSERS


def fuzz(build, seconds, name, work):
    folder = build / "fuzz" / name
    (folder / "findings").mkdir(parents=True, exist_ok=True)
    target = PARSERS[name](work)
    target.save_seeds(folder / "corpus")
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
    command = [build / "fuzzer", *limits, "-artifact_prefix=findings/", "-print_final_stats=1", "corpus"]
    environment = {"PATH": os.environ["PATH"], **target.environment(work)}
    with open(folder / "log", "w") as log:
        done = subprocess.run(command, cwd=folder, env=environment, stderr=log)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    summary = next((line for line in reversed(lines) if line.startswith(("SUMMARY", "Done"))), "no summary")
    print(f"{name}: {summary}{f'. See {folder}/log' if done.returncode else ''}", flush=True)
    return done.returncode == 0


def fuzz_in_memory(name):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as work:
        return fuzz(Path(sys.argv[1]).resolve(), sys.argv[2], name, Path(work))


if __name__ == "__main__":
    results = [fuzz_in_memory(name) for name in sys.argv[3:] or PARSERS]
    sys.exit(0 if all(results) else 1)

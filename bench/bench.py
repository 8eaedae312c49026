"""Times perflame beside its peers. docs/performance.md has the method.

Usage: bench.py [BENCHMARK…], where each is a file of this folder whose run() says which targets were met.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path


def main() -> int:
    every = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"bench", "support"})
    if not set(sys.argv[1:]) <= set(every):
        sys.exit(f"The benchmarks are: {' '.join(every)}")
    sys.stdout.reconfigure(line_buffering=True)
    os.environ.pop("DEBUGINFOD_URLS", None)
    results = []
    with tempfile.TemporaryDirectory(prefix="perflame-bench-") as folder:
        os.environ.setdefault("PERFLAME_BENCH_FOLDER", folder)
        for name in sys.argv[1:] or every:
            print(f"\n== {name}")
            results += importlib.import_module(name).run()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

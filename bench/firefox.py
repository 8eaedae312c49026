"""From perf.data to a Firefox profile, beside samply, which leaves finding names for later."""

import shutil
from pathlib import Path

from support import PERFLAME, Contestant, compare, recorded, verdict

WANTED_RATIO = 5


def measure(folder: Path, ending: str) -> bool:
    ours, theirs = folder / f"perflame.{ending}", folder / f"samply.{ending}"
    contestants = [
        Contestant(f"perflame convert, .{ending}", [PERFLAME, "convert", "--to", "firefox", "-o", str(ours)]),
        Contestant(f"samply import, .{ending}", ["samply", "import", "-s", "-o", str(theirs), "perf.data"], False),
    ]
    (ratio,) = compare(contestants, folder)
    sizes = [path.stat().st_size if path.exists() else 0 for path in (ours, theirs)]
    print(f"  {sizes[0] / 1e6:.1f} MB against {sizes[1] / 1e6:.1f} MB")
    for path in (ours, theirs):
        path.unlink(missing_ok=True)
    return verdict(f"{WANTED_RATIO}x and no larger", ratio >= WANTED_RATIO and sizes[0] <= sizes[1])


def run() -> list[bool]:
    if not shutil.which("samply"):
        print("skipping the Firefox export: samply is not installed")
        return []
    folder = recorded("node")
    return [measure(folder, ending) for ending in ("json", "json.gz")]

"""Ten times the samples: the node recording with its records repeated."""

import struct
from pathlib import Path

from support import PERFLAME, Contestant, compare, recorded, verdict

TIMES = 10
DATA_SECTION, FEATURE_BITS = 40, 72  # places in the file's header


def repeat(source: Path, target: Path) -> None:
    content = bytearray(source.read_bytes())
    start, size = struct.unpack_from("<QQ", content, DATA_SECTION)
    struct.pack_into("<Q", content, DATA_SECTION + 8, size * TIMES)
    for feature in range(int.from_bytes(content[FEATURE_BITS : FEATURE_BITS + 32], "little").bit_count()):
        place = start + size + 16 * feature
        struct.pack_into("<Q", content, place, struct.unpack_from("<Q", content, place)[0] + size * (TIMES - 1))
    with target.open("wb") as file:
        view = memoryview(content)
        file.writelines([view[:start], *[view[start : start + size]] * TIMES, view[start + size :]])


def run() -> list[bool]:
    folder = recorded("node")
    large = folder / "large.data"
    repeat(folder / "perf.data", large)
    once = Contestant("perflame flame", [PERFLAME, "flame"])
    tenfold = Contestant(f"the same, {large.stat().st_size / 1e9:.1f} GB", [PERFLAME, "flame", large.name])
    (ratio,) = compare([once, tenfold], folder)
    large.unlink()
    return [
        verdict("at most 12x the time and 2x the memory", 0 < ratio <= 12 and tenfold.megabytes <= 2 * once.megabytes)
    ]

"""The scripts that start each runtime for runtime_memory.c, and edits of its memory to start from."""

import random
import shlex
import struct

from support.runtimes import jni_headers
from support.tools import PROGRAMS, need, tool

FOREVER = 10**8  # milliseconds


def start_cpython(_):
    return ["/usr/bin/python3", PROGRAMS / "python/poses.py"]


def start_hotspot(folder):
    tool("javac", "-d", folder, PROGRAMS / "java/Known.java")
    library = folder / "native.so"
    tool("gcc", "-shared", "-fPIC", *jni_headers(), PROGRAMS / "java/native.c", "-o", library)
    # One method stays interpreted, so that stacks have adapters and every kind of frame.
    flags = ["-XX:-UsePerfData", "-Xmx64m", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Known::outward"]
    return [need("java"), *flags, "-cp", folder, "Known", "mixed", FOREVER, library]


def start_v8(_):
    return ["env", f"MILLISECONDS={FOREVER}", need("node"), PROGRAMS / "node/short_calls.cjs"]


def write_script(folder, start):
    script = folder / "start"
    script.write_text(f"exec {shlex.join(map(str, start(folder)))} </dev/null\n")
    return script


def edit_seeds():
    chance = random.Random(1)

    def edit():
        place = (
            chance.randrange(40),
            chance.randrange(5),
            chance.randrange(4),
            chance.randrange(6),
            chance.randrange(64),
        )
        return struct.pack("<3B2Hq", *place, chance.choice([0, -1, 1, 8, 1 << 31, chance.getrandbits(16)]))

    return [struct.pack("<H", 3 * number) + b"".join(edit() for _ in range(number % 3)) for number in range(90)]

"""A made-up recording of a Python process and a Java process, with the frames that the recorder would have read."""

import shutil

from support.synthetic import BASE, BROKEN_MARK, INLINED, JIT, UNNAMED, UNWOUND_MAX_STACK, Event, Recording
from support.tools import tool

# What it shows by default.
STACKS = {
    ("main", "run (app.py)", "parse (json/decoder.py)"): 5,
    ("main", "run (app.py)", "[CPython 3.12]"): 2,
    ("App.main", "App.small"): 3,
    ("[truncated]", "App.main"): 1,
}


def mixed_recording(build, folder):
    """The interpreter is a copy of known.c, whose heavy() plays the evaluator."""
    python = shutil.copy(build("known.c", "-g0"), folder / "python3")
    rows = (line.split() for line in tool("nm", "--defined-only", python).splitlines())
    native = {name: BASE + int(address, 16) + 1 for address, _, name in rows}
    recording = Recording(Event(max_stack=UNWOUND_MAX_STACK))
    recording.name(1, "python3")
    recording.name(2, "java")
    recording.map_binary(1, python)
    recording.map(2, JIT, 4096, "//anon")
    run = recording.runtime_frame(0, "run (app.py)", "/srv/app.py", 12, plumbing=python)
    parse = recording.runtime_frame(1, "parse (json/decoder.py)", "/lib/json/decoder.py", 40, plumbing=python)
    unnamed = recording.runtime_frame(2, "", flags=UNNAMED, plumbing=python)
    main = recording.runtime_frame(3, "App.main", "App.java", 7, runtime="HotSpot 21")
    small = recording.runtime_frame(4, "App.small", flags=INLINED, runtime="HotSpot 21")
    below = [native["heavy"], run, native["heavy"], native["main"]]
    samples = [(1, [parse, *below], 5), (1, [unnamed, *below], 2), (2, [small, main], 3), (2, [main, BROKEN_MARK], 1)]
    for pid, stack, count in samples:
        for _ in range(count):
            recording.sample(pid, stack, period=1_000_000)
    return recording

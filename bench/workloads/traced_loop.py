"""A loop of mixed work for the interpreter. The rig traces its last turn, from one getppid() to the next."""

import json
import posix
import re

SOURCE = "def f(a, b=2):\n    return [a * i + b for i in range(9) if i % 3]\n"
WORD = re.compile(r"(\w+)\s*[=(]")


def turn() -> list[str]:
    scope = {}
    exec(compile(SOURCE, "f", "exec"), scope)
    record = {name: scope["f"](len(name)) for name in WORD.findall(SOURCE)}
    return sorted(f"{key}: {sum(value) / 7:.3f}" for key, value in json.loads(json.dumps(record)).items())


for mark in [posix.getpid] * 20 + [posix.getppid] * 2:
    mark()
    turn()

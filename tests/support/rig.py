"""What the tests of Intel PT share: stepped programs with their truth, and reading our answers."""

import csv
import functools
import platform
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest

from support.binaries import code_segment
from support.processor import NANOSECONDS_PER_TICK, ticks_of
from support.skips import Lack, require
from support.stepping import Functions, History, Truth, find_truth, single_step
from support.tools import BUILD, fold, perflame

# Each has a source, flags, arguments, and the function whose marked part is stepped. Binding early saves many steps.
PROGRAMS = {
    "static": ("traced.c", ["-static"], [], None),
    "dynamic": ("traced.c", [], [], "main"),
    "threads": ("traced.c", ["-Wl,-z,now"], ["threads"], "main"),
    "retpolines": ("traced.c", ["-Wl,-z,now", "-mindirect-branch=thunk", "-mfunction-return=thunk"], [], "main"),
    "c++": ("throws.cc", ["-Wl,-z,now"], [], "main"),
    "rust": ("panics.rs", [], [], "catches"),
}


def cost_of(step):
    return ticks_of(step) * NANOSECONDS_PER_TICK


@dataclass
class Stepped:
    history: History
    functions: Functions
    truth: Truth

    def first_step_in(self, name, after=0):
        steps = self.history.steps
        return next(number for number in range(after, len(steps)) if self.functions.at(steps[number].address) == name)

    def instructions(self, *arguments):
        """Our answer, by stack, as far as the truth has names for the frames."""
        return self.functions.known(fold(*arguments, weight="instructions"))

    def time(self, *arguments):
        return self.functions.known(fold(*arguments, weight="period"))


def helper(name):
    require(platform.machine() == "x86_64", Lack.X86_64)
    return (
        BUILD / name
        if (BUILD / name).exists()
        else pytest.skip(f"{name} is not built; `make test` builds it, with libipt")
    )


@functools.cache
def stepped(program, *arguments, marked_in=None):
    """With `marked_in`, only what that function does between two calls of getppid()."""
    try:
        history = single_step(helper("single_step"), program.parent, program, *arguments, marked=bool(marked_in))
    except subprocess.CalledProcessError as failure:
        require(failure.returncode != 3, Lack.PTRACE)
        raise
    offset, address, _ = code_segment(program)
    own = next(mapping for mapping in history.mappings if mapping.path == str(program))
    functions = Functions(program, own.start - own.offset + offset - address)
    return Stepped(history, functions, find_truth(history, functions, cost_of, (marked_in,) * bool(marked_in)))


def subject(build, name="static"):
    source, flags, arguments, marked_in = PROGRAMS[name]
    return stepped(build(source, *flags), *arguments, marked_in=marked_in)


def calls(*arguments):
    """Each function's row."""
    lines = perflame("calls", "--tsv", *arguments).stdout.splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return {row.pop("name"): {key: int(value) for key, value in row.items() if key != "module"} for row in rows}


def call_counts(program, *arguments):
    counts = Counter()
    for name, row in calls(*arguments).items():
        counts[program.functions.usual_names.get(name)] += row["calls"]
    del counts[None]
    return +counts


def by_leaf(stacks):
    result = Counter()
    for stack, weight in stacks.items():
        result[stack[-1] if stack else None] += weight
    return result

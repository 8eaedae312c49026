"""Running perflame and other programs."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFLAME_BUILD", ROOT / "build"))
PERFLAME = BUILD / "perflame"
PROGRAMS = ROOT / "tests" / "programs"
# No home, so no cache of perf's, and no debuginfod. A sanitizer's report must not look like an ordinary failure.
BARE = {
    "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
    **{f"{name}_OPTIONS": "exitcode=99:halt_on_error=1" for name in ("ASAN", "UBSAN", "TSAN")},
}


def need(name):
    """Returns the program's path. Without the program the test is skipped, or in CI fails."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def build_flags(pattern):
    """Returns a list with the first compiler flag of the tested build that matches, or an empty one."""
    return re.findall(pattern, (BUILD / "compile_commands.json").read_text())[:1]


def sanitizer_flags():
    return build_flags(r"-fsanitize=[\w,]+")


def tool(name, *arguments, **options):
    """Runs a helper, which must succeed, and gives its output."""
    done = subprocess.run([need(name), *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def go_build(source, output, *flags, cgo=False):
    """The cache outlasts the tests, since building the standard library takes longer than they do."""
    environment = {**os.environ, "GOCACHE": ROOT / "build/go-cache", "GOTOOLCHAIN": "local", "HOME": output.parent}
    environment |= {"CGO_ENABLED": str(int(cgo)), "CC": "gcc", "GOFLAGS": "-buildvcs=false"}
    folder, target = (source, ".") if source.is_dir() else (source.parent, source.name)
    tool("go", "build", *flags, "-o", output, target, env=environment, cwd=folder)
    return output


def perflame(*arguments, status=0, env=None, wrapper=(), program=PERFLAME, **options):
    """`status` may be a tuple."""
    options = {"stdin": subprocess.DEVNULL, "timeout": 60, **options}
    command = [*wrapper, program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**BARE, **(env or {})}, **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
    return done


class Stacks(Counter):
    """Weights by stack, which is a tuple of names from the root."""

    warnings = ""

    def where(self, condition):
        return Stacks({stack: weight for stack, weight in self.items() if condition(stack)})

    def through(self, *names):
        """The stacks that have these frames, each directly above the one before."""
        return self.where(lambda stack: any(stack[i : i + len(names)] == names for i in range(len(stack))))

    def outside_exec(self):
        """Leaves out the milliseconds in which exec has taken away the old stack, and has not yet made the new one."""
        return self.where(lambda stack: not {"[truncated]", "load_elf_binary"} <= set(stack))

    def share(self, *names):
        return self.through(*names).total() / self.total()

    def names(self):
        return {name for stack in self for name in stack}


def is_warning(line):
    """A build for another processor runs under an emulator, where it cannot see this machine's vdso."""
    return "warning:" in line and not (BUILD.name == "emulated" and "named: [vdso] was not found" in line)


def fold(*arguments, weight="samples", group="none", **options):
    done = perflame("fold", *arguments, "--weight", weight, "--group", group, **options)
    lines = (line.rpartition(" ") for line in done.stdout.split("\n")[:-1])
    stacks = Stacks({tuple(stack.split(";")): int(weight) for stack, _, weight in lines})
    stacks.warnings = "".join(line for line in done.stderr.splitlines(True) if is_warning(line))
    return stacks


def report(*arguments, **options):
    """Maps each name to its self and total weight."""
    header, *rows = (
        line.split("\t") for line in perflame("report", "--tsv", *arguments, **options).stdout.splitlines()
    )
    assert header[:3] == ["self", "total", "name"]
    return {row[2]: (int(row[0]), int(row[1])) for row in rows}


def doctor(*arguments, **options):
    return json.loads(perflame("doctor", "--json", *arguments, **options).stdout)


def complete_share(*arguments):
    """Of the samples outside exec."""
    findings = doctor(*arguments)
    if findings["stacks"]["complete"] == findings["samples"]:
        return 1
    return findings["stacks"]["complete"] / fold(*arguments).outside_exec().total()

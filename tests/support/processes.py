"""perflame and its targets as processes that run beside the test."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from support.tools import BARE, PERFLAME

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# The start of a command line that goes before whatever else the machine runs.
# With autogroups a nice value counts only within a session, so it gets a session with a nice value of its own.
RAISE_PRIORITY = '{ echo -20 > /proc/self/autogroup; } 2>/dev/null; exec nice -n -20 "$@"'
PRIORITY = ["setsid", "sh", "-c", RAISE_PRIORITY, "-"] if os.geteuid() == 0 else []


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes, which does not outlive the block."""
    with subprocess.Popen([*map(str, command)], env=BARE, text=True, **PIPES, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(program, scene="serve"):
    """tests/programs/waits.c, once it is ready to work."""
    with started(program, scene) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def ask_for_work(server):
    server.stdin.write("work\n")
    server.stdin.flush()
    assert server.stdout.readline() == "done\n"


@contextlib.contextmanager
def attached(*options, cwd, wrapper=()):
    """`perflame record`, once it has begun."""
    with started(*wrapper, PERFLAME, "record", *options, cwd=cwd) as recorder:
        wait_until(lambda: (cwd / "perf.data").exists() or recorder.poll() is not None)
        yield recorder


def state_of(pid):
    """R, S and so on; Z for one that has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])

"""The versions of each language runtime, and the ways in which a user can record one."""

import math
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.clocks import Stopwatch
from support.processes import child_of, started, wait_until
from support.skips import Lack, require, succeeds
from support.tools import ROOT, need, perflame

INSTALLED = ROOT / "build" / "runtimes"
WAYS = ["started", "attached", "user-started", "user-attached", "container", "ptrace"]


def versions(program, usual):
    """The paths of `program`: the usual one, and after `make test-runtimes` each that scripts/install-runtimes has."""
    found = sorted(INSTALLED.glob(f"{program}-*/bin/{program}")) if os.environ.get("PERFLAME_ALL_RUNTIMES") else []
    return [pytest.param(str(usual), id="usual"), *(pytest.param(str(path), id=path.parts[-3]) for path in found)]


def jni_headers():
    headers = Path(need("javac")).resolve().parents[1] / "include"
    return f"-I{headers}", f"-I{headers}/linux"


class Recorder:
    """Records a command into `path`, in one of WAYS or as our "own" user.

    The command and its files must be readable by any user.
    """

    def __init__(self, request, way):
        self.way = way
        self.folder = request.getfixturevalue("public_folder")
        self.path = self.folder / "perf.data"
        self.is_privileged = way in ("started", "attached", "container")
        request.getfixturevalue("recorder")
        if self.is_privileged:
            request.getfixturevalue("root")
        self.wrapper = []
        if way == "ptrace" or way.startswith("user"):
            self.wrapper = request.getfixturevalue("sandbox" if way == "ptrace" else "as_user")
        # Root's recorder goes before other programs. A user's may then too, so the other tests do not delay its stops.
        prompt = [*self.wrapper, "--inh-caps=+sys_nice", "--ambient-caps=+sys_nice"]
        if way.startswith("user") and self.wrapper and succeeds(*prompt, "true"):
            self.wrapper = prompt

    def copy(self, *files):
        for file in files:
            shutil.copy(file, self.folder)

    def record(self, *command, options=()):
        """Gives what the command printed, and sets `messages` to what perflame did.

        The command must print "ready" once it has warmed up, wait for a line or the end of its input, and then work.
        `late_share` is set to the share of samples that the recorder may have had no CPU to look at in time.
        """
        with Stopwatch() as watch:
            output = self.run(command, options)
        self.late_share = 0 if self.is_privileged else watch.stolen_share()
        return output

    def run(self, command, options):
        recorder = [*self.wrapper, "./perflame", "record", *options]
        if "attached" not in self.way and self.way != "container":
            done = perflame(
                *recorder[len(self.wrapper) + 1 :],
                "--",
                *command,
                wrapper=self.wrapper,
                program="./perflame",
                cwd=self.folder,
                timeout=120,
            )
            self.messages = done.stderr
            return done.stdout.removeprefix("ready\n")
        with started(*self.wrapper, *self.contain(), *command, cwd=self.folder) as program:
            assert program.stdout.readline() == "ready\n", program.stderr.read()
            pid = child_of(program.pid) if self.way == "container" else program.pid
            with started(*recorder, "-p", pid, cwd=self.folder) as recording:
                wait_until(lambda: self.path.exists() or recording.poll() is not None)
                output = program.communicate("go\n", timeout=120)[0]
                recording.send_signal(signal.SIGINT)
                self.messages = recording.communicate(timeout=60)[1]
        assert self.path.exists(), self.messages
        return output

    def contain(self):
        """The start of a command line that has its own pids, mounts and /proc."""
        if self.way != "container":
            return []
        command = [need("unshare"), "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        require(succeeds(*command, "true"), Lack.NAMESPACES)
        return command


def function_of(name):
    """Takes the file off the name of a script's function."""
    return name.partition(" (")[0]


def in_order(stacks, *parts):
    """The stacks that have frames with these in their names, in this order."""

    def matches(stack):
        names = iter(stack)
        return all(any(part in name for name in names) for part in parts)

    return stacks.where(matches)


def is_nearly_all(count, total, share=0.995):
    """Whether the samples agree with that share, within three standard errors. A test has only some hundreds."""
    expected = (1 - share) * total
    return total > 0 and total - count <= expected + 3 * math.sqrt(expected)


def check_shares(counts, times):
    """Each function's share of the samples must be its share of the time, within five standard errors."""
    for count, time in zip(counts, times, strict=True):
        share = time / sum(times)
        assert count / sum(counts) == pytest.approx(share, abs=5 * math.sqrt(share * (1 - share) / sum(counts)))

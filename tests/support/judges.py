"""Asking a format's real consumer. Figures are self and total weights by function, as tools.report() gives them."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict

import pytest

from support.tools import ROOT, need, perflame, tool


def convert(arguments, to, output, *options):
    perflame("convert", *arguments, "--to", to, "-o", output, *options)
    return output


def node_package(path):
    file = ROOT / "node_modules" / path
    return file if file.exists() else pytest.skip(f"node_modules/{path} is not installed")


def summed(rows):
    """Adds up (name, self, total). The report has no row for the mark of a truncated stack."""
    sums = defaultdict(lambda: (0, 0))
    for name, own, total in rows:
        sums[name] = (sums[name][0] + own, sums[name][1] + total)
    return {name: figures for name, figures in sums.items() if name != "[truncated]"}


@contextlib.contextmanager
def firefox_profiler(place):
    """Loads a file or a URL, and gives a function that puts a question to profiler-cli."""
    script = node_package("@firefox-devtools/profiler-cli/dist/profiler-cli.js")
    tools = ROOT / "build" / "tools" / "bin" / "node"
    node = tools if tools.exists() else need("node")
    if int(tool(node, "--version")[1:].split(".")[0]) < 24:
        pytest.skip("profiler-cli needs Node.js 24")
    # The folder holds a socket, whose path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        environment = {**os.environ, "PROFILER_CLI_NO_SYMBOLICATE": "1", "PROFILER_CLI_SESSION_DIR": folder}

        def run(*arguments):
            command = [node, script, *map(str, arguments)]
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

        def ask(*arguments):
            done = run(*arguments, "--json")
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        try:
            done = run("load", place)
            # It gives its daemon half a second, which a busy machine overruns.
            deadline = time.monotonic() + (60 if "did not become ready" in done.stderr else 0)
            while done.returncode and time.monotonic() < deadline:
                done = run("status")
            assert done.returncode == 0, done.stderr
            yield ask
        finally:
            run("stop", "--all")


def firefox_figures(ask, scale=1, merged=True):
    """The profiler ignores weights in threads that it merges."""
    handles = [thread["threadHandle"] for thread in ask("thread", "list", "--limit", 0)["threads"]]
    return summed(
        (row["name"], round(row["selfSamples"] * scale), round(row["totalSamples"] * scale))
        for threads in ([",".join(handles)] if merged else handles)
        for row in ask("thread", "functions", "--thread", threads, "--include-idle", "--limit", 0)["functions"]
    )


def go_pprof(*arguments):
    return tool("go", "tool", "pprof", *arguments)


def pprof_figures(path, *options):
    rows = re.findall(
        r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
        go_pprof("-top", "-nodefraction=0", "-nodecount=1000000", *options, path),
        re.MULTILINE,
    )
    return summed((name, int(own), int(total)) for own, total, name in rows)


def speedscope_figures(path):
    """Of the profile that it shows first: counts, or times in the unit in which it prints each."""

    def figure(cell):
        return float(re.match(r"[\d.]+", cell.replace(",", ""))[0])

    for package in ("speedscope", "playwright-core"):
        node_package(package)
    rows = json.loads(tool("node", ROOT / "tests/judges/speedscope.js", need("chromium"), path))
    return summed((name, figure(own), figure(total)) for total, own, name in rows)

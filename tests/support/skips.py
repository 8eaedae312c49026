"""The reasons for which a test may be skipped in CI. With CI=true, a skip for any other reason is a failure.

A reason belongs here only if scripts/deps cannot remove it. A test finds out by asking the kernel or another tool,
never perflame, whose faults would then hide themselves.
"""

import ctypes
import enum
import functools
import os
import platform
import struct
import subprocess

import pytest


class Lack(enum.Enum):
    ROOT = "this needs root"
    X86_64 = "this needs an x86-64 processor"
    TWO_CPUS = "this needs CPUs 0 and 1"
    PERF_EVENTS = "the kernel refuses perf_event_open"
    DEFAULT_PARANOIA = "kernel.perf_event_paranoid is not 2"
    PTRACE = "the kernel refuses ptrace"
    TRACEFS = "tracefs cannot be mounted"
    UPROBES = "the kernel has no uprobes"
    NAMESPACES = "the kernel refuses a namespace, or a mount in it"
    CGROUP = "no cgroup can be made"
    FILE_SYSTEM = "the temporary folder's file system lacks a feature"
    DEBIAN = "this is not Debian"
    TOOL_VERSION = "this version of a tool does not show the case"
    CORPUS = "the public test files are absent; set PERFLAME_CORPUS"
    FLAMEGRAPH = "FLAMEGRAPH_DIR does not name a copy of the scripts"
    WASM_HOST = "PERFLAME_WASM_HOST does not name a release build of tests/programs/wasm_host"
    GIT_HISTORY = "the git history lacks the last release"
    CLICKHOUSE_SERVER = "chdb is an engine without a server's cluster, users or ports"
    BUILD_OPTIONS = "a build with these options cannot run the case"


def require(condition, lack, detail=""):
    """Skips the test unless the condition holds."""
    __tracebackhide__ = True
    if not condition:
        pytest.skip(f"{lack.value}: {detail}" if detail else lack.value)


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@functools.cache
def kernel_opens_perf_events():
    """Opens cpu-clock on our own user space, which is the least that the kernel can allow."""
    software, size, exclude_kernel_and_hypervisor = 1, 64, 0b11 << 5
    attributes = struct.pack("II32xQ16x", software, size, exclude_kernel_and_hypervisor)
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    descriptor = ctypes.CDLL(None).syscall(number, attributes, *map(ctypes.c_long, (0, -1, -1, 0)))
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def fail_if_unexpected(report):
    if not report.skipped or os.environ.get("CI") != "true":
        return
    reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else "xfail"
    if not any(reason.startswith(lack.value) for lack in Lack):
        report.outcome = "failed"
        report.longrepr = f"CI allows only the skips in tests/support/skips.py, and not this one: {reason}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_unexpected((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_unexpected((yield).get_result())

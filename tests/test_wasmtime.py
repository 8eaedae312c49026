"""Real wasmtime, under a Python host and under a Rust host, with WebAssembly that calls back into each."""

import os
from pathlib import Path

import pytest

from support.runtimes import INSTALLED, in_order
from support.skips import Lack, require
from support.tools import PROGRAMS, complete_share, doctor, fold, perflame, tool

pytestmark = pytest.mark.runtimes

SOURCES = PROGRAMS / "wasm_host"


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    module = tmp_path_factory.mktemp("guest") / "guest.wasm"
    flags = ["--target=wasm32", "-O1", "-nostdlib", "-Wl,--no-entry,--export=guest_entry"]
    tool("clang", *flags, SOURCES / "guest.c", "-o", module)
    return module


@pytest.fixture
def python_host(guest):
    if not (INSTALLED / "wasmtime").exists():
        pytest.skip("wasmtime is not installed")
    return ["env", f"PYTHONPATH={INSTALLED / 'wasmtime'}", "/usr/bin/python3", "-B", SOURCES / "host.py", guest]


def check_chain(stacks, *parts):
    """Of the samples that have the last part, nearly all must have the others below it."""
    reaching = in_order(stacks, parts[-1])
    assert reaching.total() > 30
    assert in_order(reaching, *parts).total() >= 0.995 * reaching.total()


def check_short_calls(stacks):
    """The code is read from the process, which has gone by the time of its last samples."""
    short = stacks.through("guest_step")
    assert short.total() > 30 and short.share("guest_entry", "guest_steps", "guest_step") >= 0.9


def jit_remedy(path):
    (remedy,) = (remedy for remedy in doctor(path)["remedies"] if remedy["kind"] == "jit-map")
    return remedy


def saved_map(folder):
    (kept,) = folder.glob("perf.data.symbols/jit/*.map")
    return Path("/tmp", kept.name)


@pytest.mark.parametrize("strategy", ["perfmap", "jitdump"])
def test_a_python_host(recorder, python_host, tmp_path, strategy):
    said = perflame("record", "--", *python_host, strategy, cwd=tmp_path).stderr
    # The script asked for these, so they are not ours to delete.
    (saved_map(tmp_path) if strategy == "perfmap" else next(tmp_path.glob("jit-*.dump"))).unlink()
    stacks = fold(tmp_path / "perf.data", "--native")
    check_chain(stacks, "Py_RunMain", "wasmtime_func_call", "guest_entry", "guest_leaf")
    check_chain(stacks, "Py_RunMain", "wasmtime_func_call", "guest_entry", "guest_calls_host", "array_call_trampoline")
    check_short_calls(stacks)
    assert complete_share(tmp_path / "perf.data") >= 0.99 and "WASMTIME" not in said


def test_a_python_host_without_a_map_is_told_what_to_set(ours, python_host):
    assert 'profiler = "perfmap"' in jit_remedy(ours(*python_host, "none"))["advice"]


class TestRustHost:
    program = os.environ.get("PERFLAME_WASM_HOST")

    @pytest.fixture(autouse=True)
    def needs_the_program(self):
        require(self.program, Lack.WASM_HOST)

    def check_chains(self, path):
        stacks = fold(path)
        check_chain(stacks, "wasm_host::main", "wasm_host::run_guest", "guest_entry", "guest_leaf")
        check_chain(stacks, "wasm_host::main", "run_guest", "guest_entry", "guest_calls_host", "host_work", "host_leaf")
        check_short_calls(stacks)
        assert not stacks.where(lambda stack: "guest_entry" in stack and "[truncated]" in stack)

    def test_known_chains(self, any_way, guest):
        any_way.copy(guest)
        is_running = "attached" in any_way.way or any_way.way == "container"
        any_way.record(*["env", "WASMTIME_PROFILING_STRATEGY=perfmap"] * is_running, self.program, guest.name)
        self.check_chains(any_way.path)
        assert ("WASMTIME_PROFILING_STRATEGY" in any_way.messages) != is_running
        assert is_running or not saved_map(any_way.folder).exists()

    def test_a_module_that_is_mapped_from_a_file(self, ours, guest, tmp_path):
        path = ours(self.program, guest, tmp_path / "artifact")
        assert not saved_map(path.parent).exists()
        self.check_chains(path)

    @pytest.mark.parametrize("file", [(), ("guest.cwasm",)])
    def test_without_a_map_it_is_told_what_to_call(self, ours, guest, file):
        remedy = jit_remedy(ours(self.program, guest, *file, options=("--no-jit",)))
        assert "ProfilingStrategy::PerfMap" in remedy["advice"] and "WASMTIME" not in remedy["command"]

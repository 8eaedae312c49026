import functools
import os
import platform
import subprocess
from pathlib import Path

import pytest

from support.tools import BARE, PROGRAMS, ROOT, need, tool

FRAME_POINTERS = ("-fno-omit-frame-pointer",)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles one of tests/programs, once for each set of flags. Copy the result before changing it."""

    @functools.cache
    def compile_program(source, *flags, compiler=None):
        source = PROGRAMS / source
        output = tmp_path_factory.mktemp("build") / source.stem
        if source.suffix == ".rs":
            tool("rustc", "-O", "-g", *flags, source, "-o", output)
        else:
            compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
            tool(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags, source, "-o", output, cwd=output.parent)
        return output

    return compile_program


@pytest.fixture(scope="session")
def perf(tmp_path_factory):
    """The start of a command line that records."""
    command = [need("perf"), "record", "-q", "--no-bpf-event"]
    if platform.machine() != "x86_64":
        pytest.skip("the recorded test programs are for x86-64")
    trial = subprocess.run([*command, "-o", "-", "true"], env=BARE, capture_output=True)
    if trial.returncode:
        pytest.skip(f"perf cannot record here: {trial.stderr.decode().strip()[:200]}")
    return command


@pytest.fixture(scope="session")
def record(perf, tmp_path_factory):
    """Records a command with perf, once for each command and set of options, and gives the file."""
    maps_before = set(Path("/tmp").glob("perf-*.map"))

    @functools.cache
    def run(*command, graph="dwarf", options=(), event="cpu-clock"):
        folder = tmp_path_factory.mktemp("recording")
        options = ["-F", "999", "-m", "256", "-e", event, *(["--call-graph", graph] if graph else []), *options]
        done = subprocess.run([*perf, *options, "--", *command], cwd=folder, env={**BARE, "HOME": folder}, timeout=120)
        assert done.returncode == 0
        return folder / "perf.data"

    yield run
    for litter in set(Path("/tmp").glob("perf-*.map")) - maps_before:
        if litter.stat().st_uid == os.geteuid() and not Path("/proc", litter.stem.removeprefix("perf-")).exists():
            litter.unlink()


@pytest.fixture(scope="session")
def known(build):
    return build("known.c")


@pytest.fixture(scope="session")
def known_with_frame_pointers(build):
    return build("known.c", *FRAME_POINTERS)


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("this needs root")


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("PERFLAME_CORPUS", ROOT.parent / "shared" / "data"))
    return folder if folder.is_dir() else pytest.skip("the public test files are absent; set PERFLAME_CORPUS")

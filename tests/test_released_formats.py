"""What the last release stored opens whole. The release itself writes each file; tests/fleet has its database."""

import shutil
from pathlib import Path

import pytest

from support.processes import PRIORITY
from support.tools import doctor, fold, perflame

JOINS_FEATURE = 200


def record_with_joins(release, program, folder, *options):
    """The release reads the stack every 50 ms, and needs n reads to join 2^n samples, so the scene is a long one."""
    command = ["record", *options, "--call-graph", "auto,4096", "--", program, "stays_deep"]
    perflame(*command, cwd=folder, program=release, wrapper=PRIORITY)


@pytest.fixture
def stored(recorder, release, known, tmp_path):
    """A recording of a program that is then deleted, with the symbols folder that the release collected."""
    program = shutil.copy(known, tmp_path / "gone")
    record_with_joins(release, program, tmp_path, "-e", "cpu-clock")
    perflame("collect", cwd=tmp_path, program=release)
    program.unlink()
    return tmp_path / "perf.data"


def test_a_recording_keeps_its_names_joins_and_cut_marks(release, stored):
    features = int.from_bytes(stored.read_bytes()[72:104], "little")
    assert features >> JOINS_FEATURE & 1
    stacks = fold(stored)
    assert stacks.through("heavy").share("main", "stays_deep", "recurse") > 0.95 and not stacks.warnings
    assert doctor(stored)["stacks"]["joined"] > stacks.total() / 2
    assert fold(stored, "--no-join").through("heavy").share("[truncated]") == 1
    assert fold(stored, weight="period") == fold(stored, weight="period", program=release)


def test_a_ctf_trace(recorder, release, known, tmp_path):
    record_with_joins(release, known, tmp_path)
    perflame("convert", "--to", "ctf", "-o", "trace", cwd=tmp_path, program=release)
    assert "perflame_format = 1;" in (tmp_path / "trace/metadata").read_text()
    stacks = fold(tmp_path / "trace", weight="period", group="thread")
    assert stacks.through("heavy").share("main", "stays_deep", "recurse") > 0.95
    assert stacks == fold(tmp_path / "perf.data", weight="period", group="thread", program=release)


@pytest.mark.parametrize(
    "options", [["-z"], ["-g"], ["--call-graph", "dwarf"], ["--off-cpu"], ["--sched"]], ids=" ".join
)
def test_each_kind_of_recording(recorder, tracefs, release, waits, tmp_path, options):
    perflame("record", "-e", "cpu-clock", *options, "--", waits, "phases", cwd=tmp_path, program=release)
    arguments = [tmp_path / "perf.data", "--clock", "wall" if options[0] in ("--off-cpu", "--sched") else "cpu"]
    stacks = fold(*arguments, weight="period", group="thread")
    assert stacks.through("computes") and stacks == fold(*arguments, weight="period", group="thread", program=release)


def test_a_symbols_folder_names_jit_code(recorder, release, build, tmp_path):
    perflame("record", "-e", "cpu-clock", "--", build("jit.c"), "map", cwd=tmp_path, program=release)
    (kept,) = tmp_path.glob("perf.data.symbols/jit/perf-*.map")
    Path("/tmp", kept.name).unlink(missing_ok=True)
    # Only the manifest ties the folder to the recording's new name.
    path = (tmp_path / "perf.data").rename(tmp_path / "renamed.data")
    assert fold(path).share("main", "enter", "compiled function(int)") > 0.9

"""What the last release stored opens whole. The release itself writes each file; tests/fleet has its database."""

import shutil

import pytest

from support.tools import doctor, fold, perflame


@pytest.fixture
def stored(recorder, release, known, tmp_path):
    """A recording of a program that is then deleted, with the symbols folder that the release collected."""
    program = shutil.copy(known, tmp_path / "gone")
    options = ["-e", "cpu-clock", "--call-graph", "auto,4096"]
    perflame("record", *options, "--", program, "one_caller", cwd=tmp_path, program=release)
    perflame("collect", cwd=tmp_path, program=release)
    program.unlink()
    return tmp_path / "perf.data"


def test_a_recording_keeps_its_names_joins_and_cut_marks(release, stored):
    stacks = fold(stored)
    assert stacks.through("heavy").share("main", "one_caller", "caller_a") > 0.95 and not stacks.warnings
    assert doctor(stored)["stacks"]["joined"] > stacks.total() / 2
    assert fold(stored, "--no-join").through("heavy").share("[truncated]") == 1
    assert fold(stored, weight="period") == fold(stored, weight="period", program=release)


def test_a_ctf_trace(recorder, release, known, tmp_path):
    perflame("record", "--call-graph", "auto,4096", "--", known, "one_caller", cwd=tmp_path, program=release)
    perflame("convert", "--to", "ctf", "-o", "trace", cwd=tmp_path, program=release)
    assert "perflame_format = 1;" in (tmp_path / "trace/metadata").read_text()
    stacks = fold(tmp_path / "trace", weight="period", group="thread")
    assert stacks.through("heavy").share("main", "one_caller", "caller_a") > 0.95
    assert stacks == fold(tmp_path / "perf.data", weight="period", group="thread", program=release)

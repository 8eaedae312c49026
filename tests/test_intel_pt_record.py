"""Handing a recording over to perf. Both the hardware and perf are stand-ins."""

import re

import pytest

from support.rig import subject
from support.tools import BARE, perflame
from support.traces import Machine


@pytest.fixture
def machine(tmp_path):
    """Gives the options that run perflame there. Its perf notes its arguments, and copies the file `trace`."""
    capabilities = tmp_path / "sys/bus/event_source/devices/intel_pt/caps"
    capabilities.mkdir(parents=True)
    for name, value in {"psb_cyc": "1", "mtc": "1", "mtc_periods": "248"}.items():
        (capabilities / name).write_text(value + "\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/perf").write_text('#!/bin/sh\necho "$@" > arguments\ncp trace "$3" && exit 7\n')
    (tmp_path / "bin/perf").chmod(0o755)
    return {"cwd": tmp_path, "env": {"SYSFS_PATH": str(tmp_path / "sys"), "PATH": f"{tmp_path}/bin:{BARE['PATH']}"}}


def test_run_records_with_the_best_timing_and_draws(machine, build, tmp_path):
    Machine(subject(build).history).save(tmp_path, name="trace")
    perflame("run", "--name", "traced", "-e", "intel_pt//u", "--", "true", "-x", status=7, **machine)
    arguments = (tmp_path / "arguments").read_text()
    assert " -e intel_pt/cyc/u " in arguments and arguments.endswith(" -- true -x\n") and "--kcore" not in arguments
    assert "fibonacci" in next(tmp_path.glob("traced-*/flamegraph.svg")).read_text()


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("intel_pt//u", "intel_pt/mtc,mtc_period=3/u "),
        ("intel_pt:u", "intel_pt/mtc,mtc_period=3/u "),
        ("cycles,intel_pt/tsc=0/k", "cycles,intel_pt/tsc=0/k .*--kcore"),
    ],
)
def test_options_follow_the_processor_and_the_user(machine, given, passed, tmp_path):
    (tmp_path / "sys/bus/event_source/devices/intel_pt/caps/psb_cyc").write_text("0\n")
    (tmp_path / "trace").write_text("something")
    perflame("record", "-e", given, "-p", 1, status=7, **machine)
    assert re.search(f"^record -o perf.data -e {passed}.*-p 1$", (tmp_path / "arguments").read_text())


def test_a_command_that_cannot_be_run_gives_a_shell_s_status(machine):
    assert "no such program" in perflame("record", "-e", "intel_pt//u", "absent", status=127, **machine).stderr
    perflame("record", "-e", "intel_pt//u", "/etc/passwd", status=126, **machine)


def test_what_is_missing_is_named(machine, tmp_path):
    def complaint(*options, **environment):
        arguments = ("record", "-e", "intel_pt//", *options, "--", "true")
        return perflame(*arguments, status=1, cwd=tmp_path, env={**machine["env"], **environment}).stderr

    assert "no Intel PT hardware" in complaint(SYSFS_PATH=str(tmp_path))
    assert "apt install linux-perf" in complaint(PATH=str(tmp_path))
    assert "do not apply" in complaint("-F", 99)
    assert "perf recorded nothing" in complaint()
    assert not (tmp_path / "perf.data").exists()

"""Time off the CPU, against what a program measures of itself."""

import pytest

from support.processes import serving, state_of, wait_until
from support.tools import BARE, fold, perflame, tool


def measured(output):
    return {name: float(milliseconds) * 1e6 for name, milliseconds in map(str.split, output.splitlines())}


def check_times(path, truth):
    wall, off_cpu = (fold(path, "--clock", clock, weight="period") for clock in ("wall", "off-cpu"))
    assert {name: wall.through(name).total() for name in truth} == pytest.approx(truth, rel=0.05)
    for name in ("sleeps", "waits_for_lock"):
        assert off_cpu.through(name).total() == pytest.approx(truth[name], rel=0.05)
    assert fold(path, weight="period").through("computes").total() == pytest.approx(300e6, rel=0.1)


@pytest.mark.parametrize("option", ["--off-cpu", "--sched"])
def test_our_recordings(recorder, root, waits, tmp_path, option):
    done = perflame("record", option, "--", waits, "phases", cwd=tmp_path)
    check_times(tmp_path / "perf.data", measured(done.stdout))


def test_perfs_recordings(perf, root, waits, tmp_path):
    events = ["--switch-events", "-e", "cpu-clock/freq=999/", "-e", "context-switches/period=1/"]
    output = tool(
        *perf,
        "-o",
        "perf.data",
        *events,
        "-m",
        "1024",
        "--call-graph",
        "dwarf",
        waits,
        "phases",
        cwd=tmp_path,
        env=BARE,
    )
    check_times(tmp_path / "perf.data", measured(output))


def test_times_without_stacks_are_shown_as_that(perf, waits, tmp_path):
    output = tool(
        *perf, "-o", "perf.data", "--switch-events", "-e", "cpu-clock", "-g", waits, "phases", cwd=tmp_path, env=BARE
    )
    truth, stacks = measured(output), fold(tmp_path / "perf.data", "--clock", "off-cpu", weight="period")
    assert set(stacks) == {("[no stack]",)} and "perflame record --off-cpu" in stacks.warnings
    assert stacks.total() >= 0.95 * (truth["sleeps"] + 2 * truth["waits_for_lock"])  # its holder sleeps as long


def test_a_recording_without_switches_says_how_to_get_them(ours, known):
    assert "--off-cpu" in perflame("fold", ours(known, "family"), "--clock", "wall", status=1).stderr


@pytest.mark.parametrize("options", [(), ("-g",)])
def test_a_thread_that_never_wakes_is_shown_where_it_waits(recorder, root, waits, tmp_path, options):
    with serving(waits) as server:
        wait_until(lambda: state_of(server.pid) == "S")
        perflame("record", "--off-cpu", *options, "-p", server.pid, "--duration", "0.3", cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data", "--clock", "wall", weight="period")
    assert 300e6 <= stacks.total() < 600e6 and stacks.share("read") == 1
    assert options or stacks.share("main", "serve") == 1
    assert "context-switches" in tool("perf", "script", cwd=tmp_path, env=BARE)

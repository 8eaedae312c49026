"""Time off the CPU, against what a program measures of itself."""

import re
from pathlib import Path

import pytest

from support.clocks import Stopwatch, between
from support.processes import serving, started, state_of, wait_until
from support.synthetic import JIT, Event, Scene
from support.tools import BARE, PERFLAME, doctor, fold, need, perflame, tool


def measured(output):
    return {name: float(milliseconds) * 1e6 for name, milliseconds in map(str.split, output.splitlines())}


def check_times(folder, *recorder):
    with Stopwatch() as watch:
        truth = measured(tool(*recorder, "phases", cwd=folder, env=BARE))
    path = folder / "perf.data"
    wall, off_cpu = (fold(path, "--clock", clock, weight="period") for clock in ("wall", "off-cpu"))
    # No sample and no context switch stands for the time that the host steals from a running thread.
    assert wall.through("computes").total() == between(
        0.95 * truth["computes"] - watch.stolen, 1.05 * truth["computes"]
    )
    for name in ("sleeps", "waits_for_lock"):
        assert [wall.through(name).total(), off_cpu.through(name).total()] == pytest.approx([truth[name]] * 2, rel=0.05)
    assert fold(path, weight="period").through("computes").total() == pytest.approx(300e6, rel=0.1)


@pytest.mark.parametrize("option", ["--off-cpu", "--sched"])
def test_our_recordings(recorder, tracefs, waits, tmp_path, option):
    check_times(tmp_path, PERFLAME, "record", option, "--", waits)


def test_perfs_recordings(perf, root, waits, tmp_path):
    events = ["--switch-events", "-e", "cpu-clock/freq=999/", "-e", "context-switches/period=1/"]
    check_times(tmp_path, *perf, "-o", "perf.data", *events, "-m", "1024", "--call-graph", "dwarf", waits)


def test_a_range_of_times_cuts_the_waits_at_its_ends(ours, root, waits, tmp_path):
    """The program sleeps for 4 × 50 ms, so its waits fill any range in there. They do so in a text too."""
    path, text = ours(waits, "sleeps", options=("--off-cpu",)), tmp_path / "script"
    perflame("convert", path, "--clock", "off-cpu", "--to", "script", "-o", text)
    for source in (path, text):
        for time, length in [("60ms,70ms", 10e6), ("40ms,180ms", 140e6)]:
            total = fold(source, "--clock", "off-cpu", "--time", time, weight="period").total()
            assert total == between(length / 2, length)


def test_times_without_stacks_are_shown_as_that(perf, waits, tmp_path):
    output = tool(
        *perf, "-o", "perf.data", "--switch-events", "-e", "cpu-clock", "-g", waits, "phases", cwd=tmp_path, env=BARE
    )
    truth, stacks = measured(output), fold(tmp_path / "perf.data", "--clock", "off-cpu", weight="period")
    assert set(stacks) == {("[no stack]",)} and "perflame record --off-cpu" in stacks.warnings
    assert stacks.total() >= 0.95 * (truth["sleeps"] + truth["waits_for_lock"] + 250e6)  # the lock's holder sleeps


def test_a_recording_without_switches_says_how_to_get_them(ours, known):
    assert "--off-cpu" in perflame("fold", ours(known, "family"), "--clock", "wall", status=1).stderr


@pytest.mark.parametrize("options", [(), ("-g",)])
def test_a_thread_that_never_wakes_is_shown_where_it_waits(recorder, root, waits, tmp_path, options):
    with serving(waits) as server:
        wait_until(lambda: state_of(server.pid) == "S")
        with Stopwatch() as watch:
            perflame("record", "--off-cpu", *options, "-p", server.pid, "--duration", "0.3", cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data", "--clock", "wall", weight="period")
    assert stacks.total() == between(300e6, watch.elapsed) and stacks.share("read") == 1
    assert options or stacks.share("main", "serve") == 1
    assert "context-switches" in tool("perf", "script", cwd=tmp_path, env=BARE)


def test_warnings_and_the_doctor_weigh_waits_by_their_time(tmp_path):
    """One sample in 200 has no name, and it is a wait that takes nine tenths of the time."""
    scene = Scene(Event(), Event("offcpu-time", 1, 10))
    for _ in range(199):
        scene.sample(1, scene.at("works"), period=10**6)
    scene.sample(1, [JIT + (1 << 20)], event=1, period=9 * 199 * 10**6)
    arguments = scene.save(tmp_path)
    assert "100% of frames named" in perflame("report", *arguments).stdout
    said = perflame("report", *arguments, "--clock", "wall")
    assert "10.0% of frames named" in said.stdout and "10.0% of frames named" in said.stderr
    assert re.search(r"named +10.0%", perflame("doctor", *arguments, "--clock", "wall").stdout)
    by_count, by_time = doctor(*arguments), doctor(*arguments, "--clock", "wall")
    assert (by_count["unit"], by_count["samples"]) == ("samples", 199)
    assert (by_time["unit"], by_time["frames"]) == ("microseconds", {"all": 1_990_000, "named": 199_000})


def test_a_wait_goes_on_in_each_period_with_its_whole_stack(recorder, root, tmp_path):
    """Without optimisation, unwinding takes the frame pointer, which /proc does not show."""
    (tmp_path / "stuck.c").write_text("#include <unistd.h>\nvoid stuck(void) { pause(); }\nint main(void) { stuck(); }")
    tool(need("gcc"), "-o", "stuck", "stuck.c", cwd=tmp_path)

    def periods():
        return sorted(tmp_path.glob("perf.data.*Z"))

    with started(PERFLAME, "record", "--off-cpu", "--every", "200ms", "./stuck", cwd=tmp_path) as recording:
        children = Path(f"/proc/{recording.pid}/task/{recording.pid}/children")
        wait_until(lambda: periods() and all(state_of(int(pid)) == "S" for pid in children.read_text().split()))
        first = len(periods()) + 1
        wait_until(lambda: len(periods()) > first + 2)
        recording.terminate()
        recording.wait(30)
    for path in periods()[first : first + 2]:
        stacks = fold(path, "--clock", "off-cpu", weight="period")
        assert stacks.total() > 0 and stacks.share("_start") == stacks.share("main", "stuck") == 1


def test_a_program_that_waits_is_not_told_to_repeat_itself(recorder, root, tmp_path):
    said = perflame("run", "--off-cpu", "-F", 500, "--", "sleep", 0.4, cwd=tmp_path).stderr
    assert "waited in" in said and "-r 100" not in said


def test_the_browser_opens_on_call_sites(ours, root, waits, terminal):
    path = ours(waits, "sleeps", options=("--off-cpu",))
    terminal.start(f"{PERFLAME} report --tui --clock off-cpu {path}")
    terminal.expect(r"waited in +call site\n[\s\S]* usleep +sleeps at waits.c:\d+")
    terminal.expect(r"Callers of sleeps[\s\S]*main", "/", "sleeps at", "Enter", "Enter")
    terminal.expect("^Functions", "Tab")
    terminal.expect("^Where threads waited", "Tab", "Tab")

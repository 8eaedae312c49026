"""The viewer on programs that wait, stall and change their names."""

import json
import shutil

import pytest

from support.processes import serving, state_of, wait_until
from support.tools import perflame, report
from support.viewer import as_shown, number

MILLISECOND = 10**6


@pytest.fixture
def stall(ours, root, tracefs, waits):
    """It ends by waiting for a lock that a second thread holds while it sleeps for 250 ms."""
    return ours(waits, "phases", options=("--sched",))


def walk_stretches(viewer):
    """The tooltips along the cursor's row of Thread states."""
    tooltips = []
    while len(tooltips) < 2 or tooltips[-1] != tooltips[-2]:
        viewer.browser("keyboard.press", "ArrowLeft")
        tooltips.append(viewer.text("#tooltip"))
        if "sleeps" in tooltips[-1]:
            break
    return tooltips


@pytest.mark.firefox
def test_a_range_within_a_stall_is_filled_by_it(viewer, stall):
    viewer.open(stall, fragment="view=chart&clock=off-cpu")
    box = max((box for box in viewer.boxes() if box.name == "waits_for_lock"), key=lambda box: box.width)
    width = viewer.place("#chart-ruler")["width"]
    viewer.drag("#chart-ruler", (box.x + 0.3 * box.width) / width, (box.x + 0.7 * box.width) / width)
    time = viewer.state()["time"]
    start, end = (int(moment.replace(".", "")) for moment in time.split(","))
    expected = report(stall, "--clock", "off-cpu", "--time", time)
    assert expected["waits_for_lock"][1] == end - start
    viewer.press("2")
    shown = viewer.functions()
    assert "waits_for_lock" in shown and shown == {name: as_shown(expected[name]) for name in shown}
    threads = report(stall, "--clock", "off-cpu", "--time", time, "--by", "thread")
    whole = sum(own for own, _ in threads.values())
    assert {name: float(share.strip("%")) for name, share in viewer.rows("#tracks")[1:]} == {
        name: pytest.approx(100 * own / whole, abs=0.1) for name, (own, _) in threads.items()
    }


@pytest.mark.unsanitized
def test_the_address_takes_every_form_of_time(viewer, stall):
    viewer.open(stall, fragment="view=functions&clock=wall")
    viewer.drag("#tracks .lane", 0.2, 0.6)
    start, end = viewer.state()["time"].split(",")
    for time in ("200ms,0.6s", ",400000us", ".35,", f"{start},", f",{end}", "0.001m,450000000ns", "0.0001h,1d"):
        viewer.do("evaluate", f"location.hash = 'view=functions&clock=wall&time={time}'")
        viewer.wait_until(f"location.hash.endsWith('{time}')")
        said = perflame("report", stall, "--clock", "wall", "--time", time, "--json", status=(0, 1)).stdout
        whole = sum(row["self"] for row in json.loads(said)["rows"]) if said else 0
        assert number(viewer.text("#weight").partition(": ")[2].partition(", ")[0]) == as_shown(whole), time
    viewer.load("time=50,60")
    assert "No samples here" in viewer.text("main")


@pytest.mark.unsanitized
def test_states_tell_what_a_thread_blocked_on_and_keep_its_waker(viewer, stall):
    viewer.open(stall, fragment="view=states")
    main, holder = (row[0] for row in viewer.rows("#state-list"))
    viewer.click_row("#state-list", main)
    assert viewer.chips() == [main] and [row[0] for row in viewer.rows("#state-list")] == [main, holder]
    tooltips = walk_stretches(viewer)
    [locked] = [text for text in tooltips if "pthread_mutex_lock ← waits_for_lock" in text]
    assert f"Woken by\n{holder}" in locked and "futex" in locked
    assert "usleep ← sleeps" in tooltips[-1] and any("running" in text for text in tooltips)
    viewer.press("ArrowRight")
    assert viewer.text("#tooltip") == tooltips[-2]


@pytest.mark.unsanitized
def test_a_thread_that_renames_itself_has_one_track(viewer, ours, waits):
    path = ours(waits, "renames_itself")
    threads = report(path, "--by", "thread")
    [name] = [name for name in threads if name.startswith("renamed-")]
    viewer.open(path, fragment="view=functions&search=renames_itself")
    assert len(threads) > 1 and viewer.rows("#tracks") == [[name, "100%"]]
    viewer.click_row("#tracks", name)
    expected = report(path, "--tid", name.rpartition("/")[2])["renames_itself"]
    assert viewer.chips() == [name] and viewer.functions() == {"renames_itself": as_shown(expected)}
    viewer.press("3")
    lengths = [number(next(iter(box.facts.values()))) for box in viewer.boxes() if box.name == "renames_itself"]
    assert sum(lengths) > 0.8 * expected[1]


@pytest.mark.unsanitized
def test_the_timeline_leaves_a_thread_that_was_idle_in_the_range(viewer, ours, waits):
    path = ours(waits, "hands_over")
    first, second = list(report(path, "--by", "thread"))[:2]
    viewer.open(path, fragment="view=chart")
    assert viewer.text("#chart-thread") == first
    viewer.load("view=chart&search=takes_over")
    end = max(box.x + box.width for box in viewer.boxes() if box.name == "spin" and box.width > 3)
    viewer.drag("#chart-ruler", (1 + end / viewer.place("#chart-ruler")["width"]) / 2, 0.99)
    assert "takes_over" in report(path, "--time", viewer.state()["time"])
    assert viewer.text("#chart-thread") == second and "takes_over" in [box.name for box in viewer.boxes()]


def test_trust_judges_the_clock_that_is_shown(viewer, ours, root, build, waits, tmp_path):
    """Hundreds of samples are in code that has names, and four long waits in code that has none."""
    idle = shutil.copy(build("waits.c", "-s"), tmp_path / "idle")
    path = ours(waits, "computes_and_runs", idle, "sleeps", options=("--off-cpu",))
    viewer.open(path, fragment="view=trust")
    assert all(float(share.strip("%")) < 5 for share in viewer.shares_mended(f"{idle} is stripped"))
    for clock in ("wall", "off-cpu"):
        viewer.do("click", f"[data-field=clock][value={clock}]")
        modules = report(path, "--clock", clock, "--by", "module")
        expected = 100 * modules["idle"][1] / sum(own for own, _ in modules.values())
        [share] = viewer.shares_mended(f"{idle} is stripped")
        assert float(share.strip("%")) == pytest.approx(expected, abs=2)
        assert viewer.read("document.querySelector('#trust-tab').classList.contains('doubtful')") == (expected >= 10)


def test_an_idle_process_opens_on_the_wall_clock(viewer, recorder, root, waits, tmp_path):
    path = tmp_path / "perf.data"
    with serving(waits) as process:
        wait_until(lambda: state_of(process.pid) == "S")
        perflame("record", "--off-cpu", "-e", "cpu-clock", "-p", process.pid, "-o", path, "--duration", "0.2")
    expected = report(path, "--clock", "wall")
    viewer.open(path, fragment="view=functions")
    assert viewer.text("#clocks [aria-pressed=true]") == "Wall" and expected["serve"][1] > 190 * MILLISECOND
    assert viewer.functions()["serve"] == as_shown(expected["serve"])
    viewer.drag("#tracks .lane", 0.25, 0.75)
    assert viewer.functions()["serve"][1] == pytest.approx(expected["serve"][1] / 2, rel=0.02)
    viewer.do("click", "[data-field=clock][value=cpu]")
    assert viewer.text("#weight") == "cpu-clock: 0 ns" and "No samples here" in viewer.text("main")
    viewer.open(path, "--event", "context-switches")
    assert viewer.text("#weight").startswith("context-switches")
    assert not viewer.read("document.querySelector('#clocks [aria-pressed=true]')")

"""The viewer's views along time: the flame chart, thread states and CPUs."""

import json

import pytest

from support.clocks import Stopwatch
from support.rig import stepped
from support.synthetic import FREQUENCY, Event, Scene
from support.tools import perflame, report
from support.tracepoints import Traced
from support.traces import Machine
from support.viewer import BOX_HEIGHT, as_shown, number

MILLISECOND = 10**6


def schedule(*arguments):
    rows = json.loads(perflame("report", "--sched", "--json", *arguments).stdout)["rows"]
    return {f"{row['name']}-{row['pid']}" + (f"/{row['tid']}" if "tid" in row else ""): row for row in rows}


def check_states(viewer, *arguments):
    """Gives how many threads it has compared."""
    expected, rows = schedule(*arguments), viewer.rows("#state-list")
    for name, *figures in rows:
        row = expected[name]
        times = [row[field] for field in ("run_ns", "wait_ns", "longest_wait_ns", "blocked_ns")]
        assert [number(figure) for figure in figures] == [*map(as_shown, times), row["switches"]], name
    return len(rows)


def sweep(viewer, table, row, points, height=10):
    """The tooltips along a lane."""
    lane = viewer.place(f"{table} .lane")
    return [viewer.tooltip_at(lane["x"] + lane["width"] * share, lane["y"] + 22 * row + height) for share in points]


@pytest.fixture
def phases(tmp_path):
    """One thread parses for 30 ms, emits for 20, pauses for 20 and parses for 30. Another sorts for 10."""
    scene = Scene()
    scene.name(1, "helper", tid=2)
    start = scene.clock + 1000
    for moment, name in enumerate(["parse"] * 30 + ["emit"] * 20 + [None] * 20 + ["parse"] * 31):
        tid, name = (1, name) if name else (2, "sort" if moment < 60 else None)
        if name:
            scene.sample(1, scene.at("run", name), tid=tid, period=MILLISECOND, time=start + moment * MILLISECOND)
    return scene.save(tmp_path)


def test_traced_calls_lie_above_the_samples(viewer, tmp_path):
    scene = Scene()
    start = scene.clock + 1000
    for moment in range(101):
        scene.sample(1, scene.at("run", "parse"), period=MILLISECOND, time=start + moment * MILLISECOND)
    scene.probed_function(0, "handle")
    hits = ((10, 0, 900), (20, 0, 800), (25, 1, 800), (40, 1, 900), (80, 0, 900))
    scene.probe_hits(1, [(start + moment * MILLISECOND, kind, 0, frame) for moment, kind, frame in hits])
    viewer.open(*scene.save(tmp_path))
    viewer.do("click", "text=Timeline")
    boxes = viewer.boxes()
    assert [(box.y, next(iter(box.facts.items()))) for box in boxes if box.name == "handle"] == [
        (0, ("Traced call", "30.0 ms")),
        (0, ("Not timed", "it was open at the end")),
        (BOX_HEIGHT, ("Traced call", "5.00 ms")),
    ]
    assert [box.y for box in boxes if box.name == "parse"] == [5 * BOX_HEIGHT]


def test_the_chart_is_in_the_order_of_time(viewer, phases):
    viewer.open(*phases)
    viewer.do("click", "text=Timeline")
    leaves = [box for box in viewer.boxes() if box.y == 2 * BOX_HEIGHT]
    assert [(box.name, list(box.facts.values())[0]) for box in leaves] == [
        ("parse", "30.0 ms"),
        ("emit", "20.0 ms"),
        ("parse", "30.0 ms"),
    ]
    canvas = viewer.place("#chart-boxes canvas")
    assert [box.x / canvas["width"] for box in leaves] == pytest.approx([0, 0.3, 0.7], abs=0.005)
    viewer.do("mouse.click", canvas["x"] + 0.4 * canvas["width"], canvas["y"] + 2.5 * BOX_HEIGHT)
    start, end = map(float, viewer.state()["time"].split(","))
    assert (start, end) == pytest.approx((100.03, 100.05), abs=1e-4)
    viewer.drag("#chart-ruler", 0.27, 0.77)
    assert viewer.text("#weight") == "cpu-clock: 10.0 ms, 10 samples"
    viewer.press(*"]" * 6, "2")
    assert viewer.functions() == report(*phases, "--time", viewer.state()["time"]) and "sort" in viewer.functions()
    viewer.press("3", "Escape")
    viewer.click_row("#tracks", "helper-1/2")
    assert [box.name for box in viewer.boxes()] == ["[truncated]", "run", "sort"]


@pytest.mark.firefox
def test_the_wheel_zooms_about_the_pointer_and_keys_choose_a_thread(viewer, phases):
    viewer.open(*phases, fragment="view=chart")
    ruler = viewer.place("#chart-ruler")
    viewer.browser("mouse.move", ruler["x"] + 0.4 * ruler["width"], ruler["y"] + 50)
    viewer.browser("keyboard.down", "Control")
    for _ in range(6):
        viewer.do("mouse.wheel", 0, -100)
    viewer.browser("keyboard.up", "Control")
    viewer.do("waitForURL", "**/*time=*")
    assert [box.name for box in viewer.boxes()] == ["[truncated]", "run", "emit"]
    viewer.do("focus", "#tracks")
    viewer.press("End", "Enter")
    assert viewer.text("#chart-thread") == "helper-1/2"


@pytest.mark.parametrize(
    "names, drawn, sampled_for",
    [("aab", "a", 4e6), ("abc", "Too narrow to draw", 6e6)],
    ids=["most", "none"],
)
def test_the_chart_draws_what_most_of_a_pixel_shares(viewer, tmp_path, names, drawn, sampled_for):
    scene = Scene()
    for turn in range(6000):
        scene.sample(1, scene.at("run", names[turn % 3]), period=1000)
    viewer.browser("setViewportSize", {"width": 600, "height": 600})
    viewer.open(*scene.save(tmp_path), fragment="view=chart")
    boxes = viewer.boxes()
    assert [box.name for box in boxes] == ["[truncated]", "run", drawn]
    assert number(next(iter(boxes[-1].facts.values()))) == pytest.approx(sampled_for, rel=0.01)


def test_states_of_a_program_with_known_sleeps(viewer, ours, tracefs, waits):
    """It sleeps for 4 × 50 ms, and then waits for a lock that a second thread holds while it sleeps for 250 ms."""
    with Stopwatch() as watch:
        path = ours(waits, "phases", options=("--sched",))
    viewer.open(path, fragment="view=states")
    assert check_states(viewer, path) == 2
    main, holder = viewer.rows("#state-list")
    assert number(main[1]) == watch.on_cpu(300 * MILLISECOND, rel=0.15)
    assert number(holder[4]) >= 249 * MILLISECOND and number(main[4]) + number(main[2]) >= 440 * MILLISECOND
    shares = [1 - step / 100 for step in range(1, 50)]
    asleep = next(share for share in shares if "blocked" in sweep(viewer, "#state-list", 1, [share])[0])
    [waiting] = sweep(viewer, "#state-list", 0, [asleep])
    assert "blocked" in waiting and f"Woken by\n{holder[0]}" in waiting
    assert "not recorded" not in waiting
    viewer.drag("#state-list .lane", 0.1, asleep)
    assert check_states(viewer, path, "--time", viewer.state()["time"]) == 2


def test_a_wake_up_that_was_not_recorded_is_told(viewer, ours, root):
    """The timer's interrupt comes while another program, or none, runs."""
    path = ours("/bin/sleep", "0.5", options=("--sched",))
    [row] = schedule(path).values()
    viewer.open(path, fragment="view=states")
    [asleep] = sweep(viewer, "#state-list", 0, [0.5])
    assert row["unseen_wakeups"] and "blocked" in asleep and "not recorded" in asleep


def test_names_stay_text_in_the_schedule(viewer, ours, root, waits, tmp_path):
    """The kernel names a process after the link that started it, in 15 bytes."""
    name = "<img src=x>'\"&"
    (tmp_path / name).symlink_to(waits)
    viewer.open(ours(tmp_path / name, "phases", options=("--sched",)), fragment="view=states")
    shares = [1 - step / 50 for step in range(1, 50)]
    for key, table, tooltip in [("4", "#state-list", f"Woken by\n{name}-"), ("5", "#usage-list", f"{name}-")]:
        viewer.press(key)
        assert viewer.rows(table)[0][0].startswith(f"{name}-")
        assert any(tooltip in sweep(viewer, table, 0, [share])[0] for share in shares)
        assert any(text.startswith(f"{name}-") for text in viewer.export().itertext())
        viewer.click_row(table, viewer.rows(table)[0][0])
        assert viewer.read("document.images.length") == 0
        viewer.press("Escape")


def test_interrupts_are_shown_on_their_cpu(viewer, ours, root, waits):
    viewer.open(ours(waits, "phases", options=("--sched",)), fragment="view=cpus")
    cpus = viewer.rows("#cpu-list")
    busiest = max(range(len(cpus)), key=lambda row: number(cpus[row][2]))
    tooltips = (sweep(viewer, "#cpu-list", busiest, [step / 400], height=19)[0] for step in range(400))
    assert any(f"interrupt on {cpus[busiest][0]}" in text for text in tooltips)


def test_a_usage_of_many_cpus_fits_its_column(viewer, tmp_path):
    traced = Traced().threads(server=10)
    for cpu in range(12):
        traced.name(10, "server", tid=11 + cpu, time=0)
        traced.switch(0, cpu, 0, 0, 11 + cpu)
        traced.hit(1000 if cpu else 123, cpu, 11 + cpu, "sched:sched_switch", 11 + cpu, 1, 0, pid=10)
    viewer.open(traced.save(tmp_path), fragment="view=cpus")
    assert viewer.rows("#usage-list")[0][:2] == ["server-10", "1112%"]
    cell = "document.querySelector('#usage-list .row').children[1]"
    assert viewer.read(f"{cell}.scrollWidth <= {cell}.clientWidth")


def test_a_ctf_trace_shows_its_schedule(viewer, corpus):
    trace = corpus / "ctf" / "perf-taskset2"
    viewer.open(trace)
    assert check_states(viewer, trace) > 5
    viewer.do("click", "nav >> text=CPUs")
    processes, usage = schedule(trace, "--by", "process"), viewer.rows("#usage-list")
    assert {name: number(running) for name, _, running in usage} == {
        name: as_shown(row["run_ns"]) for name, row in processes.items()
    }
    cpus = viewer.rows("#cpu-list")
    for name, _, running in cpus:
        threads = schedule(trace, "--cpu", name.split()[1]).values()
        assert number(running) == as_shown(sum(thread["run_ns"] for thread in threads))
    busiest = max(range(len(cpus)), key=lambda row: number(cpus[row][2]))
    assert any(
        f"running on {cpus[busiest][0]}" in text for text in sweep(viewer, "#cpu-list", busiest, [0.3, 0.5, 0.7])
    )


def test_the_chart_of_a_hardware_trace_has_each_call(viewer, build, tmp_path):
    """Single-stepping tells which calls there were."""
    program = stepped(build("traced.c", "-Wl,-z,now"), "threads", marked_in="main")
    path = Machine(program.history, cpus=2).save(tmp_path)
    viewer.open(path, fragment="view=chart")
    boxes = viewer.boxes()
    assert [box.name for box in boxes].count("pthread_create") == 2
    first, second = (box for box in boxes if box.name == "pthread_create")
    assert second.x - first.x - first.width <= 2  # back to back, which samples would have merged
    viewer.press("2")
    whole, shown = report(path), viewer.functions()
    assert len(shown) > 20 and shown == {name: as_shown(whole[name]) for name in shown}
    viewer.drag("#tracks .lane", 0.1, 0.5)
    part, shown = report(path, "--time", viewer.state()["time"]), viewer.functions()
    assert all(shown[name] == pytest.approx(part[name], rel=0.01, abs=2) for name in ("pthread_create", "start_thread"))
    assert shown["pthread_create"][1] < whole["pthread_create"][1]


def test_a_burst_of_tiny_periods_takes_no_more_time_than_passed(viewer, tmp_path):
    scene = Scene(Event("cycles", 0, 0, flags=(FREQUENCY,), period=1000), Event("offcpu-time", 1, 10))
    start = 101 * 10**9
    for i in range(20):
        scene.sample(1, scene.at("main", "wakes"), period=1 + i, time=start + 10_000 * i)
    for i in range(10, 20):
        scene.sample(1, scene.at("main", "works"), period=3 * MILLISECOND, time=start + i * MILLISECOND)
    scene.sample(1, scene.at("main", "sleeps"), event=1, period=5 * MILLISECOND, time=start + 20 * MILLISECOND)
    arguments = scene.save(tmp_path)
    viewer.open(*arguments, fragment="view=functions&clock=wall")
    expected = report(*arguments, "--clock", "wall")
    assert viewer.functions() == {name: as_shown(weights) for name, weights in expected.items()}
    viewer.press("3")
    lengths = {box.name: next(iter(box.facts.values())) for box in viewer.boxes()}
    assert (lengths["wakes"], lengths["works"]) == ("200 µs", "10.0 ms")

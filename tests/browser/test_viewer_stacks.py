"""The viewer's flame graph and functions, against what the command line prints with the same filters."""

import itertools
import random
from collections import Counter

import pytest

from support.synthetic import JIT, Event, Scene
from support.tools import PROGRAMS, fold, perflame, report
from support.viewer import BOX_HEIGHT, as_shown, number

pytestmark = pytest.mark.unsanitized

NAMES = ["parse", "lex", "emit", "table<int>::find(int)", "table<char>::find(char)"]
THREADS = [(1, 1), (1, 11), (1, 12), (2, 2)]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two events in four threads of two processes. Their weights are counts, which the page shows with all digits."""
    scene, chance = Scene(Event("cycles", 0, 0), Event("instructions", 0, 1)), random.Random(7)
    scene.name(1, "worker", tid=11)
    scene.name(1, "worker", tid=12)
    scene.name(2, "app")
    scene.map(2, JIT, 1 << 30, "//anon")
    for _ in range(300):
        pid, tid = chance.choice(THREADS)
        stack = scene.at("run", *chance.choices(NAMES, k=chance.randrange(4)))
        scene.sample(pid, stack, tid=tid, event=chance.randrange(2), period=chance.randrange(1000, 2000))
    return scene.save(tmp_path_factory.mktemp("mixed"))


def as_graph(stacks, change=lambda stack: stack):
    graph = Counter()
    for stack, weight in stacks.items():
        path = tuple(change(stack))
        graph.update({path[:depth]: weight for depth in range(1, len(path) + 1)})
    return graph


def test_functions_equal_the_report_under_each_filter(viewer, mixed):
    viewer.open(*mixed)
    viewer.do("click", "text=Functions")
    assert viewer.functions() == report(*mixed)
    viewer.drag("#tracks .lane", 0.3, 0.8)
    options = ["--time", viewer.state()["time"]]
    assert viewer.functions() == report(*mixed, *options) != report(*mixed)
    threads = report(*mixed, *options, "--by", "thread")
    whole = sum(weight for weight, _ in threads.values())
    assert dict(viewer.rows("#tracks")[1:]) == {name: f"{own / whole:.1%}" for name, (own, _) in threads.items()}
    viewer.click_row("#tracks", "worker-1/11")
    assert viewer.functions() == report(*mixed, *options, "--tid", 11)
    viewer.click_row("#tracks", "app-2/2", "Control")
    options += ["--tid", "2,11"]
    assert viewer.functions() == report(*mixed, *options)
    viewer.do("selectOption", "#event", "instructions")
    viewer.do("click", "text=Short names")
    expected = report(*mixed, *options, "--event", "instructions", "--short-names")
    assert viewer.functions() == expected and "table::find" in expected
    viewer.load(viewer.fragment())
    assert viewer.functions() == expected


def test_sorting_callers_and_callees(viewer, mixed):
    viewer.open(*mixed, fragment="view=functions")
    expected, stacks = report(*mixed), fold(*mixed, weight="period")
    assert list(viewer.functions()) == list(expected)
    viewer.do("click", "#function-list button:text('Total')")
    assert list(viewer.functions()) == sorted(expected, key=lambda name: -expected[name][1])
    for _ in range(2):
        viewer.do("click", "#function-list button:text('Function')")
    assert list(viewer.functions()) == sorted(expected, reverse=True)
    viewer.click_row("#function-list", "lex")
    callers, callees = ({row[2]: number(row[1]) for row in viewer.rows(table)} for table in ("#callers", "#callees"))
    assert callers == {name: stacks.through(name, "lex").total() for name in ["run", *NAMES]}
    assert callees == {name: stacks.through("lex", name).total() for name in NAMES}
    viewer.click_row("#callers", "emit")
    assert viewer.text("#chosen") == "emit"
    assert f"{expected['lex'][1]:,}" in viewer.export().itertext()


def test_each_form_of_the_graph_equals_the_folded_stacks(viewer, mixed):
    viewer.open(*mixed)
    for group in ("thread", "process", "none", "comm"):
        viewer.do("selectOption", "[data-field=group]", group)
        stacks = fold(*mixed, weight="period", group=group)
        assert viewer.graph() == as_graph(stacks)
    viewer.do("click", "text=Icicle")
    assert viewer.graph() == as_graph(stacks) and next(box.y for box in viewer.boxes() if box.name == "all") == 0
    viewer.press("i")
    assert viewer.graph() == as_graph(stacks, lambda stack: (stack[0], *reversed(stack[1:])))
    viewer.press("i", "r")
    assert viewer.graph() == as_graph(stacks, lambda stack: (name for name, _ in itertools.groupby(stack)))


@pytest.mark.firefox
def test_the_canvas_shows_what_is_exported(viewer, mixed):
    viewer.open(*mixed, "--group", "none")
    fills = set()
    for _ in ("light", "dark"):
        (x, y), canvas = viewer.middle_of("parse"), viewer.place("#flame canvas")
        place = f"{x - canvas['x']}, {y - canvas['y'] - 8}, 1, 1"
        pixel = viewer.read(f"""(() => {{
            const copy = new OffscreenCanvas(2000, 2000).getContext("2d");
            copy.drawImage(document.querySelector("#flame canvas"), 0, 0);
            return [...copy.getImageData({place}).data];
        }})()""")
        fills.add(fill := next(box.fill for box in viewer.boxes() if box.name == "parse"))
        assert f"#{bytes(pixel[:3]).hex()}" == fill
        viewer.do("click", "#theme")
    assert len(fills) == 2
    stacks = fold(*mixed).through("run", "parse")
    assert f"{stacks.total()} samples" in viewer.tooltip_at(x, y)


def test_zoom_back_links_and_keys(viewer, mixed):
    viewer.open(*mixed, "--group", "none")
    whole = viewer.graph()
    viewer.do("mouse.click", *viewer.middle_of("lex"))
    below = ("[truncated]", "run", "lex")
    zoomed = {path: weight for path, weight in whole.items() if path[:3] == below[: len(path)]}
    assert viewer.graph() == zoomed
    assert len({box.width for box in viewer.boxes() if box.name in ("all", "run")}) == 1
    link = viewer.fragment()
    viewer.do("goBack")
    assert viewer.graph() == whole
    viewer.load(link)
    assert viewer.graph() == zoomed
    viewer.press("Escape")
    assert "zoom" not in viewer.state()
    viewer.load("")
    viewer.press(*["ArrowUp"] * 4, *["ArrowLeft"] * 4, "ArrowRight")
    assert viewer.text("#tooltip b") == "lex"
    viewer.press("Enter")
    assert viewer.fragment() == link
    viewer.press("2")
    assert viewer.text("#chosen") == "lex"


def test_search_matches_what_focus_keeps(viewer, mixed):
    viewer.open(*mixed)
    whole = report(*mixed)["run"][1]
    for typed, pattern in [("^(parse|lex)$", "^(parse|lex)$"), ("find(c", r"find\(c")]:
        viewer.press("Escape", "/")
        viewer.do("keyboard.type", typed)
        assert viewer.text("#matched") == f"Matched: {report(*mixed, '--focus', pattern)['run'][1] / whole:.1%}"
    fills = {box.name: box.fill for box in viewer.boxes()}
    assert fills.pop(NAMES[-1]) not in fills.values()
    viewer.do("click", "text=Functions")
    assert list(viewer.functions()) == NAMES[-1:]


def test_inlined_frames_and_hot_lines_of_a_real_program(viewer, record, known):
    path = record(known, "split")
    viewer.open(path, "--source", "--weight", "samples", fragment="view=functions&search=^(count_to|heavy|light)$")
    for options in ([], ["--no-inline"]):
        expected = report(path, "--weight", "samples", *options)
        assert viewer.functions() == {
            name: expected[name] for name in ("count_to", "heavy", "light") if name in expected
        }
        viewer.press("n")
    viewer.click_row("#function-list", "count_to")
    lines, source = report(path, "--by", "line"), (PROGRAMS / "spin.h").read_text().split("\n")
    whole = sum(own for own, _ in lines.values())
    heading, *rows = viewer.rows("#lines")
    assert heading[3].endswith("spin.h") and all(text == source[int(line) - 1] for _, _, line, text in rows if line)
    shares = {f"{heading[3]}:{line}": float(own.strip("%")) for own, _, line, _ in rows if own}
    assert shares == {name: pytest.approx(100 * lines[name][0] / whole, abs=0.11) for name in shares}
    assert sum(shares.values()) > 50


def test_each_clock_equals_the_report(viewer, ours, root, waits):
    path = ours(waits, "phases", options=("--sched",))
    viewer.open(path, fragment="view=functions&search=^(computes|sleeps|waits_for_lock|holds_lock)$")
    viewer.drag("#tracks .lane", 0.02, 0.98)
    for clock in ("off-cpu", "wall", "cpu"):
        viewer.do("click", f"[data-field=clock][value={clock}]")
        expected, shown = report(path, "--clock", clock, "--time", viewer.state()["time"]), viewer.functions()
        assert shown == {name: as_shown(expected[name]) for name in shown}
        assert ("computes" if clock == "cpu" else "sleeps") in shown
    assert "cpu-clock" in viewer.text("#weight")
    perflame("flame", path, "--clock", "wall", "-o", viewer.path)
    viewer.load("")
    assert viewer.text("#weight").startswith("cpu-clock + off-cpu")


def test_a_very_deep_stack_is_cut_and_still_counted(viewer, tmp_path):
    (tmp_path / "deep").write_text(f"{'f;' * 300_000}leaf 3\nother 1\n")
    viewer.open(tmp_path / "deep")
    assert viewer.place("#flame-boxes .content")["height"] <= 100_001 * BOX_HEIGHT
    viewer.scroll("#flame-boxes", 0)
    top = viewer.place("#flame canvas")
    tooltip = viewer.tooltip_at(top["x"] + 50, top["y"] + BOX_HEIGHT / 2)
    assert tooltip.startswith("Too deep to draw") and "75.0%" in tooltip
    viewer.search("leaf")
    assert viewer.matched() == 75


def test_an_export_cuts_very_long_names(viewer, tmp_path):
    scene = Scene()
    for caller in range(100):
        scene.sample(1, scene.at(f"caller{caller}", *[f"start{'x' * 20_000}end"] * 20))
    viewer.open(*scene.save(tmp_path))
    names = [box.name for box in viewer.boxes() if box.name.startswith("startx") and box.name.endswith("xend")]
    assert len(names) == 2000 and sum(map(len, names)) <= 1 << 24

"""Menus, keys, scrolling and history in the viewer, on real recordings."""

import itertools
import re
from collections import Counter
from urllib.parse import quote

import pytest

from support.tools import fold, report
from support.viewer import BOX_HEIGHT, SVG

pytestmark = pytest.mark.unsanitized

CHOSEN = "llvm::InstCombinePass::run"
SAMPLES = ("--weight", "samples")


@pytest.fixture
def chosen(rustc):
    """The whole name of a function that has many callers and callees."""
    return next(name for name in report(rustc) if name.startswith(f"{CHOSEN}("))


@pytest.fixture
def split(record, known):
    return record(known, "split")


def test_sorting_and_searching_start_at_the_top(viewer, rustc):
    functions = report(rustc)
    viewer.open(rustc, fragment="view=functions")
    viewer.scroll("#function-list", 8000)
    viewer.do("click", "#function-list button:text('Total')")
    assert viewer.scrolled("#function-list") == 0
    assert functions[next(iter(viewer.functions()))][1] == max(total for _, total in functions.values())
    viewer.scroll("#function-list", 8000)
    viewer.search("llvm")
    assert viewer.scrolled("#function-list") == 0


def test_the_chosen_function_outlasts_names_and_lines_but_not_a_search(viewer, rustc, chosen, split):
    viewer.open(rustc, fragment=f"view=functions&function={quote(chosen)}")
    for expected in (CHOSEN, chosen):
        viewer.press("s")
        assert viewer.text("#chosen") == expected
    viewer.search("rustc_")
    assert viewer.text("#chosen") == next(iter(viewer.functions())) != chosen
    viewer.open(split, fragment="view=functions&function=light")
    viewer.press("l")
    assert viewer.text("#chosen").startswith("light (")
    viewer.click_row("#callers", viewer.rows("#callers")[0][2])
    caller = viewer.text("#chosen").partition(" (")[0]
    viewer.press("l")
    assert viewer.text("#chosen") == caller and fold(split).through(caller, "light")


def test_underlines_lie_below_the_matches(viewer, split):
    viewer.open(split, fragment="search=^light$")
    picture = viewer.export()
    boxes = [rect for rect in picture.iter(f"{SVG}rect") if len(rect)]
    match = max(
        (rect for rect in boxes if rect[0].text.startswith("light\n")), key=lambda rect: float(rect.get("width"))
    )
    lines = [rect for rect in picture.iter(f"{SVG}rect") if rect.get("height") == "2"]
    assert float(match.get("x")) > 500 and len(lines) > 3
    for line in lines:
        for size in ("x", "width"):
            assert float(line.get(size)) == pytest.approx(float(match.get(size)), abs=1)


def test_the_chip_of_a_zoom_goes_when_nothing_is_zoomed(viewer, split):
    viewer.open(split)
    viewer.do("mouse.click", *viewer.middle_of("light"))
    assert viewer.chips() == ["zoomed"]
    viewer.load(f"{viewer.fragment()}&group=none")
    assert viewer.chips() == [] and "heavy" in [box.name for box in viewer.boxes()]


def test_a_double_click_zooms_once(viewer, rustc):
    """A zoom scrolls the graph, which puts another frame under the pointer."""
    name = "LLVMRustOptimize"
    viewer.resize(1400, 500)
    viewer.open(rustc, "--group", "none")
    x, y = viewer.middle_of(name)
    viewer.do("mouse.click", x, y)
    link, canvas = viewer.fragment(), viewer.place("#flame canvas")
    places = (canvas["x"] + step for step in range(5, 1300, 50))
    x = next(x for x in places if viewer.tooltip_at(x, y).partition("\n")[0] not in ("", name, "Too narrow to draw"))
    # Firefox would count real clicks by their timing.
    viewer.do("dispatchEvent", "#flame canvas", "click", {"detail": 2, "clientX": x, "clientY": y})
    assert viewer.state()["function"] == name and viewer.fragment() == link


@pytest.mark.firefox
def test_the_menu_copies_hides_and_collapses(viewer, split):
    viewer.open(split, *SAMPLES)
    viewer.do("mouse.click", *viewer.middle_of("heavy"), {"button": "right"})
    viewer.do("click", "#menu >> text=Copy its name")
    viewer.press("/", "Control+v")
    assert viewer.read("document.querySelector('#search').value") == "heavy"
    viewer.press("Escape")
    for name, key in [("heavy", "h"), ("__libc_start_call_main", "m")]:
        viewer.do("mouse.move", *viewer.middle_of(name))
        viewer.press(key)
    assert viewer.chips() == ["hiding heavy", "collapsing libc.so.6"]
    assert not [path for path in viewer.graph() if path[-2:] == ("[libc.so.6]",) * 2]
    viewer.press("2")
    shown, expected = viewer.functions(), report(split, *SAMPLES, "--hide", "^heavy$")
    assert shown["[libc.so.6]"] == report(split, *SAMPLES, "--by", "module")["libc.so.6"]
    assert "heavy" not in shown and all(shown[name] == expected[name] for name in ("main", "light", "count_to"))
    viewer.press("Escape", "Escape")
    assert viewer.functions()["heavy"] == report(split, *SAMPLES)["heavy"]


@pytest.mark.firefox
def test_the_menu_of_a_row_is_worked_by_keys_and_shows_the_source(viewer, split):
    viewer.open(split, "--source")
    viewer.do("mouse.click", *viewer.middle_of("light"), {"button": "right"})
    viewer.press("ArrowUp", "Enter")
    assert viewer.text("#chosen") == "light" and any("light(" in row[3] for row in viewer.rows("#lines"))
    viewer.do("click", "#function-list [title=heavy]", {"button": "right"})
    viewer.press("f")
    assert viewer.chips() == ["focus on heavy"] and "light" not in viewer.functions()


def sum_levels(boxes, y):
    weights = Counter()
    for box in boxes:
        if box.y == y and box.name != "Too narrow to draw":
            weights[box.name] += box.weight
    return weights


def test_focus_and_sandwich_merge_all_calls_of_a_function(viewer, rustc, chosen):
    stacks = fold(rustc, group="comm").through(chosen)
    callers, callees = Counter(), Counter()
    for stack, weight in stacks.items():
        position = stack.index(chosen)
        callers[stack[position - 1]] += weight
        callees.update(dict.fromkeys(stack[position + 1 : position + 2], weight))
    assert len({stack[: stack.index(chosen)] for stack in stacks}) > 1
    viewer.open(rustc, *SAMPLES, fragment=f"view=functions&function={quote(chosen)}")
    viewer.press("w")
    boxes = viewer.boxes()
    [middle] = [box for box in boxes if box.name == chosen]
    assert middle.weight == stacks.total()
    assert sum_levels(boxes, middle.y - BOX_HEIGHT) == callers and sum_levels(boxes, middle.y + BOX_HEIGHT) == callees
    assert any(text.startswith(f"Callers above and callees below {CHOSEN}") for text in viewer.export().itertext())
    viewer.load(f"view=functions&function={quote(chosen)}")
    viewer.press("f")
    shown, expected = viewer.functions(), report(rustc, *SAMPLES, "--focus", rf"^\Q{chosen}\E$")
    assert len(shown) > 10 and shown == {name: expected[name] for name in shown}
    viewer.press("1")
    graph = viewer.graph()
    assert graph[(chosen,)] == stacks.total() and all(graph[chosen, name] == callees[name] for name in callees)


def test_enter_goes_from_match_to_match(viewer, split):
    viewer.open(split, fragment="search=^(heavy|light)$")
    viewer.press("/")
    for key, expected in [("Enter", "heavy"), ("Enter", "light"), ("Shift+Enter", "heavy")]:
        viewer.press(key)
        assert viewer.text("#tooltip b") == expected
    viewer.do("click", "text=Functions")
    viewer.press("/")
    names = list(viewer.functions())
    for expected in itertools.islice(itertools.cycle(names), 3):
        viewer.press("Enter")
        assert viewer.text("#chosen") == expected


@pytest.mark.firefox
def test_typing_is_one_step_and_back_restores_the_scrolling(viewer, rustc):
    viewer.open(rustc, fragment="view=functions")
    viewer.scroll("#function-list", 4400)
    viewer.press("/")
    for typed in ("l", "ll", "llv"):
        viewer.press(typed[-1])
        viewer.wait_until(f"location.hash.endsWith('search={typed}')")
    viewer.back()
    assert viewer.state() == {"view": "functions"} and viewer.scrolled("#function-list") == 4400
    viewer.do("click", "text=Flame graph")
    viewer.scroll("#flame-boxes", top := viewer.scrolled("#flame-boxes") - 5 * BOX_HEIGHT)
    viewer.press("ArrowUp", "ArrowUp", "ArrowUp")
    viewer.scroll("#flame-boxes", top)
    viewer.press("Enter")
    assert "zoom" in viewer.state() and viewer.scrolled("#flame-boxes") != top
    viewer.back()
    assert viewer.scrolled("#flame-boxes") == top


def test_a_changed_file_is_told_however_the_lines_are_scrolled(viewer, split, tmp_path):
    (tmp_path / "spin.h").write_text("// another text\n" * 200)
    viewer.resize(1400, 400)
    viewer.open(split, "--source-dir", tmp_path, fragment="view=functions&function=count_to")
    viewer.scroll("#lines", 1000)
    assert viewer.scrolled("#lines") > 0 and viewer.is_in_sight("#changed")
    assert re.fullmatch("Changed since the recording.*: spin.h", viewer.text("#changed"))
    viewer.load("view=functions&function=main")
    assert viewer.text("#changed") == ""

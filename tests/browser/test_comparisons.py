"""The picture and the page of `diff`, against its table."""

import json
import re
from xml.etree import ElementTree

import pytest

from support.tools import fold, perflame
from support.viewer import SVG, number

pytestmark = pytest.mark.sanitized_once
GONE = "ModuleToPostOrderCGSCCPassAdaptor"


@pytest.fixture
def sides(rustc, tmp_path):
    """The compiler, and the same without one pass that runs deep in its stacks."""
    for name, options in [("before", []), ("after", ["--exclude", GONE])]:
        perflame("fold", rustc, "--weight", "samples", *options, "-o", tmp_path / name)
    return tmp_path / "before", tmp_path / "after"


def changes(*arguments):
    return {row["name"]: row for row in json.loads(perflame("diff", "--json", *arguments).stdout)["rows"]}


@pytest.mark.firefox
@pytest.mark.unsanitized
def test_the_picture_opens_on_its_change_and_a_match_keeps_its_colour(viewer, sides, tmp_path):
    perflame("diff", *sides, "-o", tmp_path / "change.svg")
    viewer.resize(1200, 320)
    viewer.do("goto", (tmp_path / "change.svg").as_uri())
    observe = """[...document.querySelectorAll("#boxes g")].map(({ children: [title, rect] }) => {
        const { top, bottom } = rect.getBoundingClientRect();
        return [title.textContent, getComputedStyle(rect).fill, top > 116 && bottom < innerHeight];
    })"""
    boxes = viewer.read(observe)
    assert any("vanished; " in title and "beyond" in title and in_sight for title, _, in_sight in boxes)
    assert not boxes[0][2]
    viewer.search("llvm")
    assert [fill for _, fill, _ in viewer.read(observe)] == [fill for _, fill, _ in boxes]


def test_the_heading_names_the_largest_changes(tmp_path):
    (tmp_path / "before").write_text("main;parse 5000\nmain;emit 4000\nmain;same 1000\n")
    (tmp_path / "after").write_text("main;parse 2000\nmain;emit 6000\nmain;same 1000\nmain;check 1000\n")
    for other, headline in [
        ("after", "Largest changes, in points: parse -30.0, emit +20.0, check +10.0"),
        ("before", "No function changed beyond the noise"),
    ]:
        perflame("diff", "before", other, "-o", "change.svg", cwd=tmp_path)
        assert ElementTree.parse(tmp_path / "change.svg").findtext(f".//{SVG}text[@id='headline']") == headline


@pytest.mark.parametrize("options", [[], ["--absolute"]], ids=["shares", "absolute"])
def test_the_page_has_the_changes_of_the_table_and_of_the_picture(viewer, sides, tmp_path, options):
    expected, wholes = changes(*sides, *options), [fold(side).total() for side in sides]
    for output in (viewer.path, tmp_path / "change.svg"):
        perflame("diff", *sides, *options, "-o", output)
    viewer.resize(2000, 1000)
    viewer.load("view=functions&sort=Total ±")
    rows = viewer.rows("#function-list")
    for *figures, name, _ in rows:
        for part, (change, *shown) in [("self", figures[:3]), ("total", figures[3:])]:
            weights = [expected[name][part][side] for side in ("before", "after")]
            exact = (
                weights if options else [100 * weight / whole for weight, whole in zip(weights, wholes, strict=True)]
            )
            assert [number(text.strip("<%")) for text in shown] == pytest.approx(exact, abs=0.1), name
            assert number(change.strip("* ")) == pytest.approx(exact[1] - exact[0], abs=0.051), name
            assert change.startswith("*") == expected[name][part]["significant"], name
    assert any(GONE in row[6] and row[3].startswith("* -") for row in rows)
    viewer.press("1")
    picture = ElementTree.parse(tmp_path / "change.svg")
    real = {title.text.rpartition(" (")[0] for title in picture.iter(f"{SVG}title") if "beyond the noise" in title.text}
    assert {box.name for box in viewer.boxes() if "beyond" in box.facts["Change"]} == real != set()
    assert viewer.text("#headline") == picture.findtext(f".//{SVG}text[@id='headline']")
    viewer.press("i")
    assert "not tested" in viewer.text("#legend") and not any("noise" in box.facts["Change"] for box in viewer.boxes())
    viewer.press("w", "6")
    assert str(sides[1]) in viewer.text("#trust")


def write_repeats(folder):
    """steady and erratic have the same sums on each side, but only steady grows in every run."""
    runs = {
        "before": [(1000, 1000, 3), (1001, 1000, 4), (999, 1000, 3)],
        "after": [(1500, 100, 9), (1501, 100, 8), (1499, 100, 9), (1500, 5700, 9)],
    }
    for side, weights in runs.items():
        for i, (steady, erratic, rare) in enumerate(weights):
            lines = [f"main;steady {steady}", f"main;erratic {erratic}", f"main;rest;rare {rare}", "main;rest 90000"]
            (folder / f"{side}-{i}").write_text("\n".join(lines) + "\n")
    before, after = (sorted(folder.glob(f"{side}-*")) for side in runs)
    return [*before, "--vs", *after]


@pytest.fixture(params=["one recording", "repeats", "compare"])
def inputs(request, tmp_path):
    if request.param == "compare":
        request.getfixturevalue("recorder")
        costs = request.getfixturevalue("costs")
        commands = [f"{costs} 10 4", f"{costs} 5 16"]
        said = perflame("compare", "--json", "--fail-above=2", *commands, cwd=tmp_path, timeout=120, status=1).stdout
        return [tmp_path / json.loads(said)["folder"]]
    repeats = write_repeats(tmp_path)
    return repeats if request.param == "repeats" else [repeats[0], repeats[-1]]


def picture_of(path):
    """Each box's name with its figures, and its share of the width."""
    groups = [
        (group.findtext(f"{SVG}title"), float(group.find(f"{SVG}rect").get("width").strip("%")))
        for group in ElementTree.parse(path).iterfind(f".//{SVG}*[@id='boxes']/{SVG}g")
    ]
    return [(re.sub(r"\((new|vanished); ", "(", title), width / groups[0][1]) for title, width in groups]


@pytest.mark.parametrize("measure", ["--shares", "--absolute"])
def test_the_page_agrees_with_diff_however_the_sides_were_measured(viewer, inputs, tmp_path, measure):
    table = json.loads(perflame("diff", "--json", *inputs, measure).stdout)
    expected = {row["name"]: row for row in table["rows"]}
    for output in (viewer.path, tmp_path / "change.svg"):
        perflame("diff", *inputs, measure, "-o", output)
    viewer.resize(2000, 1000)
    viewer.load("view=functions")
    rows = viewer.rows("#function-list")
    assert any(row[0].startswith("*") for row in rows)
    for *figures, name, _ in rows:
        for part, (change, *shown) in [("self", figures[:3]), ("total", figures[3:])]:
            row = expected[name][part]
            assert change.startswith("*") == row["significant"], name
            if measure == "--shares":
                assert number(change.strip("* ")) == pytest.approx(row["change"], abs=0.051), name
                continue
            before, after = (row[side] / table[side]["runs"] for side in ("before", "after"))
            # The page rounds to a nanosecond, and then to three digits.
            exact = pytest.approx([after - before, before, after], rel=0.0055, abs=0.5)
            assert [number(text.strip("* ")) for text in (change, *shown)] == exact, name
    viewer.press("1")
    boxes, drawn = viewer.boxes(), picture_of(tmp_path / "change.svg")
    whole = max(box.width for box in boxes)
    wide = [box for box in boxes if "noise" in box.facts["Change"] and box.width > whole / 200]
    assert len(wide) >= 4
    for box in wide:
        title = "{} ({Before} before, {After} after: {Change})".format(box.name, **box.facts)
        assert (title, pytest.approx(box.width / whole, abs=0.002)) in drawn


def test_a_verdict_belongs_to_its_stack_and_not_to_its_weights(viewer, tmp_path):
    perflame("diff", *write_repeats(tmp_path), "--absolute", "-o", viewer.path)
    viewer.load("")
    changes = {box.name: box.facts["Change"] for box in viewer.boxes()}
    assert (changes["steady"], changes["erratic"]) == ("+500, beyond the noise", "+500, within the noise")
    assert viewer.text("#weight").endswith("per run")
    viewer.press("2")
    changes = {row[6]: row[0] for row in viewer.rows("#function-list")}
    assert (changes["steady"], changes["erratic"], changes["rare"][-5:]) == ("* +500", "+500", "+5.42")


@pytest.mark.parametrize("width", [480, 800, 1440])
def test_large_costs_keep_all_their_digits(viewer, tmp_path, width):
    (tmp_path / "before").write_text("main;parse 1234567891\nmain;emit 7654321\n")
    (tmp_path / "after").write_text("main;parse 234567\nmain;emit 7654321\n")
    perflame("diff", "before", "after", "--absolute", "-o", viewer.path, cwd=tmp_path)
    viewer.resize(width)
    viewer.load("view=functions")
    cells = "[...document.querySelectorAll('#function-list .row .number, #callers .row .number')]"
    assert viewer.read(f"{cells}.length") >= 7
    assert viewer.read(f"{cells}.filter((cell) => cell.scrollWidth > cell.clientWidth).length") == 0
    assert viewer.read("document.querySelector('#function-list [title=parse]').offsetWidth") >= 120

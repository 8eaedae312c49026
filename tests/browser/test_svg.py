"""The picture, as XML and in a browser."""

import json
from xml.etree import ElementTree

import pytest

from support.synthetic import Event, Scene
from support.tools import fold, perflame, report
from support.viewer import SVG

pytestmark = [pytest.mark.unsanitized, pytest.mark.firefox]

LONG = "library::detail::containers::table<std::pair<int, std::vector<char> >, 64>::rehash_all(unsigned long)"
HOSTILE = b"</script><img src=x onerror=alert(1)>]]>&\"'\x1b[2J\xff\t;"


def draw(scene, folder):
    perflame("flame", *scene.save(folder), "-o", folder / "graph.svg")
    return folder / "graph.svg"


def boxes(path):
    """Maps each tooltip to its rectangle's attributes and its text."""
    groups = ElementTree.parse(path).find(f"{SVG}g[@id='boxes']")
    return {group[0].text: {**group[1].attrib, "text": group.findtext(f"{SVG}text")} for group in groups}


OBSERVE = """({
  matched: document.getElementById("matched").textContent,
  details: document.getElementById("details").textContent,
  boxes: [...document.querySelectorAll("#boxes g")].filter((g) => g.getBoundingClientRect().width).map((group) => ({
    title: group.querySelector("title").textContent,
    text: group.querySelector("text")?.textContent ?? "",
    textWidth: group.querySelector("text")?.getComputedTextLength() ?? 0,
    width: group.querySelector("rect").getBBox().width,
    matches: group.classList.contains("match"),
  })),
})"""


@pytest.fixture
def browse(viewer):
    """Opens a picture, and gives what it shows then and after each step.

    The steps are click:NAME, hover:NAME, type:TEXT, press:KEY and width:PIXELS.
    """

    def take_steps(path, *steps):
        viewer.browser("setViewportSize", {"width": 1200, "height": 500})
        viewer.do("goto", path.as_uri())
        states = [viewer.read(OBSERVE)]
        for action, _, argument in (step.partition(":") for step in steps):
            if action == "width":
                viewer.do("setViewportSize", {"width": int(argument), "height": 500})
                viewer.do("waitForSelector", f"svg[width='{argument}']")
            elif action in ("click", "hover"):
                number = next(i for i, box in enumerate(states[0]["boxes"]) if box["title"].startswith(f"{argument} ("))
                viewer.do(action, f"#boxes g >> nth={number}")
            else:
                viewer.do(f"keyboard.{action}", argument)
            states.append(viewer.read(OBSERVE))
        return states

    return take_steps


def box(state, name):
    return next((box for box in state["boxes"] if box["title"].startswith(f"{name} (")), None)


@pytest.fixture
def picture(tmp_path):
    scene = Scene()
    for count, names in [(6, ["parse", "lex"]), (1, ["parse", "parse", "lex"]), (2, ["emit"]), (1, [LONG])]:
        for _ in range(count):
            scene.sample(1, scene.at("run", *names), period=2_500_000)
    return draw(scene, tmp_path)


def test_widths_tooltips_and_the_summary(picture):
    found = boxes(picture)
    whole = float(found["all (25.0 ms, 10 samples, 100.00%)"]["width"])
    assert float(found["emit (5.00 ms, 2 samples, 20.00%)"]["width"]) == pytest.approx(whole / 5)
    assert found[f"{LONG} (2.50 ms, 1 sample, 10.00%)"]["text"].endswith("::rehash_all")
    summary = "10 samples of cpu-clock, 25.0 ms in all; 0% of stacks complete, 100% of frames named"
    assert summary in picture.read_text()


def test_other_events_have_their_own_unit(tmp_path):
    scene = Scene(Event("cycles:ppp", 0, 0))
    scene.sample(1, scene.at("run"), period=1234567)
    assert "run (1,234,567 cycles, 1 sample, 100.00%)" in boxes(draw(scene, tmp_path))


def test_colours_tell_the_kind_and_depend_only_on_the_name(record, known, picture, tmp_path, root):
    def colours(path):
        return {tooltip.partition(" (")[0]: bytes.fromhex(rect["fill"][1:]) for tooltip, rect in boxes(path).items()}

    for scene in ("split", "system_calls"):
        perflame("flame", record(known, scene), "-o", tmp_path / f"{scene}.svg")
    first, second = colours(tmp_path / "split.svg"), colours(tmp_path / "system_calls.svg")
    assert first["main"] == second["main"]
    kinds = [first["heavy"], colours(picture)["emit"], second["vfs_read"]]
    assert [colour.index(max(colour)) for colour in kinds] == [0, 1, 2]  # red, green, blue
    assert min(first["count_to"]) > min(first["heavy"]) + 50  # inlined frames are pale


def test_zoom(browse, picture):
    start, zoomed, reset, narrow = browse(picture, f"click:{LONG}", "press:Escape", "width:800")
    assert box(zoomed, LONG)["text"] == LONG and box(zoomed, LONG)["width"] == pytest.approx(box(start, "all")["width"])
    assert box(zoomed, "run") and not box(zoomed, "emit")
    assert reset["boxes"] == start["boxes"]
    assert box(narrow, "all")["width"] < 800 and "rehash" in box(narrow, LONG)["text"]
    assert all(box["textWidth"] <= box["width"] for state in (start, zoomed, narrow) for box in state["boxes"])


def test_search_counts_a_stack_once(browse, picture):
    *_, found, _, _, literal = browse(
        picture, "press:/", "type:^(parse|lex)$", "press:Escape", "press:/", "type:all(uns"
    )
    assert found["matched"] == "Matched: 70.0%"
    assert {box["title"].split()[0] for box in found["boxes"] if box["matches"]} == {"parse", "lex"}
    assert literal["matched"] == "Matched: 10.0%"


def test_enter_zooms_from_match_to_match_and_a_narrow_window_holds_the_heading(browse, viewer, picture):
    *_, first, second, _ = browse(picture, "press:/", "type:^(lex|emit)$", "press:Enter", "press:Enter", "width:480")
    assert first["details"].startswith("lex (15.0 ms") and not box(first, "emit")
    assert second["details"].startswith("emit (") and not box(second, "lex")
    ends = "[...document.querySelectorAll('#header text, #search')].map((part) => part.getBoundingClientRect().right)"
    assert max(viewer.read(ends)) <= 480


def test_search_says_how_much_it_could_not_see(browse, tmp_path):
    scene = Scene()
    scene.sample(1, scene.at("run", "wide"), period=30000)
    for number in range(10000):
        scene.sample(1, scene.at("run", f"narrow{number}"))
    assert (
        browse(draw(scene, tmp_path), "press:/", "type:wide")[-1]["matched"]
        == "Matched: 75.0% (25.0% more is too narrow to search)"
    )


def test_a_tall_picture_opens_at_its_root_and_scrolls(browse, tmp_path):
    scene = Scene()
    scene.sample(1, scene.at(*(f"level{number}" for number in range(100))))
    assert browse(draw(scene, tmp_path), "hover:level99")[-1]["details"].startswith(
        "level99 (1 ns, 1 sample, 100.00%) in"
    )


def test_names_stay_text_everywhere(browse, tmp_path):
    scene = Scene()
    scene.name(1, b"<b>\n\x07")
    scene.sample(1, scene.at(HOSTILE))
    shown = "</script><img src=x onerror=alert(1)>]]>&\"'\\x1b[2J\\xff\\x09;"
    arguments = scene.save(tmp_path)
    assert list(report(*arguments)) == [shown]
    assert json.loads(perflame("report", *arguments, "--json").stdout)["rows"][0]["name"] == shown
    assert fold(*arguments, group="comm") == {("<b>\\x0a\\x07", "[truncated]", shown.replace(";", ":")): 1}
    assert "\x1b" not in perflame("report", *arguments).stdout
    assert box(browse(draw(scene, tmp_path))[0], shown)["text"] == shown


def deep_stacks(folder):
    """One stack of far more frames than a picture has boxes, with 40% in its caller `start`; and some narrow ones."""
    lines = ["main;start 4000", f"main;start;{'f;' * 200_000}leaf 5000", *(f"main;small{i} 10" for i in range(100))]
    (folder / "deep.folded").write_text("\n".join(lines))
    return folder / "deep.folded"


def groups_of(path):
    """Lists each box's tooltip and share of the width."""
    groups = ElementTree.parse(path).find(f"{SVG}g[@id='boxes']")
    return [(group[0].text, float(group[1].get("width")) / float(groups[0][1].get("width"))) for group in groups]


@pytest.mark.parametrize("command", ["flame", "diff"])
def test_a_very_deep_stack_keeps_to_the_limit_of_boxes(tmp_path, command):
    path = deep_stacks(tmp_path)
    perflame(command, *[path] * (1 + (command == "diff")), "-o", tmp_path / "graph.svg")
    groups = groups_of(tmp_path / "graph.svg")
    assert 20_000 < len(groups) <= 25_000
    shares = {title.partition(" (")[0]: share for title, share in groups}
    expected = {"all": 1, "main": 1, "start": 0.9, "f": 0.5, "[too deep to draw]": 0.5}
    assert shares == pytest.approx(expected | {f"small{i}": 0.001 for i in range(100)}, abs=1e-5)


def test_the_box_for_deep_frames_leaves_out_its_callers_own_weight(tmp_path):
    """Of 90 stacks, each has a sample of its own at every depth."""
    lines = (f"t{i}{';f' * depth} {10_000 if depth == 300 else 1}" for i in range(90) for depth in range(301))
    (tmp_path / "in").write_text("\n".join(lines))
    perflame("flame", tmp_path / "in", "-o", tmp_path / "graph.svg")
    titles = [title for title, _ in groups_of(tmp_path / "graph.svg")]
    rows = next(number for number, title in enumerate(titles) if title.startswith("[too deep")) - 1
    assert len(titles) <= 25_000
    assert sum(title.startswith(f"[too deep to draw] ({10_300 - rows:,} samples") for title in titles) == 90


def long_names(folder):
    """Each of 500 callers has a box for each of two long names, with a quarter and three quarters of its weight."""
    first, second = (f"start{'é' * 8000}{word}{'é' * 8000}end{number}" for number, word in enumerate(("needle", "")))
    scene = Scene()
    for number in range(500):
        scene.sample(1, scene.at(f"caller{number}", first))
        scene.sample(1, scene.at(f"caller{number}", second, "leaf"), period=3)
    return scene


def test_very_long_names_lose_their_middle_and_a_search_says_so(viewer, tmp_path):
    path = draw(long_names(tmp_path), tmp_path)
    assert path.stat().st_size < 20e6
    shares = [share for title, share in groups_of(path) if title.startswith("starté") and "éend0 (" in title]
    assert len(shares) == 500 and sum(shares) == pytest.approx(0.25, abs=0.01)
    viewer.do("goto", path.as_uri())
    for query, found, doubted in (("leaf", 75, 25), ("needle", 0, 100)):
        viewer.search(query)
        assert viewer.text("#matched") == f"Matched: {found}.0% ({doubted}.0% more could not be searched)"

"""Finding and reading names in real profiles, in the viewer and in the SVG."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.tools import ROOT, fold, perflame, report, tool
from support.viewer import SVG

pytestmark = pytest.mark.unsanitized

# A key draws what the search has asked for at once, without waiting for the screen.
SEARCH_EACH = """(names) => names.map((name) => {
  const box = document.querySelector("#search");
  box.value = name;
  box.dispatchEvent(new Event("input"));
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "_", bubbles: true }));
  return document.querySelector("#matched").textContent;
})"""


def share(path, *options):
    """In percent, of what --focus keeps."""
    kept, whole = (sum(own for own, _ in report(path, *some).values()) for some in (options, ()))
    return pytest.approx(100 * kept / whole, abs=0.051)


def test_every_function_of_rustc_finds_itself(viewer, rustc):
    """A name also finds the names that contain it, so the totals of `report` bound its share from both sides."""
    functions, short = report(rustc), report(rustc, "--short-names")
    whole = sum(own for own, _ in functions.values())
    totals = [(name, total) for rows in (functions, short) for name, (_, total) in rows.items()]
    names = sorted(functions)
    assert len(names) > 500
    viewer.open(rustc, fragment="view=trust")
    for name, said in zip(names, viewer.read(f"({SEARCH_EACH})({json.dumps(names)})"), strict=True):
        found, most = float(said.strip("Matched: <%")), sum(total for other, total in totals if name in other)
        assert said != "Matched: 0%" and found - 100 * functions[name][1] / whole > -0.1, name
        assert found < 100 * most / whole + 0.1, name


def test_the_viewer_and_the_svg_search_alike(viewer, rustc, tmp_path):
    longest = max((name for name, (_, total) in report(rustc).items() if "PassManager<" in name), key=len)
    expected = {
        "llvm::PassManager::run": share(rustc, "--focus", r"^llvm::PassManager<[^(]*>::run"),
        longest: share(rustc, "--focus", rf"\Q{longest}"),
        r"(\w+::)+run\(llvm::(Loop|Function)&": share(rustc, "--focus", r"\w::run\(llvm::(Loop|Function)&"),
        r"(\w+:*)+no_such_function": 0,
        "[no such marker]": 0,
    }
    viewer.open(rustc)
    perflame("flame", rustc, "-o", tmp_path / "graph.svg")
    for page in (viewer.path, tmp_path / "graph.svg"):
        viewer.do("goto", page.as_uri())
        for query, percentage in expected.items():
            viewer.search(query)
            said = viewer.read("document.querySelector('#matched').textContent")
            assert float(re.search(r"[\d.]+", said)[0]) == percentage, (page.name, query)


def test_the_marker_of_cut_stacks_finds_only_those(viewer, rustc, record, waits):
    paths = rustc, record(waits, "renames_itself", graph="dwarf,8")
    expected = 100 * fold(*paths, weight="period").share("[truncated]")
    viewer.open(*paths, fragment="search=[truncated]")
    assert 0 < expected < 50 and viewer.matched() == pytest.approx(expected, abs=0.051)


def test_a_whole_name_is_found_among_short_ones(viewer, rustc):
    name = next(name for name in report(rustc) if name.startswith("llvm::InstCombinePass::run("))
    viewer.open(rustc, fragment="short=on&lines=on")
    viewer.search(name)
    assert viewer.matched() == share(rustc, "--focus", rf"\Q{name}")


def test_the_rows_of_rustc_read_differently(viewer, rustc):
    viewer.open(rustc, fragment="view=functions")
    rows = viewer.read("""(() => {
        const list = document.querySelector("#function-list");
        const rows = {};
        for (let top = 0; top < list.scrollHeight; top += list.clientHeight) {
          list.scrollTop = top;
          list.dispatchEvent(new Event("scroll"));
          for (const { children } of list.querySelectorAll(".row")) rows[children[4].title] = children[4].textContent;
        }
        return rows;
    })()""")
    assert rows.keys() == report(rustc).keys() - {"[truncated]"}
    assert sum(count for count in Counter(rows.values()).values() if count > 1) <= len(rows) / 200


def test_boxes_of_queries_name_the_query(viewer, rustc):
    """Each query of rustc runs in a function whose own name is the same for all."""
    viewer.open(
        rustc,
        "--focus",
        "__rust_(begin|end)_short_backtrace",
        "--comm",
        "rustc",
        "--hide",
        "^(?!rustc_query_impl::.*_short_backtrace)",
    )
    shown = {}
    for title, text in viewer.labels():
        if query := re.search(r"query_impl::query_impl::(\w+)::", title):
            shown[text] = query[1]
    assert len(wide := [text for text in shown if len(text) > 12]) > 3
    assert [(text, shown[text]) for text in wide if shown[text][:4] not in text] == []


@pytest.mark.parametrize("program", ["rustc", "node"])
def test_the_script_shortens_names_as_the_file_has_them(request, program, tmp_path):
    perflame("flame", request.getfixturevalue(program), "-o", tmp_path / "graph.svg")
    picture = ElementTree.parse(tmp_path / "graph.svg")
    names = json.loads(picture.findtext(f"{SVG}metadata"))
    groups = [group for group in picture.find(f"{SVG}g[@id='boxes']") if len(group) == 3]
    rooms = {group: (float(group[1].get("width")) - 6) / 6.65 for group in groups}
    clear = [group for group in groups if 0.01 < rooms[group] % 1 < 0.99]  # The file has rounded the widths.
    cases = [(names[int(group.get("data-box").split()[0])], int(rooms[group])) for group in clear]
    script = f"""import {{ elideToColumns, readName }} from "{ROOT}/web/names.js";
        for (const [name, room] of {json.dumps(cases)}) console.log(elideToColumns(readName(name), room));"""
    assert len(cases) > 10
    assert tool("node", "--input-type=module", input=script).splitlines() == [group[2].text for group in clear]


def test_anonymous_functions_show_their_file_and_line(viewer, node):
    names = [name for name in report(node) if name.startswith("<anonymous>") and "anonymous.cjs" in name]
    assert len(names) >= 3
    viewer.resize(480)
    viewer.open(node, fragment="view=functions&lines=on&search=anonymous.cjs")
    by_line = {row[2] for row in viewer.rows("#function-list")}
    assert by_line and by_line <= fold(node, "--lines").names()
    viewer.press("l")
    viewer.search("<anonymous>")
    cells = viewer.read("[...document.querySelectorAll('#function-list [title]')].map((c) => [c.title, c.textContent])")
    assert all(dict(cells)[name].endswith(name.rpartition("/")[2].rpartition("(")[2]) for name in names)


def test_the_timeline_of_node_has_names_despite_odd_stacks(viewer, node):
    stacks = fold(node, weight="period")
    usual = next(name for name in stacks.names() if name.startswith("usual "))
    viewer.resize(480)
    viewer.open(node, fragment="view=chart")
    width = viewer.place("#chart-boxes canvas")["width"]
    boxes = [box for box in viewer.boxes() if box.name == usual]
    running = sum(box.width for box in viewer.boxes() if box.y == 0 and box.name != "Too narrow to draw")
    assert 0.5 < stacks.share(usual) < 0.95 and sum(box.width for box in boxes) > 0.5 * running > 0.1 * width


@pytest.mark.firefox
def test_wide_characters_stay_in_their_boxes(viewer, tmp_path):
    names = ["解析請求並且產生非常長的回應訊息" * 2 + str(number) for number in range(8)]
    (tmp_path / "wide.folded").write_text("".join(f"main;{name} {5 + i}\n" for i, name in enumerate(names)))
    perflame("flame", tmp_path / "wide.folded", "-o", tmp_path / "graph.svg")
    still = re.sub(r"<script>.*</script>", "", (tmp_path / "graph.svg").read_text(), flags=re.DOTALL)
    (tmp_path / "still.svg").write_text(still)
    for name in ("graph.svg", "still.svg"):
        viewer.do("goto", (tmp_path / name).as_uri())
        sizes = viewer.read("""[...document.querySelectorAll("#boxes g")].slice(2).map(({ children: [, rect, text] }) =>
            [text.textContent.length, text.getComputedTextLength(), rect.getBBox().width])""")
        assert len(sizes) == 8 and all(9 * length < needed < room for length, needed, room in sizes)

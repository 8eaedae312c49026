"""The instructions in Functions. The samples are synthetic, and lie at the addresses that objdump gives."""

import re
import shutil
from types import SimpleNamespace

import pytest

from support.binaries import build_id
from support.synthetic import BASE, Event, Recording
from support.tools import PROGRAMS, need, tool
from support.viewer import SVG

MARKUP = "</script><b>"


@pytest.fixture(scope="module")
def churns(recorder, tmp_path_factory):
    """Thread 1 has 6 samples at the division. Thread 2 has 3 in what the outer loop calls, and 1 before the loops."""
    folder = tmp_path_factory.mktemp("churns")
    source, program = folder / "annotated.c", folder / "program"
    shutil.copy(PROGRAMS / source.name, source)
    source.write_text(source.read_text().replace("the costly line", MARKUP))
    tool(need("gcc"), "-O2", "-g", source, "-o", program)

    def code_of(name):
        listing = tool(need("objdump"), f"--disassemble={name}", "--no-show-raw-insn", program)
        return re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)

    code = code_of("churns")
    division, call = (next(at for at, text in code if word in text) for word in ("div", "<clock@plt>"))
    recording = Recording(Event())
    recording.map_binary(1, program, build_id=build_id(program))
    stacks = [(1, [division])] * 6 + [(2, [code_of("_start")[0][0], call])] * 3 + [(2, [code[0][0]])]
    for tid, (leaf, *callers) in stacks:
        recording.sample(1, [BASE + int(leaf, 16), *(BASE + int(at, 16) + 5 for at in callers)], tid=tid)
    return SimpleNamespace(path=recording.save(folder), code=dict(code), division=division, call=call, entry=code[0][0])


def weights(viewer):
    return {row[2]: (row[0], row[1]) for row in viewer.rows("#instructions") if row[2] and row[1]}


def open_code(viewer, churns, *options):
    viewer.resize(1400, 2400)
    viewer.open(churns.path, "--source", *options, fragment="view=functions")
    viewer.press("a")


@pytest.mark.firefox
def test_instructions_have_their_weights_source_loops_and_jumps(viewer, churns):
    open_code(viewer, churns)
    assert (viewer.text("#chosen"), viewer.text("#code-caption")) == ("mixes", "Shares are of the 100% in churns")
    assert weights(viewer) == {
        churns.entry: ("10.0%", "10.0%"),
        churns.call: ("", "30.0%"),
        churns.division: ("60.0%", "60.0%"),
    }
    rows = viewer.rows("#instructions")
    listed = {address: (gutter, text.strip()) for _, _, address, gutter, text in rows if address}
    assert all(text.split()[0] == churns.code[address].split()[0] for address, (_, text) in listed.items())
    assert listed[churns.call][1].endswith("<clock@plt>")
    elided = [int(match[1]) for row in rows if (match := re.fullmatch(r"… (\d+) instructions", row[4]))]
    assert elided and len(listed) + sum(elided) == len(churns.code)
    assert [row[1] for row in rows if row[4].startswith("loop to")] == ["90.0%", "60.0%"]
    targets = {text.split()[1] for at, text in churns.code.items() if text.startswith("j") and at in listed}
    assert {at for at, (gutter, _) in listed.items() if gutter.endswith(">")} == targets & set(listed) != set()
    assert any(row[4].endswith(f"(seed + 6); // {MARKUP}") for row in rows)
    assert churns.division in [text.text for text in viewer.export().iter(f"{SVG}text")]


def test_weights_follow_the_chosen_threads(viewer, churns):
    open_code(viewer, churns)
    viewer.load("view=functions&code=on&threads=1&function=churns")
    assert weights(viewer) == {churns.entry: ("25.0%", "25.0%"), churns.call: ("", "75.0%")}
    assert [row[1] for row in viewer.rows("#instructions") if row[4].startswith("loop to")] == ["75.0%", ""]


def test_a_sample_in_a_recursion_counts_once_for_a_loop(viewer, churns, tmp_path):
    program, recording = churns.path.parent / "program", Recording(Event())
    recording.map_binary(1, program, build_id=build_id(program))
    division, call, entry = (BASE + int(at, 16) for at in (churns.division, churns.call, churns.entry))
    for stack in [[division, call + 5]] + 3 * [[entry]]:
        recording.sample(1, stack)
    open_code(viewer, SimpleNamespace(path=recording.save(tmp_path)))
    assert [row[1] for row in viewer.rows("#instructions") if row[4].startswith("loop to")] == ["25.0%", "25.0%"]


def test_an_inlined_call_folds_with_its_instructions(viewer, churns):
    open_code(viewer, churns)
    tree = [["", "60.0%", "▾ hashes  at annotated.c:24"], ["60.0%", "60.0%", "  ▾ mixes  at annotated.c:16"]]
    opened = viewer.rows("#instructions")
    assert viewer.rows("#inlined-calls") == tree
    viewer.click_row("#inlined-calls", tree[0][2])
    assert viewer.rows("#inlined-calls") == [["60.0%", "60.0%", "▸ hashes  at annotated.c:24"]]
    rows = viewer.rows("#instructions")
    assert [row[1] for row in rows if row[1] and " of hashes" in row[4]] == ["60.0%"]
    assert not any("div" in row[4] or "mixes" in row[4] for row in rows)
    viewer.press("Enter")
    assert (viewer.rows("#inlined-calls"), viewer.rows("#instructions")) == (tree, opened)


def test_a_page_holds_code_only_when_asked_and_only_of_what_it_shows(viewer, churns):
    viewer.open(churns.path, fragment="view=functions&code=on")
    assert viewer.read("document.querySelector('[data-field=code]').disabled") and viewer.is_in_sight("#callers")
    open_code(viewer, churns, "--exclude", "mixes")
    viewer.click_row("#function-list", "churns")
    assert weights(viewer) == {churns.entry: ("25.0%", "25.0%"), churns.call: ("", "75.0%")}

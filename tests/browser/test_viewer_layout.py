"""The viewer in narrow windows, and its exports when they are opened."""

from xml.etree import ElementTree

import pytest

from support.viewer import SVG

pytestmark = pytest.mark.unsanitized

CUT_OFF = """[...document.querySelectorAll("#page :is(button, select, input, output, canvas, .row, td, #legend span)")]
  .filter((element) => element.getBoundingClientRect().right > innerWidth).map((element) => element.outerHTML)"""


@pytest.mark.parametrize("width", [480, 800, 900])
def test_every_view_fits_a_narrow_window(viewer, ours, root, waits, width):
    viewer.resize(width, 500)
    viewer.open(ours(waits, "phases", options=("--sched",)), fragment="search=compute&time=0.1,0.5")
    for key in "123456":
        viewer.press(key)
        assert viewer.read(CUT_OFF) == [] and viewer.is_in_sight("footer"), key
        if key == "1":
            assert viewer.place("#flame .content")["bottom"] == pytest.approx(viewer.place("main")["bottom"], abs=1)
        if key == "2":
            assert viewer.read("document.querySelector('#function-list [title=computes]').offsetWidth") >= 280
        if key in "45":
            assert viewer.place("main section:not([hidden]) .lane")["width"] >= 0.45 * width


@pytest.mark.firefox
def test_a_deep_export_opens_at_its_root(viewer, rustc, tmp_path):
    viewer.open(rustc, fragment="search=typeck")
    (tmp_path / "export.svg").write_bytes(
        ElementTree.tostring(viewer.export()).replace(b"ns0:", b"").replace(b":ns0", b"")
    )
    viewer.resize(1400, 500)
    viewer.do("goto", (tmp_path / "export.svg").as_uri())
    texts = viewer.read("""[...document.querySelectorAll("text")].filter((text) => {
        const { top, bottom } = text.getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight;
    }).map((text) => text.textContent)""")
    assert viewer.read("scrollY") > 0 and "all" in texts and any(text.endswith("search for typeck") for text in texts)


def test_an_exported_table_says_whose_callers_it_lists(viewer, record, known):
    viewer.open(record(known, "split"), fragment="view=functions&function=light&search=^(light|heavy)$")
    texts = [text.text for text in viewer.export().iter(f"{SVG}text")]
    assert (
        "Callers and callees of light" in texts
        and f"{viewer.text('#matched')} by the search for ^(light|heavy)$" in texts
    )

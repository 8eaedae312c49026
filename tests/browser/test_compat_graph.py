"""Zoom and search in the picture of `compat flamegraph`."""

import pytest

from support.tools import perflame

pytestmark = pytest.mark.sanitized_once
WIDTHS = """Object.fromEntries([...document.querySelectorAll("#frames > g:not(.hide)")].map((group) =>
  [group.querySelector("text").textContent, Number(group.querySelector("rect").getAttribute("width"))]))"""


@pytest.mark.parametrize("options", [[], ["--inverted"]])
@pytest.mark.firefox
def test_zoom_and_search(viewer, tmp_path, options):
    stacks = "main;draw 750\nmain;parse 125\nmain;parse;lex(int) 125\n"
    (tmp_path / "graph.svg").write_text(perflame("compat", "flamegraph", *options, input=stacks, stdin=None).stdout)
    viewer.do("goto", (tmp_path / "graph.svg").as_uri() + "?s=parse|lex")
    whole = viewer.read(WIDTHS)
    assert viewer.read("document.getElementById('matched').textContent") == "Matched: 25.0%"
    viewer.do("click", "text:text-is('parse')")
    assert viewer.read(WIDTHS) == {"": 1180, "main": 1180, "parse": 1180, "lex(int)": 590}
    assert viewer.read("document.getElementById('details').textContent") == "Function: parse (250 samples, 25.00%)"
    viewer.do("click", "#unzoom")
    assert viewer.read(WIDTHS) == whole

"""The search's regular expressions, against the JavaScript engine's own."""

import pytest

from support.tools import ROOT, tool


@pytest.mark.unsanitized
def test_patterns_match_what_the_engine_matches():
    assert tool("node", ROOT / "tests" / "judges" / "patterns.js") == ""

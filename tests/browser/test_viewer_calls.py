"""The histogram of call durations, against --slower-than."""

import pytest

from support.rig import stepped
from support.tools import report
from support.traces import Machine
from support.viewer import as_shown

pytestmark = pytest.mark.unsanitized


def as_listed(*arguments):
    return {name: as_shown(weights) for name, weights in report(*arguments).items()}


def test_dragging_over_the_slow_calls_of_a_hardware_trace_keeps_them(viewer, build, tmp_path):
    path = Machine(stepped(build("one_slow_call.c", "-Wl,-z,now"), marked_in="main").history).save(tmp_path)
    viewer.open(path, fragment="view=functions")
    whole = viewer.functions()
    assert viewer.read("document.querySelector('#timed-function').value") == "serve"
    assert viewer.text("#call-figures").startswith("100 calls, median")
    viewer.drag("#histogram", 0.7, 0.99)
    assert viewer.chips()[0].startswith("1 call of serve, over")
    assert viewer.functions() == as_listed(path, "--slower-than", "p99", "--calls-of", "^serve$")
    viewer.press("Escape")
    assert viewer.functions() == whole
    viewer.drag("#histogram", 0, 0.7)
    assert viewer.chips()[0].startswith("99 calls of serve") and "retry" not in viewer.functions()


def test_the_slowest_probed_calls_keep_their_waits(viewer, delayed):
    path = delayed("sleep").path
    viewer.open(path, fragment="view=functions&clock=wall")
    assert "between_requests" in viewer.functions()
    viewer.press("p")
    shown, expected = viewer.functions(), as_listed(path, "--slower-than", "p99", "--clock", "wall")
    assert "3 calls of handle" in viewer.chips()[0]
    assert len(shown) > 5 and shown == {name: expected[name] for name in shown}
    viewer.load(viewer.fragment())
    assert viewer.functions() == shown
    viewer.open(path, "--slower-than", "p99", "--clock", "wall")
    assert viewer.text("#headline").startswith("Only within 3 of 300 calls of handle")

"""How `calls` pairs the hits of probes, in made-up recordings."""

import json

import pytest

from support.synthetic import Scene
from support.tools import perflame

ENTRY, EXIT, RETURN, CATCH, LOSS = range(5)
OWN_RETURN = 7


def paired(folder, *hits):
    """Each hit is a kind and a frame, 100 ns after the last. Gives the function's row and the warnings."""
    scene = Scene()
    scene.probed_function(0, "handle")
    scene.probe_hits(1, [(scene.clock + 100 * i, kind, 0, frame) for i, (kind, frame) in enumerate(hits)])
    done = perflame("calls", "--json", *scene.save(folder))
    return json.loads(done.stdout)["rows"][0], done.stderr


def test_a_call_across_a_loss_is_not_timed(tmp_path):
    row, warnings = paired(tmp_path, (ENTRY, 900), (LOSS, 3), (EXIT, 800), (EXIT, 900), (ENTRY, 900), (EXIT, 900))
    assert (row["calls"], row["lost_calls"], row["finished_calls"], row["max_ns"]) == (3, 2, 1, 100)
    assert "3 entries and exits were lost" in warnings


def test_lost_samples_say_nothing_of_stacks_in_a_table_of_calls(tmp_path):
    scene = Scene()
    scene.probed_function(0, "handle")
    scene.probe_hits(1, [(scene.clock, ENTRY, 0, 900), (scene.clock + 100, EXIT, 0, 900)])
    scene.side_band(2, scene.pack("QQ", 1, 50), 1)
    said = perflame("calls", *scene.save(tmp_path)).stderr
    assert "warning: samples were lost" in said and "no call graphs" not in said


def test_a_call_whose_frame_is_used_again_is_not_timed(tmp_path):
    row, _ = paired(tmp_path, (ENTRY, 900), (RETURN, 900), (ENTRY, 900), (EXIT, 900))
    assert (row["calls"], row["abandoned_calls"], row["finished_calls"], row["total_ns"]) == (2, 1, 1, 100)


def test_a_call_ends_once_if_its_exit_and_its_caller_both_see_it(tmp_path):
    both, in_caller = [(ENTRY, 900), (EXIT, 900), (OWN_RETURN, 900)], [(ENTRY, 900), (OWN_RETURN, 900)]
    row, _ = paired(tmp_path, *both, *in_caller, (OWN_RETURN, 1000))
    assert (row["calls"], row["finished_calls"], row["open_at_start"], row["total_ns"]) == (3, 2, 1, 200)


@pytest.mark.parametrize("format", ["firefox", "gecko", "chrome", "speedscope", "pprof", "script"])
def test_a_function_whose_module_has_no_samples_is_exported(tmp_path, format):
    scene = Scene()
    scene.sample(1, scene.at("run"))
    scene.probed_function(0, "handle")
    scene.probe_hits(1, [(scene.clock, ENTRY, 0, 900), (scene.clock + 100, EXIT, 0, 900)])
    perflame("convert", "--to", format, "-o", tmp_path / "out", *scene.save(tmp_path))
    assert (b"handle" in (tmp_path / "out").read_bytes()) == (format in ("firefox", "gecko", "chrome"))


def test_a_catch_ends_only_the_calls_within_it(tmp_path):
    row, _ = paired(tmp_path, (ENTRY, 900), (ENTRY, 800), (ENTRY, 700), (CATCH, 800), (EXIT, 900))
    assert (row["unwound_calls"], row["finished_calls"]) == (2, 3)
    assert (row["min_ns"], row["median_ns"], row["max_ns"], row["total_ns"]) == (100, 200, 400, 400)

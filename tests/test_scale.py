"""Many processes, many mappings, and deep stacks."""

import json

import pytest

from support.synthetic import BASE, Recording, Scene
from support.tools import fold, perflame


def test_ten_thousand_processes(tmp_path):
    scene = Scene()
    for pid in range(2, 10_002):
        scene.fork(pid, 1)
        scene.sample(pid, scene.at("main", "work"))
    stacks = fold(*scene.save(tmp_path), group="process")
    assert len(stacks) == 10_000 and stacks.share("main", "work") == 1


def test_a_hundred_thousand_mappings(tmp_path):
    recording = Recording()
    for number in range(100_000):
        recording.map(1, BASE + (number * 7919 % 100_000 << 12), 4096, f"/absent/{number % 1000}.so")
        recording.sample(1, [BASE + (number * 7919 % 100_000 << 12)])
    stacks = fold(recording.save(tmp_path))
    assert {stack[-1]: count for stack, count in stacks.items()} == {f"[{n}.so]": 100 for n in range(1000)}


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """A record holds at most 8,000 frames, so this comes as text."""
    path = tmp_path_factory.mktemp("deep") / "deep.folded"
    path.write_text(";".join(f"f{depth}" for depth in range(10_000)) + " 3\n")
    return path


def test_ten_thousand_frames(deep, tmp_path):
    assert perflame("fold", deep).stdout == deep.read_text()
    assert len(json.loads(perflame("report", deep, "--json").stdout)["rows"]) == 10_000
    assert "f9999" in perflame("flame", deep, "-o", "-").stdout

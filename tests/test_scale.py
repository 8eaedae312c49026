"""Many processes, many mappings, and deep stacks."""

import json
import struct
import subprocess

import pytest

from support.binaries import build_id, functions
from support.synthetic import BASE, JIT, Recording, Scene
from support.tools import fold, perflame, sanitizer_flags, tool


def capped():
    """A sanitizer reserves terabytes."""
    return [] if sanitizer_flags() else ["prlimit", f"--as={1 << 30}"]


@pytest.mark.parametrize("packer", ["zstd -q", "xz -0 -T1"])
def test_a_bomb_within_a_gigabyte(tmp_path, packer):
    piece = subprocess.run(f"yes 'a;b 1' | head -c 30M | {packer}", shell=True, capture_output=True, check=True).stdout
    (tmp_path / "bomb").write_bytes(piece * 12)
    assert "unpacks to more than" in perflame("fold", tmp_path / "bomb", wrapper=capped(), status=1).stderr


def test_too_many_events_within_a_gigabyte(tmp_path):
    content, path = bytearray(Recording().to_bytes()), tmp_path / "perf.data"
    start, size = struct.unpack_from("<QQ", content, 24)
    struct.pack_into("<QQ", content, 24, len(content), size * 65_536)
    path.write_bytes(content + content[start : start + size] * 65_536)
    assert "more than 65,535" in perflame("fold", path, wrapper=capped(), status=1).stderr


def test_a_symbol_whose_name_would_be_endless_within_a_gigabyte(tmp_path):
    """Each argument is a pair of the one before."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    scene = Scene()
    scene.sample(1, scene.at(symbol))
    assert symbol in fold(*scene.save(tmp_path), wrapper=capped()).names()


def test_units_whose_abbreviations_all_overlap_within_a_gigabyte(build, tmp_path):
    count, abbreviation, program = 50_000, bytes([1, 0x11, 0, 0, 0]), tmp_path / "known"
    (tmp_path / "abbrev").write_bytes(abbreviation * count + b"\0")
    units = (struct.pack("<IHIBB", 8, 4, number * len(abbreviation), 8, 1) for number in range(count))
    (tmp_path / "info").write_bytes(b"".join(units))
    updates = [f"--update-section=.debug_{name}={tmp_path / name}" for name in ("abbrev", "info")]
    tool("objcopy", *updates, "--remove-section=.debug_aranges", build("known.c"), program)
    recording = Recording()
    recording.map_binary(1, program, build_id=build_id(program))
    recording.sample(1, [BASE + functions(program)["heavy"][0]])
    stacks = fold(recording.save(tmp_path), wrapper=capped())
    assert "heavy" in stacks.names() and "debug info is damaged" in stacks.warnings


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


@pytest.mark.unsanitized
def test_a_diff_of_very_many_modules(tmp_path):
    """A search of all modules for each would take over a minute."""
    recording, count = Recording(), 60_000
    for number in range(count):
        recording.map(1, BASE + (number << 12), 4096, f"/absent/{number}.so", build_id=f"{number + 1:040x}")
        recording.sample(1, [BASE + (number << 12)])
    path = recording.save(tmp_path)
    assert perflame("diff", path, path, "--by", "module", "--tsv", timeout=25).stdout.count("\n") == 1 + count


@pytest.mark.unsanitized
def test_advice_on_very_many_processes_with_jit_code(tmp_path):
    """Each has a module, and the viewer's diagnosis has a remedy for each."""
    recording = Recording()
    for pid in range(5_000_000, 5_120_000):
        recording.map(pid, JIT, 4096, "//anon")
        recording.sample(pid, [JIT])
    said = perflame("flame", recording.save(tmp_path), "-o", tmp_path / "out.html", timeout=25).stderr
    assert "and 119,997 more" in said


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


@pytest.mark.parametrize("suffix", [".cold", " [clone ."])
def test_a_diff_of_a_name_with_very_many_suffixes(tmp_path, suffix):
    path = tmp_path / "long.folded"
    path.write_text(f"main;f{suffix * 200_000}x 5\n")
    perflame("diff", path, path, "-o", tmp_path / "diff.svg", timeout=20)


@pytest.mark.unsanitized
def test_the_headline_of_very_many_callers_that_changed_alike(tmp_path):
    """Each caller repeats one before it, so the search for a third name goes through them all."""
    for side, growth in (("before", 0), ("after", 1)):
        lines = (f"c{number};leaf {1000 + growth * (1000 + number % 3000)}\n" for number in range(200_000))
        (tmp_path / side).write_text("".join(lines))
    perflame("diff", "before", "after", "--absolute", "-o", "diff.svg", cwd=tmp_path, timeout=20)
    assert (tmp_path / "diff.svg").read_text().count("with its callees") == 1

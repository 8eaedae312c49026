"""The container and its records."""

import csv
import gzip
import lzma
import struct
import subprocess
from collections import defaultdict

import pytest

from support.binaries import build_id, functions
from support.synthetic import ADDR, BASE, BRANCHES, DEFERRED, IN_KERNEL, RAW, READ, USUAL, Event, Recording, Scene
from support.tools import BARE, doctor, fold, need, perflame, report, tool


def perf_sample_count(path):
    return len(tool("perf", "script", "-G", "-F", "tid", "-i", path).splitlines())


def test_the_public_recordings_give_perfs_counts(corpus):
    expected = defaultdict(dict)
    with open(corpus / "perf-data" / "expected.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            expected[row["file"]][row["module"]] = int(row["samples"])
    assert len(expected) == 22
    for name, counts in expected.items():
        rows = report(corpus / "perf-data" / name, "--by", "module", "--event", "all", "--weight", "samples")
        found = {module: own for module, (own, _) in rows.items() if own}
        files = {key: own for key, own in found.items() if key[0] != "[" and not key.endswith((".ko", ".map"))}
        assert {"*": sum(found.values()), **files} == counts, name


@pytest.mark.parametrize(
    "options", [(), ("-z",), ("--threads",), ("--threads", "-z"), ("--buildid-mmap",), ("-T", "-d")]
)
def test_each_way_of_writing_gives_all_samples(record, known, options):
    path = record(known, "split", options=options)
    stacks = fold(path)
    assert stacks.total() == perf_sample_count(path)
    assert stacks.share("main", "split") > 0.95
    assert not stacks.warnings


def test_an_endless_list_of_empty_event_names(tmp_path):
    recording = Recording()
    recording.sample(1, [8])
    recording.features = lambda: {12: recording.pack("II", 2**32 - 1, 0)}
    assert fold(recording.save(tmp_path), timeout=5).total() == 1


def test_the_head_of_a_folder_finds_its_parts(record, known):
    folder = record(known, "split", options=("--threads",))
    assert fold(folder / "data") == fold(folder)


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_pipe_from_perf(perf, known, tmp_path, options):
    command = [*perf, *options, "-F", "999", "--call-graph", "dwarf", "-o", "-", "--", known, "split"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=BARE) as recorder:
        copier = subprocess.Popen(["tee", tmp_path / "saved"], stdin=recorder.stdout, stdout=subprocess.PIPE)
        with copier:
            stacks = fold("-", stdin=copier.stdout)
    assert stacks.share("main", "split") > 0.95
    assert not stacks.warnings
    assert stacks == fold(tmp_path / "saved")


def zstd(data):
    return subprocess.run([need("zstd"), "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstd])
def test_a_compressed_file_is_told_from_its_content(record, known, tmp_path, compress):
    path = record(known, "split")
    (tmp_path / "packed").write_bytes(compress(path.read_bytes()))
    assert fold(tmp_path / "packed") == fold(path)
    with open(tmp_path / "packed", "rb") as stream:
        assert fold("-", stdin=stream) == fold(path)


def two_stacks(scene, repeats=1):
    for _ in range(repeats):
        scene.sample(1, scene.at("start", "left"), period=5)
        scene.sample(1, scene.at("start", "right"), period=7)
    return {("[truncated]", "start", "left"): 5 * repeats, ("[truncated]", "start", "right"): 7 * repeats}


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order(tmp_path, order):
    scene = Scene(Event(fields=USUAL | ADDR | RAW), order=order)
    expected = two_stacks(scene)
    arguments = scene.save(tmp_path)
    assert perf_sample_count(arguments[0]) == 2  # so the file is as perf knows it
    assert fold(*arguments, weight="period") == expected
    assert {stack[0] for stack in fold(*arguments, group="thread")} == {"app-1/1"}


@pytest.mark.parametrize("kind", [81, 83])
def test_records_straddle_compressed_ones(tmp_path, kind):
    scene = Scene()
    expected = two_stacks(scene, 30000)
    stream, scene.records = zstd(b"".join(scene.records)), []
    for start in range(0, len(stream), 999):
        piece = stream[start : start + 999]
        scene.add(kind, piece if kind == 81 else struct.pack("<Q", len(piece)) + piece + bytes(-len(piece) % 8))
    assert fold(*scene.save(tmp_path), weight="period") == expected


def test_unknown_records_and_payloads_are_passed_over(tmp_path):
    scene = Scene()
    scene.add(200, bytes(24))
    scene.add(9999, bytes(8))
    scene.add(71, struct.pack("<QQQIIII", 16, 0, 0, 0, 0, 0, 0))
    scene.records.append(struct.pack("<IHHQ", 9, 0, 16, 1))  # a payload that looks like a sample
    expected = two_stacks(scene)
    stacks = fold(*scene.save(tmp_path), weight="period")
    assert stacks == expected
    assert "damaged" not in stacks.warnings


def test_address_spaces_follow_time_not_the_order_of_records(tmp_path, known, build):
    other = build("jit.c")
    heavy, callback = (BASE + functions(path)[name][0] for path, name in [(known, "heavy"), (other, "first_callback")])
    recording = Recording(Event(fields=USUAL))
    recording.name(10, "parent", exec=True)
    recording.map_binary(10, known, build_id=build_id(known))
    recording.fork(11, 10)
    recording.sample(11, [heavy], period=1)  # inherited
    recording.name(11, "child", exec=True)
    recording.sample(11, [heavy], period=2)  # cleared
    recording.map_binary(11, other, build_id=build_id(other))
    recording.sample(11, [callback], period=4)
    recording.sample(10, [heavy], period=8)  # the parent's is untouched
    recording.map(10, heavy, 1, "//anon")
    recording.sample(10, [heavy], period=16)  # replaced in part
    recording.sample(10, [heavy + 1], period=32)
    recording.fork(11, 10)
    recording.sample(11, [heavy + 1], period=64)  # the pid is reused
    recording.records.reverse()
    stacks = fold(recording.save(tmp_path), "--no-inline", weight="period", group="process")
    assert {(stack[0], stack[-1]): weight for stack, weight in stacks.items()} == {
        ("parent-11", "heavy"): 1 + 64,
        ("child-11", "[unknown]"): 2,
        ("child-11", "first_callback"): 4,
        ("parent-10", "heavy"): 8 + 32,
        ("parent-10", "[perf-10.map]"): 16,
    }


def test_group_members_get_the_growth_of_their_counters(tmp_path):
    group = {"fields": USUAL | READ, "read_format": 4 | 8}
    scene = Scene(Event("cycles", 0, 0, **group), Event("instructions", 0, 1, **group))
    for name, cycles, instructions in [("a", 100, 30), ("b", 250, 30), ("damaged", 2**60, 30), ("c", 300, 100)]:
        scene.sample(1, scene.at(name), counters=[2, cycles, 1, instructions, 2])
    arguments = scene.save(tmp_path)
    assert report(*arguments) == {"a": (100, 100), "b": (150, 150), "c": (50, 50)}
    assert report(*arguments, "--event", "instructions") == {"a": (30, 30), "c": (70, 70)}
    assert "skipped 1 damaged sample" in fold(*arguments).warnings


def test_a_deferred_user_chain_is_joined_by_its_cookie(tmp_path):
    scene = Scene()
    kernel = 0xFFFF_FFFF_8100_0000
    for cookie in (7, 7, 8):
        scene.sample(1, [], kernel=[kernel], chain=[IN_KERNEL, kernel, DEFERRED, cookie])
    scene.side_band(22, scene.words([8, 2, *scene.at("start", "write")]), 1)
    scene.side_band(22, scene.words([7, 2, *scene.at("start", "read")]), 1)
    stacks = fold(*scene.save(tmp_path))
    assert {stack[1:]: count for stack, count in stacks.items()} == {
        ("start", "read", "[kernel.kallsyms]"): 2,
        ("start", "write", "[kernel.kallsyms]"): 1,
    }


def test_lbr_call_stacks(tmp_path, known):
    address = {name: BASE + start for name, (start, _) in functions(known).items()}
    recording = Recording(Event(fields=USUAL | BRANCHES, branch_type=1 << 11 | 1))
    recording.map_binary(1, known, build_id=build_id(known))
    calls = [("split", "heavy"), ("main", "split"), ("_start", "main")]
    branches = [(address[caller], address[callee]) for caller, callee in calls]
    recording.sample(1, [address["heavy"]], branches=branches)
    recording.sample(1, [address["split"]], branches=[(address["recurse"], address["recurse"])] * 32)
    path = recording.save(tmp_path)
    assert fold(path, "--no-inline") == {
        ("_start", "main", "split", "heavy"): 1,
        ("[truncated]", *["recurse"] * 32, "split"): 1,
    }
    assert doctor(path)["stacks"]["truncated"] == 1


def test_a_precise_address_is_the_leaf(tmp_path):
    scene = Scene()
    scene.sample(1, scene.at("start", "skidded"), ip=scene.at("exact")[0])
    assert fold(*scene.save(tmp_path)) == {("[truncated]", "start", "exact"): 1}


def test_a_loss_that_is_reported_twice_counts_once(tmp_path):
    scene = Scene()
    two_stacks(scene)
    scene.side_band(2, scene.words([1, 40]), 1)
    scene.side_band(13, scene.words([40]), 1)
    scene.side_band(5, scene.words([0, 1, 1]), 1)
    arguments = scene.save(tmp_path)
    findings = doctor(*arguments)
    assert (findings["lost"], findings["throttled"]) == (40, 1)
    assert "samples were lost" in perflame("fold", *arguments).stderr


def test_many_processes_and_mappings(tmp_path):
    scene = Scene()
    for number in range(20000):
        scene.map(1, 0x1000_0000 + 0x2000 * number, 0x1000, f"/absent/lib{number % 7}.so")
    for pid in range(2, 5002):
        scene.fork(pid, 1)
        scene.sample(pid, [0x1000_0000 + 0x2000 * 7 * (pid % 100)])
    assert fold(*scene.save(tmp_path)) == {("[lib0.so]",): 5000}

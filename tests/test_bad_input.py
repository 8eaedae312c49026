"""Outside data never crashes or hangs us, and an error names the file and the cause."""

import gzip
import random
import shutil
import signal
import struct
import subprocess
import time

import pytest

from support.binaries import build_id, functions, sections
from support.synthetic import BASE, REGISTERS, STACK, USUAL, Event, Recording, Scene
from support.tools import BARE, PERFLAME, fold, need, perflame, report


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "it is empty"),
        (b"some notes\n", "not a profile: it is text"),
        (PERFLAME, "not a profile: it is a program"),
        (b"PERFILE2" + bytes(20), "cut short before its first record"),
        (gzip.compress(b"x" * 100)[:12], "compressed data is damaged"),
        (Recording().to_bytes(), "it has no samples"),
    ],
    ids=range(6),
)
def test_an_unusable_file(tmp_path, content, cause):
    path = tmp_path / "input"
    path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    done = perflame("flame", path, cwd=tmp_path, status=1)
    assert f"{path}: " in done.stderr and cause in done.stderr
    assert not (tmp_path / "flamegraph.svg").exists()


def test_a_path_that_is_no_recording(tmp_path):
    assert "perf.data: no such file" in perflame("fold", cwd=tmp_path, status=1).stderr
    assert "it is a folder" in perflame("fold", tmp_path, status=1).stderr
    assert "device" in perflame("fold", "/dev/zero", status=1).stderr
    assert "--symfs /absent: no such folder" in perflame("fold", "--symfs", "/absent", status=1).stderr


def test_a_decompression_bomb_is_refused(tmp_path):
    subprocess.run(f"head -c 400M /dev/zero | {need('zstd')} -q -o bomb", shell=True, cwd=tmp_path, check=True)
    assert "unpacks to more than" in perflame("fold", tmp_path / "bomb", status=1).stderr


def whole_samples(data):
    """Counts by walking the records' headers."""
    offset, count = struct.unpack_from("<Q", data, 40)[0], 0
    while offset + 8 <= len(data):
        kind, _, size = struct.unpack_from("<IHH", data, offset)
        offset += size or len(data)
        count += kind == 9 and offset <= len(data)
    return count


@pytest.mark.parametrize("fraction", [0.3, 0.77])
def test_a_file_cut_short_gives_every_whole_sample(record, known, tmp_path, fraction):
    data = record(known, "split").read_bytes()
    data = data[: int(len(data) * fraction)]
    (tmp_path / "cut").write_bytes(data)
    stacks = fold(tmp_path / "cut")
    assert stacks.total() == whole_samples(data)
    assert stacks.share("main", "split") > 0.9
    assert "cut: it is cut short" in stacks.warnings


def test_a_compressed_recording_cut_short(record, known, tmp_path):
    path = record(known, "split", options=("-z",))
    # The features after the data can be half of so small a file.
    start, size = struct.unpack_from("<QQ", path.read_bytes(), 40)
    (tmp_path / "cut").write_bytes(path.read_bytes()[: start + size * 2 // 3])
    stacks = fold(tmp_path / "cut")
    assert 0 < stacks.total() < fold(path).total() and "cut short" in stacks.warnings


def test_a_killed_perf_leaves_every_whole_sample(perf, known, tmp_path):
    path = tmp_path / "perf.data"
    command = [
        *perf,
        "-F",
        "999",
        "--call-graph",
        "dwarf",
        "-o",
        path,
        "--",
        "sh",
        "-c",
        'while "$0" split; do :; done',
        known,
    ]
    with subprocess.Popen(command, env=BARE, start_new_session=True) as recorder:
        deadline = time.monotonic() + 30
        while (not path.exists() or path.stat().st_size < 2 << 20) and time.monotonic() < deadline:
            time.sleep(0.02)
        subprocess.run(["sh", "-c", f"kill -{signal.SIGKILL:d} -{recorder.pid}"], check=True)
    stacks = fold(path)
    assert stacks.total() == whole_samples(path.read_bytes())
    assert stacks.share("main", "split") > 0.9
    assert "recorder was killed" in stacks.warnings


def test_reading_resumes_after_damage(tmp_path):
    scene = Scene()
    for name in ("before", "after"):
        for _ in range(50):
            scene.sample(1, scene.at(name))
    scene.records[52] = b"\xff" * len(scene.records[52])
    stacks = fold(*scene.save(tmp_path))
    assert (stacks.through("before").total(), stacks.through("after").total()) == (50, 49)
    assert "it is damaged" in stacks.warnings


@pytest.mark.parametrize("period", [2**57, 2**63, 2**64 - 1])
def test_a_sample_with_a_damaged_period_does_not_outweigh_the_others(tmp_path, period):
    scene = Scene()
    for name, weight in (("before", 3), ("damaged", period), ("after", 5)):
        scene.sample(1, scene.at(name), period=weight)
    stacks = fold(*scene.save(tmp_path), weight="period")
    assert (stacks.total(), stacks.through("after").total()) == (8, 5) and "damaged" in stacks.warnings


@pytest.mark.parametrize("same_stack", [False, True])
def test_periods_that_overflow_their_sum_are_refused(tmp_path, same_stack):
    scene = Scene()
    for number in range(257):
        scene.sample(1, scene.at(f"f{0 if same_stack else number}"), period=2**56)
    assert "more than 2^63" in perflame("report", *scene.save(tmp_path), status=1).stderr


def test_inputs_that_overflow_together_are_refused(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(f"main;{name} {2**63 - 1}\n")
    assert "b: with it, the weights add up to more" in perflame("report", *"abc", cwd=tmp_path, status=1).stderr
    assert "weights after add up" in perflame("diff", "a", "--vs", "b", "c", cwd=tmp_path, status=1).stderr


def test_frames_that_are_too_many_for_64_bits_keep_their_share(tmp_path):
    (tmp_path / "large").write_text(f"a;b;c;[unknown] {5 * 10**18}\n")
    assert "75.0% of frames named" in perflame("report", tmp_path / "large").stdout


def mutated(data, chance, start=0, size=None):
    data = bytearray(data)
    for _ in range(chance.choice([1, 4, 30])):
        place = start + chance.randrange(size or len(data))
        data[place] = chance.choice([0, 0xFF, 0x80, 0x7F, chance.randrange(256)])
    return data


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_mutated_recordings(record, known, tmp_path, options):
    data = record(known, "family", graph="dwarf,512", options=("-F", "50", *options)).read_bytes()
    chance = random.Random(1)
    for attempt in range(60):
        (tmp_path / "mutated").write_bytes(mutated(data, chance, size=600 if attempt % 3 == 0 else None))
        perflame("flame", tmp_path / "mutated", "--no-inline", "--event", "all", "-o", "-", status=(0, 1), timeout=20)


@pytest.fixture
def two_modules(build, known, tmp_path):
    """A recording with stack copies all over a copy of one program, and one sample in another."""
    victim, bystander = shutil.copy(known, tmp_path / "victim"), build("jit.c")
    recording = Recording(Event(fields=USUAL | REGISTERS | STACK, registers=0b111 << 6))
    recording.map_binary(1, victim, build_id=build_id(victim))
    recording.map_binary(2, bystander, build_id=build_id(bystander))
    text, _, size = sections(victim)[".text"]
    for pid, address in [
        (2, functions(bystander)["enter"][0]),
        *((1, address) for address in range(text - 200, text + size, 23)),
    ]:
        recording.sample(pid, [BASE + address], registers=[0x7000, 0x7000, BASE + address], copy=bytes(64))
    return recording.save(tmp_path), victim


SECTIONS = [".symtab", ".strtab", ".shstrtab", ".eh_frame", ".eh_frame_hdr", ".rela.plt"]
SECTIONS += [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".debug_aranges"]


def test_a_mutated_binary_costs_nothing_else(two_modules):
    path, victim = two_modules
    data, total, chance = victim.read_bytes(), fold(path).total(), random.Random(2)
    table = struct.unpack_from("<Q", data, 40)[0]
    for start, size in [(0, 800), (table, len(data) - table), *(sections(victim)[name][1:] for name in SECTIONS)]:
        for _ in range(8):
            victim.write_bytes(mutated(data, chance, start, size))
            stacks = fold(path, "--lines", timeout=20)
            assert stacks.total() == total and any(name.startswith("enter (") for name in stacks.names())


@pytest.mark.parametrize("damage", ["cut", "zeroed", ".debug_info", ".debug_abbrev", ".eh_frame"])
def test_a_damaged_binary_is_named_in_a_warning(two_modules, damage):
    path, victim = two_modules
    data = bytearray(victim.read_bytes())
    if damage.startswith("."):
        _, offset, size = sections(victim)[damage]
        data[offset : offset + size] = b"\xee" * size
    victim.write_bytes(data[:9000] if damage == "cut" else bytes(len(data)) if damage == "zeroed" else data)
    stacks = fold(path)
    assert "enter" in stacks.names() and ("heavy" in stacks.names()) == damage.startswith(".")
    assert f"warning: {victim}: " in stacks.warnings


def test_mutated_jitdumps(build, record):
    path = record(build("jit.c"), "dump", graph="fp", options=("-k", "mono"))
    dump = next(path.parent.glob("jit-*.dump"))
    data, before, chance = dump.read_bytes(), report(path)["first_callback"], random.Random(3)
    for _ in range(30):
        dump.write_bytes(mutated(data, chance))
        assert report(path, timeout=20)["first_callback"] == before
        assert "first_callback" in perflame("annotate", path, "--function", "early|late|first_callback", "-n", 0).stdout


@pytest.mark.parametrize(
    "version, size, entry, drawn",
    [
        (1, 32, (10**11, 10**11 + 9, 5000), 5000),
        (1, 40, (10**11, 10**11 + 9, 5000), 5000),
        (1, 32, (10**11, 10**11, 1 << 55), 1 << 55),
        (2, 32, (10**11, 10**11 + 9, 5000), 0),
        (1, 0, (10**11, 10**11 + 9, 5000), 0),
        (1, 1 << 31, (10**11, 10**11 + 9, 5000), 0),
        (1, 32, (10**11 + 9, 10**11, 5000), 0),
        (1, 32, (10**11, 10**11 + 9, (1 << 64) - 1), 0),
    ],
)
def test_a_table_of_unsampled_time(tmp_path, version, size, entry, drawn):
    scene = Scene()
    scene.sample(1, scene.at("main", "work"), period=7)
    scene.own_features[201] = struct.pack("<IIQQQI12x", version, size, *entry, 1)
    stacks = fold(*scene.save(tmp_path), weight="period")
    assert (stacks.through("work").total(), stacks.through("[not sampled]").total()) == (7, drawn)

"""What is remembered from one sample must not show in another, and neither must the way that work fell to threads."""

import json

import pytest

from support.binaries import build_id, functions
from support.synthetic import (
    BASE,
    EXCLUDE_CALLCHAIN_USER,
    IN_USER,
    JIT,
    REGISTERS,
    STACK,
    USE_CLOCKID,
    USUAL,
    Event,
    Recording,
    Scene,
    jitdump,
)
from support.tools import fold, perflame

pytestmark = pytest.mark.threads

JOBS = (1, 2, 7)
REPEATS = 200  # a recording with few samples remembers only one callchain
CHUNK_SIZE = 256 << 10  # of a small recording
LIBRARY, KERNEL_CODE = 0x7000_0000, 0xFFFF_FFFF_8100_0000
CHAIN = [LIBRARY + 8, LIBRARY + 16, LIBRARY + 24]


def fold_with_any_jobs(*arguments, **options):
    first, *others = (fold(*arguments, "--jobs", jobs, **options) for jobs in JOBS)
    for other in others:
        assert (other, other.warnings) == (first, first.warnings)
    return first


def untruncated(stacks):
    return {tuple(name for name in stack if name != "[truncated]"): weight for stack, weight in stacks.items()}


def within(library):
    return (f"[{library}]",) * len(CHAIN)


def test_one_callchain_in_processes_with_other_mappings(tmp_path):
    recording, pids = Recording(), range(1, 8)  # more than share a place in the cache of sites
    for pid in pids:
        recording.map(pid, LIBRARY, 4096, f"/absent/{pid}.so")
    for _ in range(REPEATS):
        for pid in pids:
            recording.sample(pid, CHAIN, period=pid)
    stacks = fold_with_any_jobs(recording.save(tmp_path), weight="period")
    assert untruncated(stacks) == {within(f"{pid}.so"): pid * REPEATS for pid in pids}


@pytest.mark.parametrize("order", ["by time", "reversed", "interleaved"])
@pytest.mark.parametrize("change", ["remap", "exec", "reused pid"])
def test_one_callchain_before_and_after_a_change(tmp_path, change, order):
    recording, start, moment = Recording(), 10**9, 2 * 10**9
    for pid, name in [(1, "old"), (2, "new")]:
        recording.name(pid, name, time=start)
        recording.map(pid, LIBRARY, 4096, f"/absent/{name}.so", time=start)
    if change == "reused pid":
        recording.fork(1, 2, time=moment)
    else:
        recording.name(1, "new", exec=change == "exec", time=moment)
        recording.map(1, LIBRARY, 4096, "/absent/new.so", time=moment)
    times = list(range(moment - REPEATS, moment + 2 * REPEATS))
    if order != "by time":
        times.sort(key=lambda time: -time if order == "reversed" else time % 10)
    for time in times:
        recording.sample(1, CHAIN, time=time)
    assert untruncated(fold_with_any_jobs(recording.save(tmp_path), group="comm")) == {
        ("old", *within("old.so")): REPEATS,
        ("new", *within("new.so")): 2 * REPEATS,
    }


def test_one_callchain_before_and_after_a_kernel_module_is_replaced(tmp_path):
    recording = Recording()
    for name in ("old", "new"):
        body = recording.pack("IIQQQ", 2**32 - 1, 0, KERNEL_CODE, 4096, 0) + f"/{name}.ko\0".encode()
        recording.side_band(1, body, 0, misc=1)
        for _ in range(REPEATS):
            recording.sample(1, [], kernel=[KERNEL_CODE + 8, KERNEL_CODE + 16])
    assert fold_with_any_jobs(recording.save(tmp_path)) == {("[old.ko]",) * 2: REPEATS, ("[new.ko]",) * 2: REPEATS}


def test_one_callchain_under_two_events(tmp_path):
    scene = Scene(Event("cycles", 0, 0), Event("instructions", 0, 1, flags=(EXCLUDE_CALLCHAIN_USER,)))
    for _ in range(REPEATS):
        for event in (0, 1):
            scene.sample(1, scene.at("start", "leaf"), event=event)
    stacks = fold_with_any_jobs(*scene.save(tmp_path), "--event", "all")
    assert untruncated(stacks) == {("start", "leaf"): REPEATS, ("leaf",): REPEATS}


def test_callchains_that_differ_in_one_place(tmp_path):
    scene, usual = Scene(), [f"f{depth}" for depth in range(20)]
    stacks = [(*usual[:depth], "other", *usual[depth + 1 :]) for depth in range(20)]
    stacks += [tuple(usual[:depth]) for depth in range(1, 20)] + [tuple(usual[depth:]) for depth in range(1, 19)]
    for _ in range(10):
        for stack in stacks:
            scene.sample(1, scene.at(*usual))
            scene.sample(1, scene.at(*stack))
    expected = {tuple(usual): 10 * len(stacks), **dict.fromkeys(stacks, 10)}
    assert untruncated(fold_with_any_jobs(*scene.save(tmp_path))) == expected


def test_a_marker_among_the_callers_shifts_no_frame(tmp_path):
    scene = Scene()
    leaf, middle, start = scene.at("start", "middle", "leaf")
    scene.sample(1, [leaf], chain=[IN_USER, leaf, IN_USER, middle, start])
    scene.sample(1, [leaf, middle])
    assert untruncated(fold(*scene.save(tmp_path))) == {("start", "middle", "leaf"): 1, ("middle", "leaf"): 1}


@pytest.mark.parametrize("process", ["own", "child", "grandchild"])
@pytest.mark.parametrize("found_by", ["mapping", "--map"])
def test_one_callchain_at_a_jitdump_address_that_is_reused(tmp_path, found_by, process):
    recording, dump, loads = Recording(Event(flags=(USE_CLOCKID,))), tmp_path / "jit-1.dump", []
    recording.map(1, JIT, 4096, "//anon")
    if found_by == "mapping":
        recording.map(1, LIBRARY, 4096, dump)
    recording.fork(2, 1)
    recording.fork(3, 2)
    for name in ("early", "late", "last"):
        time = recording.tick(None)
        loads += [(time, JIT, f"{name}_caller"), (time, JIT + 16, name)]
        for _ in range(4000):
            recording.sample({"own": 1, "child": 2, "grandchild": 3}[process], [JIT + 24, JIT + 8])
    dump.write_bytes(jitdump(loads))
    options = ("--map", f"1:{dump}") if found_by == "--map" else ()
    stacks = fold_with_any_jobs(recording.save(tmp_path), *options)
    assert untruncated(stacks) == {(f"{name}_caller", name): 4000 for name in ("early", "late", "last")}


def frames_scene(build):
    """An empty recording of frames.s, and an address inside each of its functions."""
    program = build("frames.s", "-nostdlib", "-static-pie", "-Wl,--build-id")
    inside = {name: BASE + start + 1 for name, (start, _) in functions(program).items()}
    rbx, rbp, rsp, rip = (1 << number for number in (1, 6, 7, 8))
    recording = Recording(Event(fields=USUAL | REGISTERS | STACK, registers=rbx | rbp | rsp | rip))
    recording.map_binary(1, program, build_id=build_id(program))
    return recording, inside


@pytest.mark.parametrize("leaf", ["plain", "saves_rbx"])
def test_a_frame_that_needs_rbx_beyond_frames_that_need_no_registers(build, tmp_path, leaf):
    recording, inside = frames_scene(build)
    top, garbage = 0x7FFF_0000, 0xBAD0
    words = [inside["plain"], inside["found_by_rbx"], garbage, garbage, garbage, inside["_start"]]
    frame = top + 8 * (len(words) - 2)
    if leaf == "saves_rbx":
        registers, words = [garbage, 0, top - 8, inside[leaf]], [frame, *words]
    else:
        registers = [frame, 0, top, inside[leaf]]
    recording.sample(1, [], chain=[IN_USER], ip=inside[leaf], registers=registers, copy=recording.words(words))
    assert fold(recording.save(tmp_path)) == {("_start", "found_by_rbx", "plain", leaf): 1}


def test_a_stack_pointer_that_is_kept_in_rbx(build, tmp_path):
    recording, inside = frames_scene(build)
    top = 0x7FFF_0000
    decoy, true = [0, inside["_start"]], [0, inside["plain"], inside["_start"]]
    words = [inside["switches_stack"], inside["saves_rbp"], *decoy, *true]
    registers = [top + 8 * 4, top + 8 * 2, top, inside["plain"]]
    recording.sample(1, [], chain=[IN_USER], ip=inside["plain"], registers=registers, copy=recording.words(words))
    assert fold(recording.save(tmp_path)) == {("_start", "plain", "saves_rbp", "switches_stack", "plain"): 1}


@pytest.mark.parametrize("damaged", [1, 3, 7000])  # the last covers two chunks whole
@pytest.mark.parametrize("before_edge", [0, 1, 2])
def test_damage_across_the_edge_of_a_chunk(tmp_path, before_edge, damaged):
    scene = Scene()
    offset = sum(map(len, scene.records))
    scene.sample(1, scene.at("start", "before"))
    size = len(scene.records[-1])
    whole = (CHUNK_SIZE - offset) // size - before_edge
    scene.records += scene.records[-1:] * (whole - 1) + [b"\xff" * size * damaged]
    for _ in range(5000):
        scene.sample(1, scene.at("start", "after"))
    stacks = fold_with_any_jobs(*scene.save(tmp_path))
    assert untruncated(stacks) == {("start", "before"): whole, ("start", "after"): 5000}
    assert f"{size * damaged:,} bytes" in stacks.warnings


@pytest.mark.parametrize(
    "command",
    [("flame",), ("report",), *(("convert", "--to", name) for name in ("firefox", "chrome", "pprof"))],
    ids=" ".join,
)
def test_output_is_the_same_for_any_jobs(tmp_path, command):
    scene = Scene()
    for number in range(12000):  # several chunks, and several batches of boxes
        scene.sample(1, scene.at(f"a{number % 7}", f"b{number % 41}", f"c{number % 5}"), tid=1 + number % 3)
    arguments = scene.save(tmp_path)
    for jobs in JOBS:
        perflame(*command, *arguments, "--jobs", jobs, "-o", tmp_path / f"{jobs}.out")
    assert len({(tmp_path / f"{jobs}.out").read_bytes() for jobs in JOBS}) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_thread_that_takes_one_name_twice_lives_from_its_first_start_to_its_exit(tmp_path, order):
    recording, millisecond = Recording(), 10**6
    recording.sample(1, CHAIN, time=millisecond)
    for start in (3, 5):
        recording.name(2, "sh", exec=True, time=start * millisecond)
    for time in (4, 6)[::order]:
        recording.sample(2, CHAIN, time=time * millisecond)
    recording.side_band(4, recording.pack("IIIIQ", 2, 1, 2, 1, 8 * millisecond), 2, 8 * millisecond)
    perflame("convert", "--to", "firefox", recording.save(tmp_path), "-o", tmp_path / "profile.json")
    thread = json.loads((tmp_path / "profile.json").read_text())["threads"][-1]
    assert (thread["name"], thread["registerTime"], thread["unregisterTime"]) == ("sh", 2, 7)

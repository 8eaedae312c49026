"""Go's stacks, which its runtime and cgo leave for the thread's own, and profiles that Go can use."""

import shutil

import pytest

from support.judges import convert
from support.tools import PROGRAMS, complete_share, doctor, fold, go_build, perflame, tool


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return go_build(PROGRAMS / "go_server", tmp_path_factory.mktemp("go") / "server", cgo=True)


# What runs on the other stack, and the only callers that it has in the program.
CHAINS = {
    "runtime.tracebackPCs": ("main.handle", "main.first", "main.asksRuntime"),
    "c_sleeps": ("main.handle", "main.sleeps"),
    "main.frameless": ("main.handle", "main.callsBack", "c_calls_back", "main.calledBack"),
}


def own_frames(stack):
    return tuple(name for name in stack if name.startswith(("main.", "c_")) and "_Cfunc_" not in name)[1:]


def check_callers(stacks):
    whole = stacks.where(lambda stack: stack[0] != "[truncated]" and "main.handle" in stack)
    for leaf, callers in CHAINS.items():
        for stack in whole.through(leaf).where(lambda stack: "runtime.mallocgc" not in stack):
            assert own_frames(stack)[: len(callers)] == callers
    assert {own_frames(stack) for stack in whole.through("main.asksTime")} == {
        ("main.handle", "main.second", "main.asksTime")
    }
    # An idle thread is no goroutine's.
    assert {stack[0] for stack in stacks.through("runtime.mcall", "runtime.park_m", "runtime.schedule")} <= {
        "runtime.mcall"
    }
    return whole


@pytest.mark.parametrize("flags", ["", "-s -w"])
@pytest.mark.parametrize("graph", ["fp", "dwarf"])
@pytest.mark.sanitized_once
def test_a_recording_by_perf(record, tmp_path, flags, graph):
    stacks = fold(record(go_build(PROGRAMS / "spin.go", tmp_path / "spin", "-ldflags", flags), graph=graph))
    stacks = stacks.through("main.leaf")
    assert stacks.total() > 100
    assert stacks.share("runtime.main", "main.main", "main.middle", "main.leaf") > 0.95
    assert stacks.share("[truncated]") < 0.05


def test_a_server_with_cgo_on_and_off_the_cpu(server, ours, root):
    path = ours(server, "2s", options=("--off-cpu",))
    assert complete_share(path) >= 0.99
    stacks = fold(path, "--clock", "wall")
    assert stacks.share("[truncated]") < 0.01
    whole = check_callers(stacks)
    assert all(whole.through(leaf).total() > 10 for leaf in CHAINS)
    on_cpu = fold(path).through("c_leaf")
    assert on_cpu.total() > 50 and min(on_cpu.share("main.first"), on_cpu.share("main.second")) > 0.25


def test_go_has_its_callers_before_the_recorder_has_seen_its_mapping(recorder, root, tmp_path):
    program = go_build(PROGRAMS / "moved_g.go", tmp_path / "moved_g", cgo=True)
    perflame("record", "sh", "-c", f"kill -STOP $PPID; {program}; kill -CONT $PPID", cwd=tmp_path)
    walks = fold(tmp_path / "perf.data").through("runtime.tracebackPCs")
    assert walks.total() > 0 and walks.share("main.asksRuntime") > 0.9


def test_the_frame_pointers_serve_a_user_without_bpf(server, as_user, public_folder):
    program = shutil.copy(server, public_folder)
    command = ("record", "-F", 3000, "--", program, "2s")
    perflame(*command, wrapper=as_user, program=public_folder / "perflame", cwd=public_folder)
    stacks = fold(public_folder / "perf.data")
    check_callers(stacks)
    for leaf in ("runtime.tracebackPCs", "time.now"):
        assert stacks.through(leaf).total() > 20 and stacks.through(leaf).share("[truncated]") < 0.03


def test_advice_for_go_is_not_about_c(server, record):
    findings = doctor(record(server, "1s"))["remedies"]
    (tables,) = (finding for finding in findings if finding["cause"].endswith("cannot be unwound: server"))
    assert "perflame record" in tables["command"] and "CFLAGS" not in str(findings)


@pytest.mark.unsanitized
def test_go_inlines_from_our_pprof(ours, tmp_path):
    source = PROGRAMS / "hot_call.go"
    plain = go_build(source, tmp_path / "plain")
    profile = convert([ours(plain)], "pprof", tmp_path / "default.pgo")
    guided = go_build(source, tmp_path / "guided", "-pgo", profile)
    calls = [
        tool("go", "tool", "objdump", "-s", r"^main\.main$", program).count("CALL main.costly")
        for program in (plain, guided)
    ]
    assert calls == [1, 0]

"""Whole stacks, on programs whose stacks are known."""

import re
import shutil

import pytest

from support.skips import Lack, require
from support.tools import complete_share, doctor, fold, perflame, report, tool


def assert_split(stacks, *callers):
    assert stacks.share(*callers, "split", "heavy") == pytest.approx(0.75, abs=0.06)
    assert stacks.share(*callers, "split", "light") == pytest.approx(0.25, abs=0.06)


def remedy(path, kind):
    return next(finding for finding in doctor(path)["remedies"] if finding["kind"] == kind)


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ()),
        ("gcc", ("-static",)),
        ("gcc", ("-no-pie",)),
        ("gcc", ("-Wl,--no-eh-frame-hdr",)),
        ("gcc", ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")),  # leaves .debug_frame
        ("gcc", ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-gz")),
        ("clang", ("-fuse-ld=lld", "-fPIE", "-pie")),
    ],
)
def test_dwarf_unwinding(build, record, compiler, flags):
    path = record(build("known.c", *flags, compiler=compiler), "split")
    stacks = fold(path)
    assert_split(stacks, "main")
    assert {stack[0] for stack in stacks.through("split")} == {"_start"}
    assert stacks.share("heavy", "spin", "count_to") > 0.6  # inlined
    assert not stacks.warnings


def test_frame_pointers(known_with_frame_pointers, record):
    stacks = fold(record(known_with_frame_pointers, "split", graph="fp"))
    assert_split(stacks, "main")
    assert not stacks.through("main").through("[truncated]")
    assert not stacks.warnings


@pytest.mark.parametrize("graph", ["fp", "dwarf"])
@pytest.mark.threads
def test_threads_children_and_exec(known_with_frame_pointers, record, graph):
    path = record(known_with_frame_pointers, "family", graph=graph)
    stacks = fold(path, group="comm")
    assert {stack[0] for stack in stacks.through("worker", "split")} == {"helper"}
    assert {stack[0] for stack in stacks.through("family", "heavy")} == {"known"}
    assert {stack[0] for stack in stacks.through("on_signal")} == {"exe"}
    assert not stacks.through("worker", "split").through("[truncated]")


def test_a_stripped_c_library_still_shows_that_stacks_are_complete(known_with_frame_pointers, record, tmp_path):
    libc = tool("gcc", "-print-file-name=libc.so.6").strip()
    tool("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, tmp_path / "libc.so.6")
    path = record("env", f"LD_LIBRARY_PATH={tmp_path}", known_with_frame_pointers, "family", graph="fp")
    stacks = fold(path, "--focus", "^(worker|family)$")
    assert stacks.through("worker") and stacks.through("family")
    assert all(stack[0].startswith("[libc.so.6+0x") for stack in stacks)
    assert not stacks.warnings


def test_code_without_frame_pointers_gets_a_warning_with_module_and_remedy(known, record):
    path = record(known, "split", graph="fp")
    stacks = fold(path)
    assert stacks.share("[truncated]") > 0.9
    assert len(stacks.warnings.splitlines()) == 1
    assert "without frame pointers: known" in stacks.warnings and "-fno-omit-frame-pointer" in stacks.warnings
    assert doctor(path)["stacks"]["broken"] > 0.9 * stacks.total()


def test_the_doctor_counts_leaves_that_hide_their_caller(known_with_frame_pointers, record):
    path = record(known_with_frame_pointers, "leaves", graph="fp")
    skipping = fold(path).through("main", "frameless_leaf").total()
    assert skipping > 200
    assert remedy(path, "skipped-callers")["samples"] == pytest.approx(skipping, abs=5)
    assert doctor(record(known_with_frame_pointers, "split", graph="fp"))["stacks"]["missing_caller"] < 15
    assert fold(record(known_with_frame_pointers, "leaves")).share("main", "leaves", "frameless_leaf") > 0.95


def test_without_call_graphs_a_stack_is_one_frame(known, record):
    path = record(known, "split", graph=None)
    stacks = fold(path, "--no-inline")
    assert {len(stack) for stack in stacks} == {1}
    own = stacks.where(lambda stack: stack[0] in ("heavy", "light"))  # The rest is in the clock and in the kernel.
    assert own.share("heavy") == pytest.approx(0.75, abs=0.06)
    assert "without call graphs" in perflame("fold", path).stderr
    assert not perflame("fold", path, "--quiet").stderr


def test_signal_handlers(known, record):
    path = record(known, "signals")
    assert complete_share(path) >= 0.98
    stacks = fold(path, "--no-inline").through("on_signal", "heavy")
    assert stacks.total() > 200
    assert stacks == stacks.through("main", "signals", "raise").through("__restore_rt", "on_signal")


def test_a_frame_that_is_described_by_expressions(build, record):
    program = build("known.c", "-mforce-drap")
    assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in tool("readelf", "--debug-dump=frames", program)
    assert_split(fold(record(program, "realigned")), "main", "realigned")


def test_a_coroutine_is_complete_at_its_own_start(known, record):
    stacks = fold(record(known, "coroutine")).through("split", "heavy")
    assert stacks and not stacks.through("[truncated]")


def test_a_zero_return_address_is_no_threads_entry(known, record):
    stacks = fold(record(known, "zero_return_address"))
    assert stacks.share("[truncated]", "zero_return_address", "split") > 0.95


def test_the_vdso(known, record):
    path = record(known, "clocks")
    in_vdso = report(path, "--by", "module", "--weight", "samples")["[vdso]"][0]
    stacks = fold(path, "--no-inline")
    assert in_vdso > 0.4 * stacks.total()
    assert stacks.share("main", "clocks") > 0.97
    assert "[vdso]" not in stacks.names()  # it has at least its functions' bounds
    assert not re.search(r"tried \S*\[vdso\]", perflame("doctor", path).stdout)  # its name is not a path


@pytest.mark.threads
def test_kernel_stacks(known, record, root):
    path = record(known, "system_calls")
    stacks = fold(path, "--no-inline")
    assert stacks.through("main", "system_calls", "read").share("vfs_read", "read_zero") > 0.9
    leaves = tool("perf", "script", "-G", "-F", "ip,sym,dso", "-i", path).splitlines()
    hottest = max(stacks, key=stacks.get)[-1]
    in_perf = sum(line.split()[1] == hottest for line in leaves)
    assert in_perf == stacks.where(lambda stack: stack[-1] == hottest).total()


@pytest.mark.parametrize("scene", ["deep", "big_frame"])
def test_a_stack_larger_than_its_copy_is_marked(known, record, scene):
    path = record(known, scene)
    stacks = fold(path, group="comm")
    assert {stack[:2] for stack in stacks.through("split")} == {("known", "[truncated]")}
    assert "dwarf,65528" in stacks.warnings
    assert remedy(path, "stack-copy")["samples"] >= stacks.through("split").total()
    whole = fold(record(known, scene, graph="dwarf,65528", options=("-F", "499")))
    assert_split(whole, "main", scene, *["recurse"] * 300 * (scene == "deep"))


def test_a_copy_that_stops_at_an_untouched_page_is_told_apart(known, record):
    stacks = fold(record(known, "untouched_frame", graph="dwarf,32768"))
    assert stacks.share("[truncated]", "untouched_frame", "split") > 0.95
    assert "never been touched" in stacks.warnings


def test_a_chain_longer_than_the_kernel_keeps_is_marked(known_with_frame_pointers, record):
    path = record(known_with_frame_pointers, "deep", graph="fp", options=("--call-graph", "fp,100"))
    assert {stack[0] for stack in fold(path).through("split")} == {"[truncated]"}
    assert "perf_event_max_stack" in remedy(path, "stack-depth")["command"]


def test_no_caller_is_inferred_unless_asked_for(known, record):
    path = record(known, "one_caller")
    assert fold(path).through("heavy").share("[truncated]") == 1 and doctor(path)["stacks"]["joined"] == 0
    assert "--join" in remedy(path, "stack-copy")["advice"]


@pytest.mark.threads
def test_joining_completes_what_other_samples_show(known, record):
    path = record(known, "one_caller")
    deep = fold(path, "--join", "--no-inline").through("heavy")
    assert deep.share("main", "one_caller", "caller_a", *["recurse"] * 300, "heavy") > 0.98
    assert doctor(path, "--join")["stacks"]["joined"] >= 0.98 * deep.total()
    assert fold(path, "--join", "--jobs", "1") == fold(path, "--join", "--jobs", "5")
    assert not fold(path, "--join", "--time", "0.2,0.3").through("heavy").through("[truncated]")


def test_joining_never_confuses_two_callers(known, record):
    stacks = fold(record(known, "two_callers"), "--join")
    assert stacks.through("caller_a") and stacks.through("caller_b")
    assert stacks.through("heavy") and stacks.through("light")
    assert not stacks.through("caller_a").through("light")
    assert not stacks.through("caller_b").through("heavy")
    assert stacks.through("heavy").share("[truncated]") == 1


def test_unwinding_goes_through_code_without_cfi_and_back(build, record):
    stacks = fold(record(build("jit.c"), "map"))
    assert stacks.share("main", "enter", "compiled function(int)", "first_callback") > 0.9
    assert {stack[0] for stack in stacks.through("first_callback")} == {"_start"}


def test_a_missing_binary_cuts_stacks_short_and_is_named(known, record, tmp_path):
    program = shutil.copy(known, tmp_path / "gone")
    path = record(program, "split")
    program.unlink()
    stacks = fold(path)
    assert stacks.share("[truncated]", "[gone]") > 0.95
    assert f"{program} was not found" in stacks.warnings and "--symfs" in stacks.warnings
    module = next(module for module in doctor(path)["modules"] if module["name"] == "gone")
    assert module["state"] == "missing" and f"{program}: no such file" in module["searched"]


INSTANCES = {"(u32, u64)": 0.4, "(u8, u8)": 0.3, "[u8; 32]": 0.2, "fn(u64) -> u64": 0.1}
V0 = ("-C", "symbol-mangling-version=v0")


@pytest.mark.parametrize("graph, flags", [("fp", ("-C", "force-frame-pointers=yes")), ("dwarf", ())])
@pytest.mark.unsanitized
def test_rust_instances_keep_their_proportions(build, record, graph, flags):
    path = record(build("generics.rs", *V0, *flags), graph=graph)
    rows, stacks = report(path, "--weight", "samples"), fold(path)
    for argument, share in INSTANCES.items():
        assert rows[f"<generics::W<{argument}>>::run"][1] / stacks.total() == pytest.approx(share, abs=0.03)
    assert stacks.share("generics::main") >= 0.98
    assert "<generics::W<[u8: 32]>>::run" in stacks.names()
    assert fold(path, "--short-names").share("<generics::W>::run") >= 0.98


def test_legacy_rust_gets_its_generic_arguments_from_dwarf(build, record):
    program = build("generics.rs")
    require("_ZN8generics" in tool("nm", program), Lack.TOOL_VERSION, "rustc no longer uses the legacy mangling")
    for options in [(), ("--no-inline",)]:
        rows = report(record(program), *options)
        total = sum(own for own, _ in rows.values())
        for argument, share in INSTANCES.items():
            assert rows[f"generics::W<T>::run::<{argument}>"][1] / total == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",)])
def test_assembly_without_cfi_has_its_callers(build, ours, flags):
    stacks = fold(ours(build("no_cfi.c", *flags)))
    for name in ("bare", "realigns", "saves_in_memory", "calls_back", "jumps_on", "unaligned", "computes_jump"):
        assert stacks.through(name).total() > 10
        assert stacks.through(name).share("main", "middle", name) == 1
    assert stacks.outside_exec().share("[truncated]") < 0.01
    assert stacks.through("last").share("main", "never_returns", "last") == 1


@pytest.mark.parametrize("scene", ["allocates", "probes", "splits.cold", "dispatches", "interprets"])
def test_an_entry_that_misleads_gives_no_wrong_caller(build, ours, scene):
    flags = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer", "-fstack-clash-protection"]
    stacks = fold(ours(build("misleading_entry.c", *flags), scene)).through(scene)
    assert stacks.total() > 100 and stacks.share("innocent") < 0.05
    assert stacks.share("main", "caller", scene) == (0 if scene in ("dispatches", "interprets") else 1)


def test_a_call_that_never_returns_ends_a_function_that_has_no_symbol(build, ours, tmp_path):
    tool("strip", "-N", "never_returns", "-N", "follows", "-o", tmp_path / "no_cfi", build("no_cfi.c"))
    stacks = fold(ours(tmp_path / "no_cfi")).through("last")
    assert stacks.total() > 10 and {stack[stack.index("last") - 2] for stack in stacks} == {"main"}


def test_jit_code_without_a_name_does_not_take_a_stale_return_address_for_its_caller(build, ours):
    stacks = fold(ours(build("unnamed_code.c"))).where(lambda stack: stack[-1].startswith(("[perf-", "[jit-")))
    assert stacks.total() > 100 and {stack[-3:-1] for stack in stacks} == {("main", "void [Test] Test::Caller()")}

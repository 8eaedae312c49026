"""Perf maps, jitdumps, and the runtimes that write them."""

import os

import pytest

from support.synthetic import JIT, Recording
from support.tools import PROGRAMS, complete_share, doctor, fold, need

LARGE_COPY = {"graph": "dwarf,65528", "options": ("-F", "499", "-m", "512")}


def share_with(stacks, text):
    return stacks.where(lambda stack: any(text in name for name in stack)).total() / stacks.total()


def leaves(folder, text, addresses, *, pid=""):
    recording = Recording()
    recording.map(1, JIT, 1 << 20, "//anon")
    for number, address in enumerate(addresses):
        recording.sample(1, [JIT + address], period=number + 1)
    (folder / "names.map").write_bytes(text if isinstance(text, bytes) else text.encode())
    stacks = fold(recording.save(folder), "--map", f"{pid}{folder}/names.map", weight="period")
    return [stack[-1] for stack in sorted(stacks, key=stacks.get)], stacks.warnings


def test_each_runtimes_spelling(tmp_path):
    text = (
        f"{JIT:x} 10 JS:*add /app/main.js:1:13\n"
        f"0x{JIT + 16:016x} 0x0000000000000010 long Spins.leaf(int, java.lang.String[])\n"
        f"{JIT + 32:X} B py::Box.<lambda>:/app/my file.py\n"
        f"{JIT + 48:x} 10 wasm[0]::function[12]::_ZN4core3fmt5write17h0123456789abcdefE\n"
        f"{JIT + 64:x} 10 wasm[0]::function[13]::_RINvCs1234_3app3runTmyEEB2_\n"
    )
    assert leaves(tmp_path, text, [0, 16, 32, 48, 64, 80])[0] == [
        "add (main.js)",
        "long Spins.leaf(int, java.lang.String[])",
        "Box.<lambda> (my file.py)",
        "wasm[0]::function[12]::core::fmt::write",
        "wasm[0]::function[13]::app::run::<(u32, u64)>",
        "[perf-1.map]",
    ]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("JS:~add /app/main.js:1:13", "add (main.js)"),
        ("JS:+'add file:///app/main.js:1:13", "add (main.js)"),
        ("LazyCompile:^get size /my app/lib/index.js:7", "get size (lib/index.js)"),
        ("JS:* /app/node_modules/left/pad.js:12:3", "<anonymous> (left/pad.js:12)"),
        ("Eval:~ node:internal/util:1:1", "<anonymous> (node:internal/util:1)"),
        ("JS:^made :3:9", "made"),
        ("JS:wasm_leaf-0-turbofan", "JS:wasm_leaf-0-turbofan"),
        ("int32 [P] Shop::Fib(int32[])[OptimizedTier1]", "int32 [P] Shop::Fib(int32[])"),
        ("RegExp:a b:1", "RegExp:a b:1"),
    ],
)
def test_script_functions_are_spelled_without_their_tiers(tmp_path, name, spelling):
    assert leaves(tmp_path, f"{JIT:x} 10 {name}\n", [0])[0] == [spelling]


def test_a_later_line_replaces_what_it_overlaps(tmp_path):
    assert leaves(tmp_path, f"{JIT:x} 100 old\n{JIT + 16:x} 10 new\n", [16, 32])[0] == ["new", "old"]


def test_a_map_as_people_save_it(tmp_path):
    text = f"\ufeff# saved by hand\r\n\r\n  {JIT:x}\t10  first one \r\n{JIT + 16:x} 10 second"
    names, warnings = leaves(tmp_path, text, [0, 16])
    assert names == ["first one", "second"] and "names.map" not in warnings
    for saved in (text[1:].encode("utf-16"), text.replace("\n", "")):
        assert leaves(tmp_path, saved, [0, 16])[0] == names


def test_a_rust_symbol_with_an_empty_crate_name(tmp_path):
    assert leaves(tmp_path, f"{JIT:x} 10 _RNvC01234_3app\n", [0])[0] == ["_RNvC01234_3app"]


def test_a_damaged_map_keeps_its_good_lines(tmp_path):
    names, warnings = leaves(tmp_path, f"{JIT:x} 10 good\n\nnot a line\n{JIT + 16:x}\n", [0, 16])
    assert names == ["good", "[perf-1.map]"]
    assert "2 lines are not of the form START SIZE NAME, first line 3" in warnings


def test_a_map_for_another_process_is_not_used(tmp_path):
    assert leaves(tmp_path, f"{JIT:x} 10 mine\n", [0], pid="1:")[0] == ["mine"]
    assert leaves(tmp_path, f"{JIT:x} 10 mine\n", [0], pid="2:")[0] == ["[perf-1.map]"]


def test_a_map_without_a_pid_does_not_hide_another_processs_own(build, record, tmp_path):
    path = record(build("jit.c"), "map")
    (tmp_path / "other.map").write_text("1000 10 elsewhere\n")
    assert fold(path, "--map", tmp_path / "other.map") == fold(path)


def test_a_map_that_is_older_than_its_process_is_refused(build, record):
    path = record(build("jit.c"), "map", options=("-T",))
    os.utime(next(module["file"] for module in doctor(path)["modules"] if module["name"].endswith(".map")), (1, 1))
    stacks = fold(path)
    assert "compiled function(int)" not in stacks.names() and "older than the process" in stacks.warnings


def test_symfs_keeps_perf_maps(build, record, tmp_path):
    path = record(build("jit.c"), "map")
    assert fold(path, "--symfs", tmp_path) == fold(path)


def test_a_jitdump_gives_a_reused_address_the_name_it_had(build, record):
    path = record(build("jit.c"), "dump", options=("-k", "mono"))
    stacks = fold(path)
    for function, callback in [("early", "first_callback"), ("late", "second_callback"), ("late", "third_callback")]:
        assert stacks.through(callback).total() > 80
        assert stacks.through(callback).share("enter", function, callback) == 1
    assert not stacks.warnings


def test_a_jitdump_on_another_clock_says_so(build, record):
    assert "-k mono" in fold(record(build("jit.c"), "dump")).warnings


def test_a_jitdump_that_is_cut_short_keeps_its_whole_records(build, record):
    path = record(build("jit.c"), "dump", options=("-k", "mono", "-T"))
    dump = next(path.parent.glob("jit-*.dump"))
    dump.write_bytes(dump.read_bytes()[:-5])
    stacks = fold(path)
    assert stacks.through("early", "first_callback") and stacks.through(f"[{dump.name}]", "third_callback")
    assert f"{dump}: it is damaged or cut short" in stacks.warnings


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_with_javascript_and_webassembly(record, wasm, flag):
    options = (*LARGE_COPY["options"], "-k", "mono")
    path = record(need("node"), flag, PROGRAMS / "runs_wasm.js", wasm, graph="dwarf,65528", options=options)
    stacks = fold(path)
    assert share_with(stacks, "fibonacci") > 0.3 and share_with(stacks, "wasm_leaf") > 0.3
    assert complete_share(path) >= 0.98


def test_jit_code_without_a_map_gets_its_runtimes_switch(record, wasm):
    path = record(need("node"), PROGRAMS / "runs_wasm.js", wasm, graph="fp")
    remedy = doctor(path)["remedies"][0]
    assert remedy["command"].startswith("perflame record") and "--perf-basic-prof" in remedy["advice"]


def test_python_with_trampolines(record, new_python):
    path = record(new_python, "-X", "perf", PROGRAMS / "spins.py", **LARGE_COPY)
    stacks = fold(path, "--tiers", "--hide", "^(?!py::)")
    assert (
        stacks.share(*(f"py::{name}:{PROGRAMS}/spins.py" for name in ("<module>", "python_outer", "python_leaf")))
        > 0.85
    )
    assert complete_share(path) >= 0.98


@pytest.mark.sanitized_once
def test_java(record, java_classes):
    flags = [
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
        "-XX:+PreserveFramePointer",
        "-XX:-UsePerfData",
    ]
    path = record(need("java"), *flags, "-cp", java_classes, "Spins", **LARGE_COPY)
    assert share_with(fold(path), "Spins.javaLeaf(int)") > 0.7
    assert complete_share(path) >= 0.95

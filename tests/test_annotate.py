"""`annotate`, judged by perf annotate, objdump and llvm-symbolizer."""

import base64
import csv
import gzip
import json
import os
import re
import shlex
import shutil
import sys

import pytest

from support.binaries import build_id, functions
from support.synthetic import BASE, JIT, KERNEL, USE_CLOCKID, Event, Recording, jitdump
from support.tools import PERFLAME, fold, need, perflame, tool

RUST = """
#[inline(never)]
#[no_mangle]
fn churns(values: &[u64]) -> u64 { values.iter().map(|v| v.wrapping_mul(31) / (v % 7 + 1)).fold(0, |a, v| a ^ v) }
extern "C" { fn clock() -> i64; }
fn main() {
    let values: Vec<u64> = (0..100000).collect();
    while unsafe { clock() } < 300000 { std::hint::black_box(churns(std::hint::black_box(&values))); }
}
"""
CLOCKS = """
#include <time.h>
int main(void) {
    struct timespec now;
    while (clock() < 150000)
        for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}
"""
JAVASCRIPT = """function optimized(x) {
  for (let i = 0; i < 1e5; i++) {
    x = Math.imul(x, x);
    x ^= 0x123456;
  }
  return x & 255;
}
function baseline(x) {
  for (let i = 0; i < 1e5; i++) x ^= i;
  return x;
}
%NeverOptimizeFunction(baseline);
%NeverOptimizeFunction(main);
function main() {
  %PrepareFunctionForOptimization(optimized);
  optimized(1);
  %OptimizeFunctionOnNextCall(optimized);
  for (let i = 0; i < 300; i++) baseline(optimized(i));
}
main();
"""
LINKED = 0xFFFF_FFFF_8100_0000
KERNEL_SOURCE = """
volatile int counter;
void _text(void) {}
__attribute__((noinline)) void helps(void) { counter--; }
static inline void ticks(void) { counter++; }
void works(void) { while (counter < 9) { helps(); ticks(); } }
void ends(void) {}
"""


def rows_of(*arguments):
    text = perflame("annotate", *arguments, "--tsv", "--weight", "samples").stdout
    return list(csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def functions_of(*arguments):
    return json.loads(perflame("annotate", *arguments, "--json", "--weight", "samples").stdout)["rows"]


def page_data(page):
    return gzip.decompress(base64.b64decode(re.search(r'type="application/gzip">([^<]*)', page.read_text())[1]))


def plain(text):
    """Leaves out comments, names, spacing, and what an x86 instruction implies."""
    text = re.sub(r"(  +# |\s+//| <).*", "", text)
    text = re.sub(r"^((sh|sa|ro)[lr].? +)\$(0x)?1,", r"\1", text)
    return re.sub(r"\s|\b0x0(?=\()", "", text)


def objdump(program, prefix=""):
    listing = tool(need(prefix + "objdump"), "-d", "--no-show-raw-insn", program)
    return dict(re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.MULTILINE))


def sampled_everywhere(program, folder, machine):
    recording = Recording(Event(), machine=machine)
    recording.map_binary(1, program, build_id=build_id(program))
    for start, _ in functions(program).values():
        recording.sample(1, [BASE + start])
    return recording.save(folder)


def assert_chains_are_llvms(program, instructions):
    addresses = [f"0x{instruction['address']}" for instruction in instructions]
    answers = json.loads(tool(need("llvm-symbolizer"), "--output-style=JSON", "-e", program, *addresses))
    assert any(len(answer["Symbol"]) > 2 for answer in answers)
    for instruction, answer in zip(instructions, answers, strict=True):
        ours = [((frame["file"] or "").rpartition("/")[2], frame["line"]) for frame in instruction["frames"]]
        for (file, line), theirs in zip(ours, answer["Symbol"], strict=True):
            assert not theirs["Line"] or (file, line) == (theirs["FileName"].rpartition("/")[2], theirs["Line"])


@pytest.fixture(params=["gcc", "g++", "rustc"])
def program(request, build, tmp_path):
    if request.param != "rustc":
        return build("annotated.c", compiler=request.param)
    (tmp_path / "annotated.rs").write_text(RUST)
    return build(tmp_path / "annotated.rs")


def test_counts_texts_and_chains_are_the_peers(program, record):
    path = record(program, graph=None)
    rows = rows_of(path)
    assert {row["symbol"].partition("(")[0] for row in rows} == {"churns"}
    theirs = tool("perf", "annotate", "-i", path, "--stdio", "-n", "--no-source", "--no-demangle", "-d", program.name)
    first = re.split(r"Source code & Disassembly", theirs)[1]
    counts = {address: int(count) for count, address in re.findall(r"^ +(\d+) +: +([0-9a-f]+): ", first, re.MULTILINE)}
    assert sum(counts.values()) > 50 and {row["address"]: int(row["self"]) for row in rows} == counts
    texts = objdump(program)
    for row in rows:
        assert plain(row["instruction"]) == plain(texts[row["address"]]) or "nop" in row["instruction"]
    assert_chains_are_llvms(program, functions_of(path)[0]["instructions"])


def test_aarch64(build, tmp_path):
    program = build("annotated.c", compiler=need("aarch64-linux-gnu-gcc"))
    path = sampled_everywhere(program, tmp_path, "aarch64")
    (function,) = functions_of(path, "--function", "^churns")
    texts, (start, size) = objdump(program, "aarch64-linux-gnu-"), functions(program)[function["name"]]
    assert [int(one["address"], 16) for one in function["instructions"]] == list(range(start, start + size, 4))
    for one in function["instructions"]:
        assert plain(one["instruction"]) == plain(texts[one["address"]])
    assert [one["self"] for one in function["instructions"]][:2] == [1, 0]
    assert any(one["instruction"].endswith("<clock@plt>") for one in function["instructions"])
    assert_chains_are_llvms(program, function["instructions"])


def test_the_text_of_a_whole_c_library_is_objdumps(build, tmp_path):
    program = build("annotated.c", "-static-pie")
    texts = objdump(program)
    rows = [
        row
        for row in rows_of(sampled_everywhere(program, tmp_path, "x86_64"), "-n", "0")
        if "nop" not in row["instruction"]
    ]
    unlike = [
        (row["instruction"], texts.get(row["address"]))
        for row in rows
        if plain(row["instruction"]) != plain(texts.get(row["address"], ""))
    ]
    # What is left are other spellings, such as vpcmpb $4 for vpcmpneqb.
    assert all(ours.count("{") == theirs.count("{") for ours, theirs in unlike)
    assert len(rows) > 50000 and len(unlike) < len(rows) / 100, unlike[:20]


def test_instructions_whose_intel_names_would_mislead(build, tmp_path):
    names = ("fsub", "fsubr", "fdiv", "fdivr")
    forms = [
        name + operands for name in names for operands in (" %st,%st(2)", " %st(2),%st", "p %st,%st(1)", "l (%rax)")
    ]
    forms += ["fld %st(0)", "cvtsi2sdl (%rax),%xmm0", "vcvtsi2ssq (%rax),%xmm1,%xmm0", "call __executable_start"]
    (tmp_path / "forms.c").write_text('int main(void) { __asm__("' + "; ".join(forms) + '"); }\n')
    program = build(tmp_path / "forms.c")
    rows, texts = rows_of(sampled_everywhere(program, tmp_path, "x86_64"), "--function", "^main$"), objdump(program)
    assert len(rows) > len(forms)
    assert [plain(row["instruction"]) for row in rows] == [plain(texts[row["address"]]) for row in rows]


def test_loops_calls_and_source_after_a_rebuild(build, ours, tmp_path):
    program = shutil.copy(build("annotated.c"), tmp_path / "annotated")
    path = ours(program)
    shutil.copy(build("annotated.c", "-O0"), program)
    (function,) = functions_of(path)
    # The cold branch jumps back too, but lies within these two.
    outer, inner = sorted(function["loops"], key=lambda loop: int(loop["first"], 16) - int(loop["last"], 16))
    assert outer["total"] >= inner["total"] > 0.8 * function["total"]
    text = perflame("annotate", path, "--all").stdout
    assert "<clock@plt>" in text and "// the costly line" in text and "┌" in text and "is imprecise" in text
    assert re.search(r"hashes  at annotated.c:24\n.*   mixes  at annotated.c:16\n", text)
    hottest = max(rows_of(path, "--source-only", "--function", "^mixes$"), key=lambda row: int(row["self"]))
    assert hottest["function"] in ("mixes", "hashes") and hottest["symbol"].startswith("churns")


def test_a_call_has_the_total_of_its_callee(build, ours):
    rows = rows_of(ours(build("annotated.c")), "--function", "^main$")
    call = max(rows, key=lambda row: int(row["total"]))
    assert re.fullmatch(r"call +\w+ <churns\S*>", call["instruction"]) and call["self"] == "0"


def test_a_sample_in_a_recursion_counts_once_for_a_loop_or_an_inlined_call(build, tmp_path):
    program, recording = build("annotated.c"), Recording(Event())
    start, size = next(place for name, place in functions(program).items() if name.startswith("churns"))
    texts = objdump(program).items()
    division = next(int(at, 16) for at, text in texts if "div" in text and start <= int(at, 16) < start + size)
    recording.map_binary(1, program, build_id=build_id(program))
    # As a return address, the division stands for the instruction before it.
    for stack in [[division, division]] + 3 * [[start]]:
        recording.sample(1, [BASE + address for address in stack])
    path = recording.save(tmp_path)
    assert [loop["total"] for loop in functions_of(path)[0]["loops"]] == [1, 1]
    text = perflame("annotate", path, "--fold", "hashes").stdout
    assert re.findall(r"([\d.]+)% +(?:\+ hashes|\w+ .* of hashes)", text) == ["25.0", "25.0"]


def test_a_script_is_shown_by_its_lines(ours, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "def works():\n    for i in range(4000000):\n        x = i ** 7 % 13  # \x1b[31m costly\n\nworks()\n"
    )
    path = ours(sys.executable, script)
    text = perflame("annotate", path, "--function", "^works", "--source-only").stdout
    assert re.search(r"[5-9]\d\.\d% +3 +x = i \*\* 7 % 13  # \\x1b", text) and "\x1b" not in text


def test_inlined_calls_are_folded(build, ours):
    path = ours(build("annotated.c"))
    rows = rows_of(path)
    inlined = [row for row in rows if row["function"] != row["symbol"]]
    text = perflame("annotate", path, "--fold", "hashes", "--all", "--weight", "samples").stdout
    assert "+ hashes  at annotated.c:24" in text and "mixes" not in text and "div " not in text
    assert sum(map(int, re.findall(r"\+ (\d+) instructions? of hashes", text))) == len(inlined)
    share = 100 * sum(int(row["self"]) for row in inlined) / sum(int(row["total"]) for row in rows)
    assert float(re.search(r"([\d.]+)% +[\d.]+%  \+ hashes", text)[1]) == pytest.approx(share, abs=0.11)
    assert all(row["instruction"] in text for row in rows if row not in inlined)
    assert "  + mixes  at" in perflame("annotate", path, "--fold", "mixes").stdout
    perflame("annotate", path, "--fold", ".", "--tsv", status=2)


def test_the_browser_shows_and_folds_the_same_rows(terminal, build, ours):
    path = ours(build("annotated.c"))

    def instructions(text):
        return re.findall(r"^[ \d.%]{16}[0-9a-f]{4} .{0,60}", text, re.MULTILINE)

    printed = instructions(perflame("annotate", path, "--all").stdout)
    terminal.start(shlex.join([str(PERFLAME), "report", "--tui", str(path)]), rows=120)
    terminal.expect(r"Code of churns[\s\S]*- hashes  at.*\n.*  - mixes  at[\s\S]*is imprecise", "a")
    whole_screen = rf"(?s)\A(?!.*… \d+ instr).*{re.escape(printed[-1])}.*the costly.*q quit"
    assert instructions(terminal.expect(whole_screen, "x")) == printed
    terminal.expect(r"(?s)\A(?!.*div ).*\+ mixes  at.*of mixes", "/", "mixes  at", "Enter", "Enter")
    terminal.expect(r"\+ hashes  at.*\n\n", "Up", "Left")
    terminal.expect(r"- hashes  at.*\n.*\+ mixes", "Right")
    terminal.expect(r"- mixes[\s\S]*div ", "e", "Enter")
    terminal.expect(r"\+ hashes[\s\S]*instructions of hashes", "z")
    terminal.expect("Functions", "BSpace")
    terminal.expect(r"Code of main[\s\S]*<churns", "/", "churns", "Enter", "c", "Down", "a")
    terminal.expect("status 0", "q")


def test_run_embeds_source_on_request(recorder, build, tmp_path):
    page = tmp_path / "again.html"
    perflame("run", "--source", build("annotated.c"), 50, cwd=tmp_path)
    (folder,) = tmp_path.iterdir()
    perflame("flame", folder, "-o", page)
    assert b"the costly line" in page_data(folder / "profile.html") and b"the costly line" not in page_data(page)


def test_jit_code_comes_from_the_kept_jitdump(build, ours, tmp_path):
    path = ours(build("jit.c"), "dump")
    dump = next(path.parent.glob("jit-*.dump")).rename(tmp_path / "moved")
    # Both functions had one address, and the second was moved.
    early, late = (rows_of(path, "--function", f"^{name}$") for name in ("early", "late"))
    for rows in (early, late):
        start = int(rows[0]["address"], 16)
        bounds = [f"--start-address={start}", f"--stop-address={start + 12}"]
        listing = tool(need("objdump"), "-D", "-b", "binary", "-m", "i386:x86-64", "--no-show-raw-insn", *bounds, dump)
        theirs = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)
        assert [(row["address"], plain(row["instruction"])) for row in rows] == [(at, plain(it)) for at, it in theirs]
        assert len(rows) == 6 and max(rows, key=lambda row: int(row["total"]))["instruction"].startswith("call")
    stacks = fold(path)
    assert early[0]["address"] != late[0]["address"]
    assert sum(int(row["total"]) for row in late) == stacks.through("late").total() > 0


def test_a_jit_call_names_what_lay_at_its_target_then(tmp_path):
    code = bytes.fromhex("e8fb000000 75f9").ljust(16, b"\xc3")  # call .+0x100; jne .-5; ret…
    loads = [(1, JIT + 0x100, "callee"), (2, JIT, "caller"), (3, JIT + 0x100, "successor")]
    (tmp_path / "jit-1.dump").write_bytes(jitdump(loads, code))
    recording = Recording(Event(flags=(USE_CLOCKID,)))
    recording.map(1, JIT, 4096, "//anon")
    recording.map(1, BASE, 4096, tmp_path / "jit-1.dump")
    recording.sample(1, [JIT + 5])
    call, jump, *_ = rows_of(recording.save(tmp_path))
    assert call["instruction"].split() == ["call", f"{JIT + 0x100:x}", "<callee>"]
    assert jump["instruction"].split() == ["jne", call["address"], "<+0x0>"] and jump["self"] == "1"


def test_jit_code_has_the_lines_of_its_jitdump(tmp_path):
    lines = [(8, 9, b"b.js"), (2, 5, b"a.js"), (4, 6, b"\xff"), (16, 1, b"beyond.js")]
    (tmp_path / "jit-1.dump").write_bytes(jitdump([(1, JIT, "first"), (2, JIT + 16, "second")], b"\x90" * 16, lines))
    recording = Recording(Event(flags=(USE_CLOCKID,)))
    recording.map(1, JIT, 4096, "//anon")
    recording.map(1, BASE, 4096, tmp_path / "jit-1.dump")
    for offset in (5, 5, 16 + 5):
        recording.sample(1, [JIT + offset])
    path = recording.save(tmp_path)
    places = [f"{row['file']}:{row['line']}" for row in rows_of(path, "-n", 0)]
    assert places == 2 * [":0"] + 2 * ["a.js:5"] + 4 * ["a.js:6"] + 8 * ["b.js:9"] + 16 * [":0"]
    assert [(row["file"], row["line"], row["self"]) for row in rows_of(path, "--source-only")] == [("a.js", "6", "2")]


def test_v8s_lines_lie_at_their_instructions(recorder, tmp_path):
    (tmp_path / "script.mjs").write_text(JAVASCRIPT)
    flags = ["--perf-prof", "--allow-natives-syntax", "--always-sparkplug"]
    perflame("record", "--no-runtimes", "--", need("node"), *flags, "script.mjs", cwd=tmp_path)
    path = tmp_path / "perf.data"
    rows = rows_of(path, "--function", "^optimized")
    marked = {row["line"]: row["file"] for row in rows if row["file"] and "$0x123456" in row["instruction"]}
    assert marked == {"4": str(tmp_path / "script.mjs")}
    assert {row["line"] for row in rows_of(path, "--function", "^baseline")} == {"0"}


def test_a_perf_map_has_no_code(build, ours):
    assert (
        "no jitdump has its code" in perflame("annotate", ours(build("jit.c"), "map"), "--function", "compiled").stderr
    )


def test_the_vdso_comes_from_the_recording(build, ours, tmp_path):
    (tmp_path / "clocks.c").write_text(CLOCKS)
    path = ours(build(tmp_path / "clocks.c"))
    rows = [row for row in rows_of(path, "-n", 0) if row["module"] == "[vdso]"]
    (image,) = (
        file
        for file in path.parent.glob("*.symbols/build-id/*/binary")
        if b"-vdso.so.1" in file.read_bytes() and file.stat().st_size < 1 << 16
    )
    texts = objdump(image)
    sampled = [row for row in rows if int(row["self"]) and "nop" not in row["instruction"]]
    assert sampled and all(plain(row["instruction"]) == plain(texts[row["address"]]) for row in sampled)


@pytest.fixture
def vmlinux(tmp_path):
    (tmp_path / "kernel.c").write_text(KERNEL_SOURCE)
    flags = ["-O2", "-g", "-mcmodel=kernel", "-fno-pic", "-no-pie", "-nostdlib", "-fno-toplevel-reorder"]
    tool("gcc", *flags, f"-Wl,--build-id,-Ttext={LINKED:#x},-e,_text", "kernel.c", "-o", "vmlinux", cwd=tmp_path)
    return tmp_path / "vmlinux"


def recording_in_kernel(vmlinux, slide):
    recording = Recording()
    recording.map_kernel(LINKED + slide, 0x1000, "[kernel.kallsyms]_text", LINKED + slide)
    recording.build_ids = [("[kernel.kallsyms]", build_id(vmlinux), KERNEL)]
    recording.sample(0, [], kernel=[functions(vmlinux)["works"][0] + slide])
    return recording


def assert_is_works(rows, vmlinux):
    texts, (start, size) = objdump(vmlinux), functions(vmlinux)["works"]
    own = [row for row in rows if int(row["address"], 16) < start + size]
    assert [row["address"] for row in own] == [at for at in texts if start <= int(at, 16) < start + size]
    assert all(plain(row["instruction"]) == plain(texts[row["address"]]) for row in own)
    assert rows[0]["self"] == "1" and any(row["instruction"].endswith("<helps>") for row in rows)


def test_the_kernel_comes_from_its_vmlinux(vmlinux, tmp_path):
    path = recording_in_kernel(vmlinux, 0x1900_0000).save(tmp_path)
    rows = rows_of(path, "--vmlinux", vmlinux)
    assert_is_works(rows, vmlinux)
    assert {row["function"] for row in rows} == {"works", "ticks"}
    tool("gcc", "-nostdlib", "-Wl,--build-id,-e,_text", "kernel.c", "-o", "other", cwd=tmp_path)
    done = perflame("annotate", path, "--vmlinux", tmp_path / "other")
    assert "cannot be read" in done.stderr and "/proc/kcore" in done.stderr and "call" not in done.stdout


@pytest.mark.parametrize("owner", ["", "my_disk"])
def test_the_kernel_and_its_modules_come_from_kcore(vmlinux, tmp_path, owner):
    folder = tmp_path / "recording"
    (folder / "kcore_dir").mkdir(parents=True)
    kcore = shutil.copy(vmlinux, folder / "kcore_dir/kcore")
    symbols = [line for line in tool("nm", "-n", vmlinux).splitlines() if " T " in line]
    lines = [f"{LINKED - 0x1000:x} T _text", *(f"{line}\t[{owner}]" for line in symbols)] if owner else symbols
    (folder / "kcore_dir/kallsyms").write_text("\n".join(lines) + "\n")
    recording = Recording() if owner else recording_in_kernel(vmlinux, 0)
    if owner:
        recording.map_kernel(LINKED - 0x1000, 0x1000, "[kernel.kallsyms]_text", LINKED - 0x1000)
        recording.map_kernel(LINKED, 0x1000, "[my_disk]")
        recording.sample(0, [], kernel=[functions(vmlinux)["works"][0]])
    recording.save(folder, "data")
    assert_is_works(rows_of(folder), vmlinux)
    kcore.write_bytes(kcore.read_bytes()[:100])
    assert "cannot be read" in perflame("annotate", folder).stderr


@pytest.mark.parametrize(
    ("event", "is_told"),
    [
        ("cycles", True),
        ("cycles:p", True),
        ("cycles:ppp", False),
        ("branches:u", True),
        ("r00c0", True),
        ("mem_load_retired.l3_miss", True),
        ("cpu/mem-loads/pp", False),
        ("page-faults", False),
    ],
)
def test_skid_is_told_unless_the_event_is_precise(build, tmp_path, event, is_told):
    program, recording = build("annotated.c"), Recording(Event(event, type=0, config=0 if "cycles" in event else 4))
    recording.map_binary(1, program, build_id=build_id(program))
    recording.sample(1, [BASE + functions(program)["main"][0]])
    assert (f"{event} is imprecise" in perflame("annotate", recording.save(tmp_path)).stdout) == is_told


def test_what_cannot_be_shown_is_said(tmp_path):
    (tmp_path / "folded").write_text("main;works 3\n")
    assert "works has no lines or addresses" in perflame("annotate", tmp_path / "folded").stderr
    assert (
        "no function with samples matches 'x'"
        in perflame("annotate", tmp_path / "folded", "--function", "x", status=1).stderr
    )


def test_the_text_of_an_aarch64_c_library_is_objdumps(build, tmp_path):
    program = build("annotated.c", "-static-pie", compiler=need("aarch64-linux-gnu-gcc"))
    texts = objdump(program, "aarch64-linux-gnu-")
    rows = rows_of(sampled_everywhere(program, tmp_path, "aarch64"), "-n", "0")
    pairs = [(row["instruction"], texts[row["address"]]) for row in rows if row["address"] in texts]
    # Capstone 4 lacks the newer extensions, such as SVE.
    unlike = [pair for pair in pairs if plain(pair[0]) != plain(pair[1]) and not pair[0].startswith(".inst")]
    assert len(pairs) > 50000 and len(unlike) < len(pairs) / 500, unlike[:20]


LONG_LINES = f"""
int counts[8];
int main(int n, char **words) {{
    for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) counts[2] += (int)(words[j][0]) {"+ (n ^ 1) " * 12};
}}
"""


@pytest.fixture
def long_lines(tmp_path):
    """A recording with one sample at each instruction of main."""
    source, program = tmp_path / "long.c", tmp_path / "long"
    source.write_text(LONG_LINES)
    tool(need("gcc"), "-g", "-fPIE", "-pie", "-o", program, source)
    start, size = functions(program)["main"]
    recording = Recording(Event())
    recording.map_binary(1, program, build_id=build_id(program))
    for address in (int(address, 16) for address in objdump(program)):
        if start <= address < start + size:
            recording.sample(1, [BASE + address])
    return recording.save(tmp_path)


def test_a_pipe_gets_a_long_line_whole(long_lines):
    assert f"long.c:4  {LONG_LINES.splitlines()[3].strip()}\n" in perflame("annotate", long_lines).stdout


def test_data_is_named_as_by_objdump(long_lines, tmp_path):
    texts = objdump(tmp_path / "long")
    pairs = [(row["instruction"], texts[row["address"]]) for row in rows_of(long_lines) if "#" in row["instruction"]]
    assert pairs and all(ours.split("#")[1] == theirs.split("#")[1] for ours, theirs in pairs)
    assert pairs[0][0].endswith("<counts+0x8>")


def test_a_loop_that_starts_in_its_middle_names_its_head(long_lines, tmp_path):
    """Without optimisation, each loop is entered by a jump to its condition."""
    texts = objdump(tmp_path / "long")
    entries = {texts[row["address"]].split()[1] for row in rows_of(long_lines) if row["instruction"].startswith("jmp")}
    heads = re.findall(r"loop to \w+, head at (\w+):", perflame("annotate", long_lines).stdout)
    assert len(heads) == 2 and set(heads) == entries


def test_an_edit_just_after_the_recording_is_noticed(long_lines, tmp_path):
    second = 1_700_000_000 * 10**9
    os.utime(long_lines, ns=(second, second + 200_000_001))
    for edited, is_changed in [(second + 100_000_000, False), (second + 300_000_000, True)]:
        os.utime(tmp_path / "long.c", ns=(edited, edited))
        assert ("changed after the recording" in perflame("annotate", long_lines).stderr) == is_changed


def test_too_few_samples_are_those_of_the_function(build, tmp_path, terminal):
    program = build("annotated.c")
    starts = {name.split(".")[0]: start for name, (start, _) in functions(program).items()}
    recording = Recording(Event())
    recording.map_binary(1, program, build_id=build_id(program))
    for name in ["churns"] * 100 + ["main"] * 3:
        recording.sample(1, [BASE + starts[name]])
    path = recording.save(tmp_path)
    assert "too few" not in perflame("annotate", path).stdout
    assert "too few samples" in perflame("annotate", path, "--function", "^main$").stdout
    terminal.start(shlex.join([str(PERFLAME), "report", "--tui", str(path)]))
    assert "too few" not in terminal.expect("q quit")
    terminal.call("resize-window", "-x", "50")
    terminal.expect(r"Code of main[\s\S]*mostly\sthe\snext[\s\S]*too few[\s\S]*raise\s-F", "/", "main", "Enter", "a")

"""`annotate`, judged by perf annotate, objdump and llvm-symbolizer."""

import csv
import json
import re
import shutil
import sys

import pytest

from support.binaries import build_id, functions
from support.synthetic import BASE, Event, Recording
from support.tools import need, perflame, tool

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


def rows_of(*arguments):
    text = perflame("annotate", *arguments, "--tsv", "--weight", "samples").stdout
    return list(csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def functions_of(*arguments):
    return json.loads(perflame("annotate", *arguments, "--json", "--weight", "samples").stdout)["rows"]


def plain(text):
    """Leaves out comments, names, spacing, and the ways to write one number."""
    text = re.sub(r"(  +# |\s+//| <).*", "", text)
    text = re.sub(r"#(-?)(0x[0-9a-f]+|\d+)\b", lambda match: f"#{int(match[1] + match[2], 0) % 2**32}", text)
    text = re.sub(r"^((sh|sa|ro)[lr].? +)\$(0x)?1,", r"\1", text)
    return re.sub(r"\s|\b0x0(?=\()", "", text)


def objdump(program, prefix=""):
    listing = tool(need(prefix + "objdump"), "-d", "--no-show-raw-insn", program)
    return dict(re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE))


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


def test_a_script_is_shown_by_its_lines(ours, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "def works():\n    for i in range(4000000):\n        x = i ** 7 % 13  # \x1b[31m costly\n\nworks()\n"
    )
    path = ours(sys.executable, script)
    text = perflame("annotate", path, "--function", "^works", "--source-only").stdout
    assert re.search(r"[5-9]\d\.\d% +3 +x = i \*\* 7 % 13  # \\x1b", text) and "\x1b" not in text


def test_what_cannot_be_shown_is_said(tmp_path):
    (tmp_path / "folded").write_text("main;works 3\n")
    assert "works has no lines or addresses" in perflame("annotate", tmp_path / "folded").stderr
    assert (
        "no function with samples matches 'x'"
        in perflame("annotate", tmp_path / "folded", "--function", "x", status=1).stderr
    )

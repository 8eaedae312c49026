"""Names, inlined frames and lines, against llvm-symbolizer."""

import json
import os
import random
import re
import shutil
from collections import defaultdict

import pytest

from support.binaries import build_id, functions
from support.synthetic import BASE, CALLCHAIN, USUAL, Event, Recording
from support.tools import ROOT, fold, tool

ADDRESSES = 1500  # of each of the 17 binaries


def pick_addresses(symbols):
    chance = random.Random(1)
    starts, sizes = zip(*sorted(set(symbols.values())), strict=True)
    picked = chance.choices(range(len(starts)), sizes, k=4 * ADDRESSES)
    addresses = list(dict.fromkeys(starts[index] + chance.randrange(sizes[index]) for index in picked))[:ADDRESSES]
    assert len(addresses) == ADDRESSES
    return addresses


def our_frames(program, addresses, folder):
    """For each address, its frames from the outermost, as (name, file, line)."""
    recording = Recording(Event(fields=USUAL & ~CALLCHAIN))
    recording.map_binary(1, program, build_id=build_id(program))
    for number, address in enumerate(addresses):
        recording.sample(1, [BASE + address], tid=number + 1)
    stacks = fold(recording.save(folder), "--lines", group="thread")
    assert not stacks.warnings
    for _, *frames in sorted(stacks, key=lambda stack: int(stack[0].rpartition("/")[2])):
        parts = (re.fullmatch(r"(.*?)(?: \(([^ ]*):(\d+)\))?", frame).groups() for frame in frames)
        yield [(name, file and os.path.normpath(file), int(line or 0)) for name, file, line in parts]


def llvm_frames(program, addresses):
    lines = "".join(f"{address:#x}\n" for address in addresses)
    output = tool("llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={program}", input=lines)
    for line in output.splitlines():
        frames = reversed(json.loads(line)["Symbol"])
        # Line 0 marks code that belongs to no line. We then show no place, where LLVM still shows a file.
        yield [(f["FunctionName"], os.path.normpath(f["FileName"]) if f["Line"] else None, f["Line"]) for f in frames]


def readable(symbols):
    """LLVM spells C++ and Rust names differently, so its symbols go through c++filt."""
    symbols = sorted(symbols)
    # LLVM's suffixes only make a symbol unique, so we drop them.
    bare = "".join(re.sub(r"\.llvm\.\d+", "", symbol) + "\n" for symbol in symbols)
    names = tool("c++filt", "--no-verbose", "--no-recursion-limit", input=bare).splitlines()
    return {symbol: name.replace(";", ":") for symbol, name in zip(symbols, names, strict=True)}


def same_name(ours, symbol, names):
    # Rust's legacy mangling drops generic arguments, and we add them again from DWARF.
    is_legacy = re.search(r"17h[0-9a-f]{16}E", symbol)
    # c++filt drops a suffix such as .cold from a Rust name, and we keep it.
    has_suffix = symbol.startswith("_R") and "." in symbol
    # Where gcc gives no linkage name, LLVM shows the bare name, and we put its namespaces and classes before it.
    if not symbol.startswith(("_Z", "_R")) and ours.endswith("::" + names[symbol]):
        return True
    return ours == names[symbol] or ours.startswith(
        names[symbol] + ("::<" if is_legacy else "." if has_suffix else "\0")
    )


def compare(program, folder, oracle=None):
    """`oracle` is a form of the program that LLVM can read."""
    symbols = functions(oracle or program)
    addresses = pick_addresses(symbols)
    expected = list(llvm_frames(oracle or program, addresses))
    names = readable({*symbols, *(frame[0] for frames in expected for frame in frames)})
    aliases = defaultdict(list)
    for symbol, (start, _) in symbols.items():
        aliases[start].append(symbol)
    for address, ours, llvms in zip(addresses, our_frames(program, addresses, folder), expected, strict=True):
        # Of functions that were folded into one, LLVM gives the lines of one, though another may have run.
        theirs = [(llvms[0][0], None, 0)] if " | " in ours[0][0] else llvms
        assert [frame[1:] for frame in ours] == [frame[1:] for frame in theirs], hex(address)
        # Of several symbols for one function, we choose the most public and LLVM the last.
        outer = [theirs[0][0], *aliases[max(start for start in aliases if start <= address)]]
        # Of functions that were folded into one, we name several and LLVM one.
        for name in re.sub(r" \| \d+ more$", "", ours[0][0]).split(" | "):
            assert any(same_name(name, symbol, names) for symbol in outer), (hex(address), ours[0], outer)
        for (name, *_), (symbol, *_) in zip(ours[1:], theirs[1:], strict=True):
            assert same_name(name, symbol, names), (hex(address), name, symbol)
    assert sum(len(frames) > 1 for frames in expected) > ADDRESSES / 10


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", ("-gdwarf-2",)),
        ("g++", ("-gdwarf-3",)),
        ("g++", ("-gdwarf-4", "-ffunction-sections", "-Wl,--gc-sections")),
        ("g++", ("-gdwarf-5", "-gz")),
        ("g++", ("-gdwarf-5", "-gdwarf64")),
        ("g++", ("-gdwarf-4", "-gsplit-dwarf")),
        ("clang++", ("-gdwarf-4",)),
        ("clang++", ("-gdwarf-5", "-fuse-ld=lld")),
        ("clang++", ("-gdwarf-5", "-gsplit-dwarf")),
    ],
)
def test_cxx(build, tmp_path, compiler, flags):
    compare(build("templates.cc", "-Wl,--build-id", *flags, compiler=compiler), tmp_path)


@pytest.mark.parametrize("flags", [(), ("-C", "symbol-mangling-version=v0")])
@pytest.mark.threads
def test_rust(build, tmp_path, flags):
    compare(build("generics.rs", *flags), tmp_path)


def test_c_with_link_time_optimisation(tmp_path):
    sources = sorted((ROOT / "src" / "base").glob("[art]*.c")) + [ROOT / "src" / "base" / "memory.c"]
    tool(
        "gcc",
        "-O2",
        "-g",
        "-flto",
        "-shared",
        "-fPIC",
        "-D_GNU_SOURCE",
        "-I",
        ROOT / "src",
        *sources,
        "-o",
        tmp_path / "c",
    )
    compare(tmp_path / "c", tmp_path)


@pytest.mark.parametrize("kind", ["zstd", "zlib-gnu"])
def test_compressed_sections(build, tmp_path, kind):
    program = build("templates.cc")
    tool("objcopy", f"--compress-debug-sections={kind}", program, tmp_path / "packed")
    compare(tmp_path / "packed", tmp_path, oracle=program)


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.threads
def test_a_package_of_split_units(build, tmp_path, version):
    program = build("templates.cc", "-Wl,--build-id", f"-gdwarf-{version}", "-gsplit-dwarf", compiler="clang++")
    copy = shutil.copy(program, tmp_path)
    tool("llvm-dwp", *program.parent.glob("*.dwo"), "-o", f"{copy}.dwp")
    hidden = program.parent.rename(f"{program.parent}.hidden")
    try:
        compare(copy, tmp_path)
    finally:
        hidden.rename(program.parent)


def with_supplement(program, folder, *options):
    first, second = (shutil.copy(program, folder / name) for name in ("first", "second"))
    tool("dwz", *options, "-m", folder / "common.debug", "-M", "common.debug", first, second)
    return first


@pytest.mark.parametrize("options", [(), ("--dwarf-5",)])
def test_the_supplementary_file_of_another_build_names_nothing(build, tmp_path, options):
    program, other = build("templates.cc"), tmp_path / "other"
    other.mkdir()
    first = with_supplement(program, tmp_path, *options)
    with_supplement(build("templates.cc", "-O1"), other, *options)
    recording = Recording(Event(fields=USUAL & ~CALLCHAIN))
    recording.map_binary(1, first, build_id=build_id(first))
    for address in pick_addresses(functions(program)):
        recording.sample(1, [BASE + address])
    path = recording.save(tmp_path)
    (tmp_path / "common.debug").unlink()
    without = fold(path)
    shutil.copy(other / "common.debug", tmp_path)
    stacks = fold(path)
    assert stacks == without
    assert "the supplementary file that dwz gave it is missing" in stacks.warnings


@pytest.mark.parametrize("options", [(), ("--dwarf-5",)])
@pytest.mark.threads
def test_a_supplementary_file_from_dwz(build, tmp_path, options):
    program = build("templates.cc")
    first = with_supplement(program, tmp_path, *options)
    compare(first, tmp_path, oracle=program)

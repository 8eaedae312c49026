"""AArch64 recordings, put together from stack copies that a program takes of itself under qemu."""

import pytest

from support.binaries import build_id, functions
from support.synthetic import BASE, REGISTERS, STACK, USUAL, Event, Recording
from support.tools import fold, tool

COMPILER, SYSTEM = "aarch64-linux-gnu-gcc", "/usr/aarch64-linux-gnu"


def snapshots(program):
    recording = Recording(Event(fields=USUAL | REGISTERS | STACK, registers=2**33 - 1), machine="aarch64")
    signed = False
    for kind, *fields in map(str.split, tool("qemu-aarch64", "-cpu", "max", "-L", SYSTEM, program).splitlines()):
        if kind == "map":
            path = program if fields[3] == "-" else SYSTEM + fields[3]
            start, size, offset = (int(field, 16) for field in fields[:3])
            recording.map(1, start, size, path, offset, build_id=build_id(path))
        else:
            registers, copy = [int(field, 16) for field in fields[:33]], bytes.fromhex(fields[33])
            recording.sample(1, [registers[32]], chain=[2**64 - 512], registers=registers, copy=copy)
            signed |= any(
                copy[i + 6] and copy[i + 2 : i + 6] == registers[32].to_bytes(8, "little")[2:6]
                for i in range(0, len(copy), 8)
            )
    return recording, signed


@pytest.mark.parametrize("protection", ["none", "standard"])
def test_unwinding(build, tmp_path, protection):
    recording, signed = snapshots(build("snapshot.c", f"-mbranch-protection={protection}", compiler=COMPILER))
    assert signed or protection == "none"
    stacks = fold(recording.save(tmp_path), "--hide", r"^\[|^raise$|^gsignal$")
    start = ("_start", "__libc_start_main", "main", "outer")
    assert stacks == {
        (*start, "inner", "leaf"): 4,
        (*start, "without_cfi", "inner", "leaf"): 4,
        (*start, "signals", "on_signal", "inner", "leaf"): 4,
    }


def test_the_link_register_gives_a_leafs_caller(build, tmp_path):
    program = build("known.c", compiler=COMPILER)
    at = {name: BASE + start + size - 4 for name, (start, size) in functions(program).items()}
    recording = Recording(Event(fields=USUAL | REGISTERS, registers=1 << 30), machine="aarch64")
    recording.map_binary(1, program, build_id=build_id(program))
    signature = 0x2A << 48
    recording.sample(
        1, [at["frameless_leaf"], at["main"] | signature, at["_start"]], registers=[at["leaves"] | signature]
    )
    assert fold(recording.save(tmp_path), "--no-inline") == {("_start", "main", "leaves", "frameless_leaf"): 1}

"""What binutils says about an ELF file."""

import re

from support.tools import tool


def functions(path):
    """Maps each function's symbol to its address and size."""
    rows = (line.split() for line in tool("nm", "--defined-only", "-S", path).splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] in "tTwWi"}


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


def code_segment(path):
    """Its offset, address and size."""
    found = re.search(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R.E", tool("readelf", "-lW", path))
    return tuple(int(number, 16) for number in found.groups())


def sections(path):
    """Maps each section's name to its address, offset and size."""
    rows = re.findall(r"\] (\.\S+) +\S+ +([0-9a-f]{8,16}) ([0-9a-f]+) ([0-9a-f]+)", tool("readelf", "-SW", path))
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in rows}

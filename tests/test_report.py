"""Trees, the terminal's width and colour, and the terminal browser."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from support.tools import BARE, PERFLAME, need, perflame

STACKS = """\
main;parse;ns::alloc<int>(long) 30
main;parse;parse;ns::alloc<int>(long) 10
main;parse;parse 5
main;draw;ns::alloc<char>(long) 20
main;draw 935
"""
LONG = f"main;{'space::' * 9}table<{'int, ' * 30}char>::find(int) 3\nmain;{'漢字' * 60} 2\nmain;{'x' * 200} 1\n"


@pytest.fixture
def stacks(tmp_path):
    (tmp_path / "stacks").write_text(STACKS)
    return tmp_path / "stacks"


def tree(*arguments):
    """Rows of depth, name, self and total."""
    _, *rows = (line.split("\t") for line in perflame("report", "--tsv", *arguments).stdout.splitlines())
    return [(int(row[5]), row[2], int(row[0]), int(row[1])) for row in rows]


def test_the_tree(stacks):
    assert perflame("report", "--tree", "--min-percent=1.2", stacks).stdout.splitlines()[3:] == [
        "  100%      0%  main",
        " 95.5%   93.5%  ├ draw",
        "  2.0%    2.0%  │ └ ns::alloc<char>(long)",
        "  4.5%      0%  └ parse",
        "  3.0%    3.0%    ├ ns::alloc<int>(long)",
        "  1.5%    0.5%    └ parse",
        "",
        "Branches under 1.2% are left out. --min-percent 0 shows all.",
    ]


def test_callers_and_callees_count_recursion_once(stacks):
    assert tree("--callers", "parse", stacks) == [(0, "parse", 5, 45), (1, "main", 0, 45)]
    assert tree("--callees", "parse", stacks) == [
        (0, "parse", 0, 45),
        (1, "ns::alloc<int>(long)", 30, 30),
        (1, "parse", 5, 15),
        (2, "ns::alloc<int>(long)", 10, 10),
    ]


def test_a_function_by_its_own_name_or_a_part(stacks):
    assert [(depth, name, total) for depth, name, _, total in tree("--callers", "alloc", stacks)] == [
        (0, "ns::alloc<int>(long)", 40),
        (1, "parse", 40),
        (2, "main", 30),
        (2, "parse", 10),
        (3, "main", 10),
        (0, "ns::alloc<char>(long)", 20),
        (1, "draw", 20),
        (2, "main", 20),
    ]
    assert tree("--callers", "<char", stacks)[0][1] == "ns::alloc<char>(long)"
    assert "no function with samples has 'x'" in perflame("report", "--callees", "x", stacks, status=1).stderr
    assert "only one of" in perflame("report", "--tree", "--callers", "x", status=2).stderr


def test_a_deep_tree_stays_narrow(tmp_path):
    (tmp_path / "deep").write_text(";".join(f"f{i}" for i in range(10000)) + " 1\n")
    lines = perflame("report", "--callers", "f9999", tmp_path / "deep", env={"COLUMNS": "80"}).stdout.splitlines()
    assert len(lines) > 10000 and max(map(len, lines)) <= 80 and re.search(r" \+9990 +└ f0$", lines[-1])


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "72"], stdin=theirs, check=True)
    subprocess.run([PERFLAME, *arguments], stdout=theirs, env={**BARE, "TERM": "xterm", **variables}, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb") as terminal:
        return terminal.read1().decode()


@pytest.mark.parametrize("options", [[], ["--tree"]])
def test_width_and_colour(tmp_path, options):
    (tmp_path / "long").write_text(LONG)
    plain = on_terminal("report", tmp_path / "long", *options, NO_COLOR="1")
    assert max(len(line) + line.count("漢") + line.count("字") for line in plain.splitlines()) == 72
    assert "::table::find\r" in plain and "\x1b" not in plain
    coloured = on_terminal("report", tmp_path / "long", *options)
    assert coloured != plain and re.sub(r"\x1b\[\d*m", "", coloured).split() == plain.split()
    assert "x" * 200 in perflame("report", tmp_path / "long", *options).stdout


def test_browsing(terminal, stacks):
    terminal.start(f"cat {shlex.quote(str(stacks))} | {shlex.join([str(PERFLAME), 'report', '--tui', '-'])}")
    terminal.expect(r"93.5% +95.5% +955 +\+ draw\n.*alloc<int>")
    terminal.expect(r"- ns::alloc<int>\(long\)\n +4.0% +40 +└ \+ parse\n", "Down", "Enter")
    terminal.expect(r"\+ ns::alloc<int>\(long\)\n.*alloc<char>", "Down", "Left", "Left")
    terminal.expect(r"callers\n +0% +100% .* main\n", "s")
    terminal.expect(r"Call tree[\s\S]*- parse\n.*├ +ns::alloc<int>", "Tab", "/", "<INT", "Enter")
    terminal.expect(r"Callers of ns::alloc<int>[\s\S]*└ \+ parse", "c")
    terminal.expect(r"Callees of parse[\s\S]*1.5% +15 +└ \+ parse", "Down", "d")
    terminal.expect("Not found: é", "/", "é", "Enter")
    terminal.expect("Callers of", "BSpace")
    terminal.call("resize-window", "-x", "40", "-y", "3")
    terminal.call("resize-window", "-x", "60", "-y", "20")
    terminal.expect(r"self +total +function")
    terminal.expect("hot lines", "?")
    terminal.expect("status 0", "q")


@pytest.mark.unsanitized
def test_a_change_of_size_during_drawing_is_not_lost(terminal, stacks):
    # Each write takes longer than the 250 ms by which tmux may hold a change back.
    slowly = [need("strace"), "-o", os.devnull, "-e", "trace=write", "-e", "inject=write:delay_exit=300000"]
    terminal.start(shlex.join([*slowly, str(PERFLAME), "report", "--tui", str(stacks)]))
    terminal.expect("q quit")
    terminal.call("resize-window", "-x", "40", "-y", "3")
    terminal.expect(r"\A.*\n.*\nEnter open.*\n\Z")
    terminal.call("resize-window", "-x", "90", "-y", "12")
    terminal.expect(r"\A(.*\n){11}Enter open.*q quit")


def test_browsing_threads_and_lines(terminal, record, known):
    terminal.start(shlex.join([str(PERFLAME), "report", "--tui", str(record(known, "family"))]), rows=300)
    terminal.expect(r"\+ count_to[\s\S]*on_signal")
    terminal.expect(r"Hot lines of count_to[\s\S]*spin.h:27 +for \(", "l")
    terminal.expect(r"all threads[\s\S]*helper-\d+/\d+", "t")
    assert "on_signal" not in terminal.expect(r"Functions in helper-[\s\S]*q quit", "/", "helper", "Enter", "Enter")
    terminal.expect(r"- worker\n.*- split\n.*- heavy", "Tab", "e")
    terminal.expect("status 0", "q")


def test_the_browser_needs_a_terminal(stacks):
    assert "--tui needs a terminal" in perflame("report", "--tui", stacks, status=1).stderr

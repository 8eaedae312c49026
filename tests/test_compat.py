"""`compat` gives what the FlameGraph scripts give.

The expected values are what the scripts printed. With FLAMEGRAPH_DIR set to a copy of them, they also judge random
inputs.
"""

import os
import random
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from support.skips import Lack, require
from support.tools import BARE, PERFLAME, need, perflame, tool

SVG = "{http://www.w3.org/2000/svg}"


def output_of(command, text, **options):
    return subprocess.run(command, input=text.encode(), capture_output=True, env=BARE, timeout=60, **options)


def compat(name, text, *arguments, status=0, **options):
    done = output_of([PERFLAME, "compat", name, *arguments], text, **options)
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.fixture
def script():
    folder = os.environ.get("FLAMEGRAPH_DIR")
    require(folder, Lack.FLAMEGRAPH)
    return lambda name, text, *arguments: output_of([need("perl"), Path(folder, f"{name}.pl"), *arguments], text).stdout


def frames(picture):
    """Each frame's tooltip, x, y, width, colour and label, from the bottom left."""
    found = []
    for group in ElementTree.fromstring(picture).iterfind(f"{SVG}g[@id='frames']/*"):
        title, rect, label = group
        found.append((title.text, *map(rect.get, ("x", "y", "width", "fill")), label.text))
    return sorted(found, key=lambda frame: (-float(frame[2]), float(frame[1]), frame[0], frame[3], frame[4]))


def tooltips(text, *arguments):
    return [frame[0] for frame in frames(compat("flamegraph", text, *arguments))]


def test_the_published_results(corpus):
    results = sorted((corpus / "perf-script" / "results").iterdir())
    assert len(results) == 91
    for result in results:
        name, _, option = result.stem.partition("-collapsed")
        options = [f"-{option}"] if option else []
        folded = compat("stackcollapse-perf", "", *options, corpus / "perf-script" / f"{name}.txt")
        assert folded == result.read_bytes(), result.name


@pytest.mark.parametrize(
    "line, expected",
    [
        ("1 f(int) const+0x1f (/m)", ";f"),
        ("1 a.(*b).c(d) (m)", ";a.(*b).c(d)"),
        ("1 (anonymous namespace)::f(int) (m)", ""),
        ("1 a::(anonymous namespace)::f(int) (m)", ";a::(anonymous namespace)::f"),
        ("1 a;b\"c'd (m)", ";a:bcd"),
        ("1 a->b(x->y) ([k])", ";a_[k];b_[i];y)_[i]"),
        ("1 f (/m (deleted))", ";f "),
        ("123 (/m)", ";3"),
        ("1 [unknown] ([vdso])", ";[[vdso]]_[k]"),
        ("1 Lx/y (/tmp/perf-7.map)", ";Lx/y_[j]"),
        ("1 f", ""),
    ],
)
def test_the_quirks_of_frames(line, expected):
    assert compat("stackcollapse-perf", f"ab 1 x\n\t{line}\n\n", "--all").decode() == f"ab{expected} 1\n"


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("a b 1 2.0: 7 ev: \n\n", ["--tid"], "a_b-?/1 7\n"),
        ("ab -1 2.0: 7 ev:\n\n", ["-PI"], "ab_-1_2.0:-? 7\n"),
        ("ab 1 2.0: 7 sched:switch: fields\n\n", [], "ab 1\n"),
        ("ab 1 1.0: 5 e:\n\ncd 1 1.0: 6 g:\n\n", [], "ab 5\n"),
        ("ab 1 1.0: 5 e:\n\ncd 1 1.0: 6 g:\n\n", ["--event-filter=g"], "cd 6\n"),
        ("ab 1 x\n\t1 f (m)\n", [], ""),
        ("ab 1 x\r\n\t1 f (m)\r\n\r\n", [], ""),
        ("ab 1 x\n\t1 f (m)\n  m[12]\n\t2 g (m)\n  g.c:1\n\n", ["--srcline"], "ab;g:g.c:1;f:m 1\n"),
    ],
)
def test_the_quirks_of_samples(text, options, expected):
    assert compat("stackcollapse-perf", text, *options).decode() == expected


@pytest.mark.threads
def test_samples_that_span_blocks():
    deep = "".join(f"\t{i:x} {'f' * 40}{i} (m)\n" for i in range(10000))
    text = ("ab 1 1.0: 5 e:\n\t1 f (m)\n\ncd 1 1.0: 6 g:\n\t1 f (m)\n\n" * 9000 + f"ef 1 x\n{deep}\n") * 3
    stack = "".join(f";{'f' * 40}{i}" for i in reversed(range(10000)))
    assert compat("stackcollapse-perf", text).decode() == f"ab;f {5 * 9000 * 3}\nef{stack} 3\n"


def test_inline_asks_addr2line(record, known_with_frame_pointers):
    need("addr2line")
    text = tool("perf", "script", "-i", record(known_with_frame_pointers, "split", graph="fp"))
    assert b";main;split;heavy;spin;count_to " in compat("stackcollapse-perf", text, "--inline")
    assert b";heavy:known.c:" in compat("stackcollapse-perf", text, "--inline", "--context")


def test_a_module_is_no_command(tmp_path):
    need("addr2line")
    folded = compat("stackcollapse-perf", "ab 1 x\n\t1 f+0x1 (x;>made)\n\n", "--inline", cwd=tmp_path)
    assert folded == b"ab;f 1\n" and not list(tmp_path.iterdir())


def test_the_frames_of_a_graph():
    assert frames(compat("flamegraph", 'a;b_[k] 1500.5\na;c<&"> 3000\nd 2\n')) == [
        ("all (4,502 samples, 100%)", "10.0", "69", "1180.0", "rgb(213,39,9)", None),
        ("a (4,500 samples, 99.94%)", "10.0", "53", "1179.5", "rgb(236,146,35)", "a"),
        ("d (2 samples, 0.04%)", "1189.5", "53", "0.5", "rgb(217,57,13)", None),
        ("b (1,500 samples, 33.31%)", "10.0", "37", "393.2", "rgb(236,147,35)", "b"),
        ('c<&"> (3,000 samples, 66.63%)', "403.2", "37", "786.3", "rgb(220,72,17)", 'c<&">'),
    ]


def test_the_quirks_of_a_graph():
    assert [tip.split(" (")[0] for tip in tooltips("a;b 1\na.c 1\na 1\n")] == ["all", "a", "a.c", "a", "b"]
    assert [tip.split(" (")[0] for tip in tooltips("a;x 1\nb;x 0\n")] == ["all", "a"]
    assert tooltips("a 100 200\nb 300 100\nb;c 0 50\nd 70 0\n")[1:] == [
        "a (200 samples, 57.14%; +28.57%)",
        "b (150 samples, 42.86%; -57.14%)",
        "c (50 samples, 14.29%; +14.29%)",
    ]


def test_names_and_options_stay_text():
    picture = compat("flamegraph", "<b>\x1b;" + "é" * 500 + " 1\n", "--title", "a<b &amp; c&d", "--notes", "x--y")
    assert ElementTree.fromstring(picture).find(f"{SVG}text[@id='title']").text == "a<b & c&d"
    assert frames(picture)[1][0] == "<b>\\x1b (1 samples, 100.00%)" and frames(picture)[2][5].endswith("é..")


def test_the_palette_is_kept(tmp_path):
    first = frames(compat("flamegraph", "a->b 1\n", "--cp", "--random", cwd=tmp_path))
    second = frames(compat("flamegraph", "a->b;c 1\n", "--cp", "--colors=blue", cwd=tmp_path))
    assert [frame[4] for frame in first] == [frame[4] for frame in second[:2]]
    assert f"\nc->{second[2][4]}\n" in (tmp_path / "palette.map").read_text()


def test_attributes_by_name(tmp_path):
    (tmp_path / "names").write_text('a\thref=x?y&z\ttitle=T\tg_extra=q="1"\n')
    link = ElementTree.fromstring(compat("flamegraph", "a 1\n", "--nameattr", tmp_path / "names")).find(f".//{SVG}a")
    assert link.attrib == {"{http://www.w3.org/1999/xlink}href": "x?y&z", "target": "_top", "q": "1"}
    assert link[0].text == "T"


def test_what_goes_wrong():
    assert b"ERROR" in compat("flamegraph", "no stacks\n", status=2)
    assert "could be --all or --addrs" in perflame("compat", "stackcollapse-perf", "--a", status=2).stderr
    assert "absent: no such file" in perflame("compat", "difffolded", "absent", "absent", status=1).stderr
    assert "name a script" in perflame("compat", "other", status=2).stderr


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], "a;b 3 10\nc 0x12;d 2.5 0\nc 0x99;d 0 4.25\n"),
        (["-s"], "a;b 3 10\nc 0x...;d 2.5 4.25\n"),
        (["-ns"], "a;b 7 10\nc 0x...;d 6 4.25\n"),
    ],
)
def test_difffolded(tmp_path, options, expected):
    (tmp_path / "after").write_text("c 0x99;d 4.25\na;b 10")
    assert compat("difffolded", "a;b 1\nc 0x12;d 2.5\na;b 2\n", *options, "-", tmp_path / "after").decode() == expected


def test_a_link_with_the_name_of_a_script(tmp_path):
    (tmp_path / "stackcollapse-perf.pl").symlink_to(PERFLAME.resolve())
    assert output_of([tmp_path / "stackcollapse-perf.pl", "--pid"], "ab 1/2 x\n\n").stdout == b"ab-1 1\n"


def random_script_text(chance):
    def mix(pieces, most):
        return "".join(chance.choices(pieces, k=chance.randint(0, most)))

    heads = [
        "java",
        "a",
        "b c",
        " ",
        " ",
        " 1 ",
        " 12/0 ",
        " 3/4 ",
        "/",
        "[001]",
        " 1.5:",
        " 7",
        " 0",
        " e:",
        " f:u:",
        "#",
        ";",
    ]
    names = ["f", "L", "a/b", "->", "(", ")", ".(", ").", " ", ";", "'", '"', "+0x1f", "[unknown]", "_[i]"]
    names += ["(anonymous namespace)", " (", "\t"]
    modules = ["/x/m", "[unknown]", "[kernel.kallsyms]", "/tmp/perf-1.map", "/vmlinux", "", "a (b)"]
    lines = []
    for _ in range(400):
        lines.append(chance.choice(["java 1 ", "ab 2/3 2.0: 5 e: ", mix(heads, 7)]))
        for _ in range(chance.randrange(4)):
            lines.append(f"{mix([' ', chr(9)], 2)}{mix('1f', 3)} {mix(names, 4)} ({chance.choice(modules)})")
            lines += [f"  {mix(['a.c:1', '[', ']', ' ', '0'], 4)}"] * (chance.random() < 0.3)
        lines += ["\t1 outer (m)", "\t2 main (m)"][chance.randrange(3) :]
        lines += [""] * chance.choice([0, 1, 1, 1, 1, 2])
    return "\n".join(lines) + "\n\n" * 9


def random_folded_text(chance, columns):
    names = ["a", "a", "b", "a.b", "a b", "c_[k]", "x::y", "org/z_[j]", "--", "-", "", "t 5", "long_name" * 9, "<&>"]
    counts = ["0", "1", "7", "100", "2.5", "12345", "0.125"]
    return "".join(
        f"{';'.join(chance.choices(names, k=chance.randint(1, 5)))} {' '.join(chance.choices(counts, k=columns))}\n"
        for _ in range(200)
    )


@pytest.mark.parametrize(
    "options", ["", "--tid --all", "--pid --addrs --kernel", "--srcline --jit", "--event-filter=e"]
)
def test_collapsing_beside_the_script(script, options):
    for seed in range(int(os.environ.get("SEEDS", 3))):
        text = random_script_text(random.Random(seed))
        expected = script("stackcollapse-perf", text, *options.split())
        assert expected and compat("stackcollapse-perf", text, *options.split()) == expected


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--reverse --colors=java",
        "--flamechart --color=js --minwidth=0",
        "--inverted --subtitle=s --negate --colors=chain",
        "--width=777 --height=21 --fontsize=9.5 --fontwidth=0.7 --minwidth=0.2% --colors=perl",
        "--total=9e6 --factor=0.37 --countname=ms --colors=mem",
    ],
)
def test_drawing_beside_the_script(script, options):
    for seed in range(int(os.environ.get("SEEDS", 2))):
        text = random_folded_text(random.Random(seed), 1 + seed % 2)
        expected = frames(script("flamegraph", text, *options.split()))
        assert expected and frames(compat("flamegraph", text, *options.split())) == expected


@pytest.mark.parametrize("options", ["--", "-n", "-ns"])
def test_difffolded_beside_the_script(script, tmp_path, options):
    chance = random.Random(1)
    (tmp_path / "after").write_text(random_folded_text(chance, 1) + "f+0x1F 2\n")
    arguments = random_folded_text(chance, 1) + "f+0xa 3\nbad\n", options, "-", tmp_path / "after"
    assert sorted(compat("difffolded", *arguments).split(b"\n")) == sorted(
        script("difffolded", *arguments).split(b"\n")
    )

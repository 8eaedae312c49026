"""What `diff` says of profiles whose differences are known."""

import json
import random
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.tools import perflame, tool

SVG = "{http://www.w3.org/2000/svg}"
BEFORE = {"main;parse;lex": 3000, "main;parse;old": 1000, "main;draw": 5990, "main;log": 10}
AFTER = {"main;parse;lex": 12000, "main;draw": 6980, "main;log": 20, "main;cache": 1000}


@pytest.fixture
def pair(tmp_path):
    def write(*profiles):
        for name, stacks in zip(("before", "after"), profiles, strict=True):
            (tmp_path / name).write_text("".join(f"{stack} {weight}\n" for stack, weight in stacks.items()))
        return tmp_path / "before", tmp_path / "after"

    return write


def rows(*arguments, **options):
    return {row["name"]: row for row in json.loads(perflame("diff", "--json", *arguments, **options).stdout)["rows"]}


def marked(*arguments):
    return [name for name, row in rows(*arguments).items() if row["self"]["significant"] or row["total"]["significant"]]


def test_shares_and_weights(pair):
    shares, weights = rows(*pair(BEFORE, AFTER)), rows(*pair(BEFORE, AFTER), "--absolute")
    assert list(shares) == ["lex", "cache", "parse", "log", "main", "draw", "old"]
    assert shares["parse"]["total"] == {"before": 4000, "after": 12000, "change": 20, "significant": True}
    assert (shares["draw"]["self"]["change"], weights["draw"]["self"]["change"]) == (-25, 9.9)
    assert weights["main"]["total"]["change"] == 100 and not weights["log"]["self"]["significant"]


def test_the_table(pair):
    lines = [" ".join(line.split()) for line in perflame("diff", *pair(BEFORE, AFTER)).stdout.splitlines()]
    assert lines[5] == "30.0% 60.0% +30.0* 30.0% 60.0% +30.0* lex"
    assert "10.0% 0% -10.0* 10.0% 0% -10.0* old (vanished)" in lines and "G-test" in lines[-1]
    header, first, *_ = perflame("diff", *pair(BEFORE, AFTER), "--tsv").stdout.splitlines()
    assert dict(zip(header.split("\t"), first.split("\t"), strict=True))["self_after"] == "12000"
    for width in (50, 80):
        narrow = perflame("diff", *pair({"x" * 200: 9, **BEFORE}, AFTER), env={"COLUMNS": str(width)}).stdout
        assert max(map(len, narrow.splitlines())) == width


def test_failing_a_job(pair):
    assert (
        "regression: lex grew by 30.00%" in perflame("diff", *pair(BEFORE, AFTER), "--fail-above=29", status=1).stderr
    )
    perflame("diff", *pair(BEFORE, AFTER), "--fail-above=31%")
    assert "No change exceeds" in perflame("diff", *pair({"a": 9, "b": 9}, {"a": 14, "b": 6}), "--fail-above=0").stdout
    doubled = pair(BEFORE, {stack: 2 * weight for stack, weight in BEFORE.items()})
    perflame("diff", *doubled, "--fail-above=0")
    perflame("diff", *doubled, "--fail-above=50", "--absolute", status=1)


def drawn(chance, costs, count, period=1):
    return {
        stack: samples * period
        for stack, samples in Counter(chance.choices(*zip(*costs.items(), strict=True), k=count)).items()
    }


@pytest.mark.parametrize("counts, period", [((300, 300), 1), ((20000, 500), 1), ((5000, 5000), 250000)])
def test_chance_is_not_marked(pair, counts, period):
    chance, costs = random.Random(1), {f"main;group{i % 7};f{i}": 1 / i for i in range(1, 200)}
    assert sum(bool(marked(*pair(*(drawn(chance, costs, count, period) for count in counts)))) for _ in range(20)) <= 1


def test_a_function_that_is_a_fifth_slower_is_named_first(pair):
    chance, costs = random.Random(2), {f"main;group{i % 7};f{i}": 1 / i for i in range(1, 200)}
    slowed = {**costs, "main;group1;f1": 1.2}
    for _ in range(5):
        assert marked(*pair(drawn(chance, costs, 30000), drawn(chance, slowed, 31000)))[0] == "f1"


def test_the_kernel_varies_more(pair):
    before, after = {"main": 20000}, {"main": 20000, "main;interrupt_[k]": 100, "main;log": 100, "main;read_[k]": 900}
    assert set(marked(*pair(before, after))) == {"main", "log", "read"}


def test_a_change_of_everything_is_no_noise(pair):
    before, after = ({f"f{i}": 3000 if i % 2 == side else 1000 for i in range(40)} for side in (0, 1))
    assert len(marked(*pair(before, after))) == 40


def test_frames_match_across_builds(pair):
    before = [
        "server-12/13;a::f::h0123456789abcdef",
        "server-12/13;g.isra.0.cold;h(int) [clone .constprop.3]",
        "server-12/14;[libx-0123456789abcdef.so+0x10];[perf-12.map]",
        "server-12/14;JS:~run a.js:1;A$$Lambda$7/0x0000000800c01234.run",
    ]
    after = [
        "server-98/98;a::f::hfedcba9876543210",
        "server-98/98;g;h(int)",
        "server-98/99;[libx-fedcba9876543210.so+0x2f0];[perf-98.map]",
        "server-98/99;JS:*run a.js:1;A$$Lambda$31/0x0000000800d99999.run",
    ]
    found = rows(*pair(dict.fromkeys(before, 50), dict.fromkeys(after, 50)))
    assert len(found) == 8 and all(row["total"]["before"] == row["total"]["after"] for row in found.values())


@pytest.mark.parametrize("root", ["my app;", "my_app-7/8;", ""])
def test_folded_stacks_match_their_recording(tmp_path, root):
    text, folded, picture = tmp_path / "text", tmp_path / "folded", tmp_path / "change.svg"
    text.write_text("my app 7 1.0: 1 cycles:\n\t10 lex (/app)\n\t20 main (/app)\n\n" * 500)
    folded.write_text(f"{root}main;lex 500\n")
    for sides in ((text, folded), (folded, text)):
        assert set(rows(*sides, "--fail-above", 2)) == {"main", "lex"}
        perflame("diff", *sides, "-o", picture)
        tips = [title.text for title in ElementTree.parse(picture).iter(f"{SVG}title")]
        assert sum(tip.startswith("lex") for tip in tips) == 1


def test_two_columns_stand_for_both(pair, tmp_path):
    columns = perflame("compat", "difffolded", *pair(BEFORE, AFTER)).stdout
    assert rows("-", input=columns, stdin=None) == rows(*pair(BEFORE, AFTER))
    assert "Name both BEFORE and AFTER" in perflame("diff", tmp_path / "after", status=1).stderr


def test_the_picture(pair, tmp_path):
    perflame("diff", *pair(BEFORE, AFTER), "-o", tmp_path / "change.svg")
    groups = ElementTree.parse(tmp_path / "change.svg").find(f"{SVG}g[@id='boxes']")
    tips = dict(group[0].text.split(" ", 1) for group in groups)
    widths = {name: float(group[1].get("width")) for name, group in zip(tips, groups, strict=True)}
    colours = {name: bytes.fromhex(group[1].get("fill")[1:]) for name, group in zip(tips, groups, strict=True)}
    assert tips["old"] == "(vanished; 10.0% before, 0% after: -10.0 points, beyond the noise)"
    assert widths["old"] / widths["all"] == pytest.approx(0.05, rel=0.01)
    redness = {name: red - blue for name, (red, _, blue) in colours.items()}
    assert redness["lex"] > redness["parse"] > 50 > abs(redness["main"]) and redness["draw"] < -50


def test_recordings_of_different_builds_and_formats(record, build, known, tmp_path):
    first, other = record(known, "split"), record(build("known.c", "-no-pie"), "split")
    (tmp_path / "text").write_text(tool("perf", "script", "-i", other, "--no-inline"))
    for after in (other, tmp_path / "text"):
        heavy = rows(first, after, "--no-inline")["heavy"]["total"]
        assert heavy["before"] and heavy["after"] and not heavy["significant"]
    perflame("diff", first, record(known, "signals"), "--fail-above=10", status=1)
    (tmp_path / "folded").write_text("main 1\n")
    assert "cannot compare" in perflame("diff", first, tmp_path / "folded", "--absolute", status=1).stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "name two inputs"),
        ("a b --before x=1", "need --db"),
        ("--db http://localhost --before x=1", "needs --before KEY=VALUE and --after"),
        ("a b --fail-above much", "not a percentage"),
        ("a b -o x.html", "end the name in .svg"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in perflame("diff", *arguments.split(), status=2).stderr

"""What `diff` says of profiles whose differences are known."""

import json
import math
import random
import signal
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.processes import started, wait_until
from support.tools import PERFLAME, perflame, tool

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
    margin = pytest.approx(2, abs=0.5)  # about three standard errors of 0.6 points
    assert shares["parse"]["total"] == dict(before=4000, after=12000, change=20, margin=margin, significant=True)
    assert (shares["draw"]["self"]["change"], weights["draw"]["self"]["change"]) == (-25, 9.9)
    assert weights["main"]["total"]["change"] == 100 and not weights["log"]["self"]["significant"]


def test_the_table(pair):
    lines = [" ".join(line.split()) for line in perflame("diff", *pair(BEFORE, AFTER)).stdout.splitlines()]
    assert lines[5] == "30.0% 60.0% +30.0* 30.0% 60.0% +30.0* lex"
    assert "10.0% 0% -10.0* 10.0% 0% -10.0* old (vanished)" in lines and "G-test" in lines[-1]
    assert "One recording a side cannot show how runs vary" in lines[-1]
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


def test_undecided_passes_and_says_so(pair):
    few, many = {"a": 50, "b": 50}, {"a": 50001, "b": 50000}
    assert "passing, but undecided" in perflame("diff", *pair(few, few), "--fail-above=2", "--quiet").stderr
    assert not perflame("diff", *pair(many, many), "--fail-above=2").stderr


def test_growth_that_is_spread_thinly_fails_as_a_whole(pair):
    sides = pair(*({f"f{i}": samples for i in range(500)} for samples in (3, 6)))
    assert (
        "everything together grew by 100.00%"
        in perflame("diff", *sides, "--absolute", "--fail-above=2", status=1).stderr
    )
    assert "No change exceeds" not in perflame("diff", *sides, "--absolute").stdout


@pytest.fixture
def repeats(tmp_path):
    """Writes each side's profiles, and gives the arguments that name them."""

    def write(before, after):
        paths = [tmp_path / str(number) for number in range(len(before) + len(after))]
        for path, stacks in zip(paths, before + after, strict=True):
            path.write_text("".join(f"{stack} {weight}\n" for stack, weight in stacks.items()))
        return [*paths[: len(before)], "--vs", *paths[len(before) :]]

    return write


def test_repeats_give_welch_s_interval_of_the_mean_cost(repeats):
    """The means are 1,000 and 2,000, with standard errors of 100 / sqrt(3), and so 4 degrees of freedom."""
    sides = repeats(*([{"f": mean + step} for step in (-100, 0, 100)] for mean in (1000, 2000)))
    result = json.loads(perflame("diff", *sides, "--absolute", "--json").stdout)
    quantile = 5.598  # from a table, for the half of 1% that each of the two tests gets
    assert result["whole"]["margin"] == pytest.approx(quantile * 10 * math.sqrt(2 / 3), rel=0.001)
    assert (result["whole"]["change"], result["whole"]["significant"], result["after"]["repeats"]) == (100, True, 3)


def test_sides_may_have_different_numbers_of_repeats(repeats, tmp_path):
    for count in (1, 2):
        sides = [
            *repeats([{"f": 1000 + step, "g": 500} for step in range(-3, 4)], [{"f": 1000, "g": 800}] * count),
            "--absolute",
        ]
        found = rows(*sides)
        assert (found["f"]["self"]["change"], found["g"]["self"]["change"]) == (0, 20)
        perflame("diff", *sides, "-o", tmp_path / "change.svg")
        assert "g (500 before, 800 after: +300, " in (tmp_path / "change.svg").read_text()


def noisy_run(chance, costs):
    """Each function varies by 3% with heavy tails, and one run in ten is on a machine that is half as fast."""
    speed = 2 if chance.random() < 0.1 else 1
    return {
        stack: round(cost * speed * math.exp(0.03 * chance.gauss(0, 1) * math.sqrt(chance.expovariate(1))))
        for stack, cost in costs.items()
    }


@pytest.mark.parametrize("measure", ["--shares", "--absolute"])
def test_how_runs_vary_is_not_marked(repeats, measure):
    chance, costs = random.Random(3), {f"main;f{i}": 9000 // i for i in range(1, 20)}
    alarms = lone_alarms = 0
    for _ in range(20):
        sides = repeats(*([noisy_run(chance, costs) for _ in range(5)] for _ in range(2)))
        alarms += bool(marked(*sides, measure))
        lone_alarms += bool(marked(sides[0], sides[-1], measure))
    assert alarms <= 1 < lone_alarms


def test_a_change_beyond_how_runs_vary_is_marked_in_the_table_and_the_picture(repeats, tmp_path):
    chance, costs = random.Random(4), {f"main;f{i}": 9000 // i for i in range(1, 20)}
    sides = repeats(*([noisy_run(chance, each) for _ in range(10)] for each in (costs, {**costs, "main;f3": 3600})))
    assert marked(*sides)[0] == "f3"
    assert "regression: f3" in perflame("diff", *sides, "--fail-above=1", "-o", tmp_path / "a.svg", status=1).stderr
    swinging = repeats(*([{"a": share + swing, "b": 9000} for swing in (-3000, 0, 3000)] for share in (8000, 9000)))
    perflame("diff", *swinging, "-o", tmp_path / "b.svg")
    assert "beyond the noise)" in (tmp_path / "a.svg").read_text()
    assert "beyond the noise)" not in (tmp_path / "b.svg").read_text()


def test_whole_runs_are_compared_by_cost(ours, costs):
    usual, cheaper, doubled = ours(costs, "200", "100"), ours(costs, "20", "100"), ours(costs, "400", "200")
    assert "regression" not in perflame("diff", usual, cheaper, "--fail-above=10").stderr
    assert "regression: order" in perflame("diff", usual, cheaper, "--fail-above=10", "--shares", status=1).stderr
    done = perflame("diff", usual, doubled, "--fail-above=10", status=1)
    assert "regression: parse" in done.stderr and "cannot show how runs vary" in done.stderr
    assert "A whole run went from" in done.stdout


def test_half_a_recording_of_a_run_is_trouble_and_no_regression(ours, costs, tmp_path):
    whole, half = ours(costs, "200", "100"), tmp_path / "half.data"
    half.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    for sides in ((half, whole), (whole, half)):
        assert "half.data is incomplete" in perflame("diff", *sides, "--fail-above=2", status=2).stderr
    assert "cut short" in perflame("diff", half, whole).stderr
    perflame("diff", half, whole, "--shares", "--fail-above=100")


@pytest.mark.parametrize("ending", ["kill -SEGV $$", "sh -c 'kill -KILL $$'; exit $?"])
def test_a_run_that_crashed_is_not_a_cheaper_run(ours, costs, tmp_path, ending):
    command = ("sh", "-c", f"ulimit -c 0; {costs} 50 0; {ending}")
    perflame("record", "--", *command, cwd=tmp_path, status=139 if "SEGV" in ending else 137)
    sides = ours(costs, "200", "100"), tmp_path / "perf.data"
    assert "crashed or was killed" in perflame("diff", *sides, "--fail-above=2", status=2).stderr
    assert not json.loads(perflame("diff", "--json", *sides).stdout)["absolute"]


def test_windows_are_compared_by_share(ours, record, costs, tmp_path):
    def is_by_cost(*arguments):
        return json.loads(perflame("diff", "--json", *arguments).stdout)["absolute"]

    whole = ours(costs, "200", "100")
    assert is_by_cost(whole, record(costs, "50", "0")) and not is_by_cost(whole, whole, "--time", "0,0.15")
    assert not is_by_cost(whole, whole, "--weight=samples")
    assert not is_by_cost(whole, ours(costs, "100000", options=("--duration=0.3",)))
    with started(PERFLAME, "record", "sh", "-c", f"{costs} 50; touch ready; exec sleep 100", cwd=tmp_path) as recorder:
        wait_until((tmp_path / "ready").exists)
        recorder.send_signal(signal.SIGTERM)
        recorder.wait(timeout=60)
    assert not is_by_cost(whole, tmp_path / "perf.data")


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


@pytest.mark.sanitized_once
def test_recordings_of_different_builds_and_formats(record, build, known, tmp_path):
    first, other = record(known, "split"), record(build("known.c", "-no-pie"), "split")
    (tmp_path / "text").write_text(tool("perf", "script", "-i", other, "--no-inline"))
    for after in (other, tmp_path / "text"):
        heavy = rows(first, after, "--no-inline")["heavy"]["total"]
        assert heavy["before"] and heavy["after"] and not heavy["significant"]
    perflame("diff", first, record(known, "signals"), "--shares", "--fail-above=10", status=1)
    (tmp_path / "folded").write_text("main 1\n")
    assert "cannot compare" in perflame("diff", first, tmp_path / "folded", "--absolute", status=1).stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "name two inputs"),
        ("a b c", "BEFORE… --vs AFTER…"),
        ("a b --vs", "after --vs"),
        ("--vs a b", "between the BEFORE inputs"),
        ("a b --shares --absolute", "not both"),
        ("a b --before x=1", "need --db"),
        ("--db http://localhost --before x=1", "needs --before KEY=VALUE and --after"),
        ("a b --fail-above much", "not a percentage"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in perflame("diff", *arguments.split(), status=2).stderr

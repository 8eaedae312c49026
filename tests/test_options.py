"""Events, weights, groups, filters and the forms of output, on a recording whose every sample is known."""

import json
import os
import subprocess

import pytest

from support.synthetic import Event, Scene
from support.tools import BARE, PERFLAME, fold, perflame, report

SECOND = 10**9


@pytest.fixture
def scene(tmp_path):
    scene = Scene(Event("dummy:u", 1, 9), Event("cpu-clock:u"), Event("page-faults:u", 1, 2))
    scene.fork(1, 1, tid=2)
    scene.name(1, "pool worker", tid=2)
    scene.fork(3, 1)
    scene.sample(1, scene.at("run", "parse<int>(int)"), event=1, period=100, time=200 * SECOND)
    scene.sample(
        1, scene.at("run", "parse<int>(int)", "run", "emit"), event=1, period=20, tid=2, cpu=1, time=201 * SECOND
    )
    scene.sample(3, scene.at("run", "emit"), event=1, period=3, time=202 * SECOND)
    scene.sample(1, scene.at("run", "touch"), event=2, period=7, time=202 * SECOND)
    return scene.save(tmp_path)


def weight(scene, *options):
    return fold(*scene, *options, weight="period").total()


def test_events(scene):
    done = perflame("fold", *scene)
    assert "showing cpu-clock:u (3 samples)" in done.stderr and "page-faults:u (1 sample)" in done.stderr
    assert weight(scene) == 123
    assert weight(scene, "--event", "page-faults") == weight(scene, "-e", "page-faults:u") == 7
    assert weight(scene, "--event", "all") == 4  # nanoseconds and faults cannot be added
    assert "It has cpu-clock:u" in perflame("fold", *scene, "--event", "cycles", status=1).stderr


@pytest.mark.parametrize(
    "group, roots",
    [
        ("comm", {"app", "pool worker"}),
        ("process", {"app-1", "app-3"}),
        ("thread", {"app-1/1", "pool worker-1/2", "app-3/3"}),
    ],
)
def test_groups(scene, group, roots):
    assert {stack[:2] for stack in fold(*scene, group=group)} == {(root, "[truncated]") for root in roots}


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--pid", "1"], 120),
        (["--pid", "2-3,9"], 3),
        (["--tid", "2"], 20),
        (["--comm", "pool worker,other"], 20),
        (["--cpu", "0"], 103),
        (["--time", "200.5,202"], 23),
        (["--time", "0.5,1.5"], 20),
        (["--time", ",500ms"], 100),
        (["--focus", "^emit$"], 23),
        (["--focus", "emit", "--focus", "parse"], 20),
        (["--exclude", r"parse<\w+>"], 3),
        (["--hide", "."], 123),
    ],
)
def test_filters(scene, options, expected):
    assert weight(scene, *options) == expected


def test_hiding_and_shortening(scene):
    assert fold(*scene, "--hide", "run|emit|trunc", "--short-names") == {
        ("[truncated]", "parse"): 2,
        ("[truncated]",): 1,
    }


def test_a_filter_that_leaves_nothing_says_so(scene):
    assert "no sample is left" in perflame("fold", *scene, "--pid", "99", status=1).stderr
    assert "no stack is left" in perflame("fold", *scene, "--focus", "absent", status=1).stderr


def test_report(scene):
    assert report(*scene) == {"parse<int>(int)": (100, 120), "emit": (23, 23), "run": (0, 123)}
    assert report(*scene, "--by", "process") == {"app-1": (120, 120), "app-3": (3, 3)}
    assert report(*scene, "--by", "thread")["pool worker-1/2"] == (20, 20)
    document = json.loads(perflame("report", *scene, "--json").stdout)
    assert (document["unit"], document["weight"], document["samples"]) == ("nanoseconds", 123, 3)
    assert [(row["name"], row["self"], row["total"]) for row in document["rows"]][0] == ("parse<int>(int)", 100, 120)
    table = perflame("report", *scene, "--limit", "1").stdout
    assert "81.3%   97.6%     100 ns" in table and "emit" not in table


def test_report_by_line(record, known):
    path = record(known, "split")
    rows = report(path, "--by", "line")
    hottest = max(rows, key=lambda name: rows[name][0])
    file, line = hottest.rsplit(":", 1)
    with open(file) as source:
        assert "i < steps" in (text := source.readlines()[int(line) - 1]) or "sink += i" in text


def test_a_row_without_a_line_names_its_function_once(tmp_path):
    (path := tmp_path / "stacks.folded").write_text("main;parse 3\n")
    assert perflame("report", path, "--lines").stdout.splitlines()[3].endswith("[no line]  parse")
    assert set(report(path, "--by", "line")) == {"main", "parse"}


def test_inputs_are_merged_unless_their_units_differ(scene, tmp_path):
    assert weight([scene[0], *scene]) == 246
    other = Scene(Event("cycles", 0, 0))
    other.sample(1, other.at("run"))
    path = other.save(tmp_path, "other.data")[0]
    assert "counts cycles" in perflame("fold", path.parent / "perf.data", path, status=1).stderr
    assert fold(path, *scene).total() == 4


def test_folded_lines_are_sorted_and_distinct(tmp_path):
    scene = Scene()
    for names in [("f",), ("f", "g"), ("f (x)",), ("f::h",), ("f2", "a"), ("a;b",), ("a:b",), ("é",), ("F",)]:
        scene.sample(1, scene.at(*names))
    lines = perflame("fold", *scene.save(tmp_path)).stdout.encode().splitlines()
    assert lines == sorted(lines) and len(lines) == 8
    assert b"app;[truncated];a:b 2" in lines


@pytest.mark.parametrize(
    "command", [["fold", "--lines"], ["flame", "-o", "-"], ["report", "--tsv"], ["doctor", "--json"]]
)
@pytest.mark.threads
@pytest.mark.sanitized_once
def test_output_is_the_same_for_any_number_of_jobs(record, known, command):
    path = record(known, "family", options=("-F", "4000"))
    assert path.stat().st_size > 10 << 20  # several chunks
    assert len({perflame(*command, path, "--jobs", jobs).stdout for jobs in (1, 2, 7)}) == 1


def test_perfs_spelling_and_the_default_names(scene, tmp_path):
    assert perflame("report", "-f", "-i", *scene).stdout == perflame("report", *scene[1:], cwd=tmp_path).stdout
    assert "wrote flamegraph.svg" in perflame("flame", cwd=tmp_path).stderr
    assert (tmp_path / "flamegraph.svg").stat().st_size > 1000


@pytest.mark.parametrize(
    "arguments",
    [[], ["nonsense"], ["fold", "--nonsense"], ["fold", "--gro", "none"], ["fold", "--group"], ["fold", "--group", "x"],
     ["fold", "--jobs", "0"], ["fold", "--time", "5"], ["fold", "--time", "2,1"], ["fold", "--focus", "("],
     ["fold", "--pid", "x"]],
)  # fmt: skip
def test_wrong_usage(arguments):
    done = perflame(*arguments, status=2)
    assert "--help" in done.stderr and not done.stdout


@pytest.mark.parametrize("word", ["--nonsense=http://me:secret@127.0.0.1/", "http://me:secret@127.0.0.1/"])
def test_a_password_in_a_misplaced_url_is_not_repeated(word):
    message = perflame("fold", word, status=(1, 2)).stderr
    assert "http://me@127.0.0.1/" in message and "secret" not in message


def test_an_output_is_whole_or_untouched(scene, tmp_path):
    output = tmp_path / "old.svg"
    output.write_text("old")
    before = set(tmp_path.iterdir())
    limit = ["sh", "-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "-"]
    assert "File too large" in perflame("flame", *scene, "-o", output, status=1, wrapper=limit).stderr
    assert output.read_text() == "old" and set(tmp_path.iterdir()) == before
    assert "folder does not exist" in perflame("flame", *scene, "-o", tmp_path / "no" / "x.svg", status=1).stderr
    assert "No space left" in perflame("fold", *scene, "-o", "/dev/full", status=1).stderr


def test_a_recording_is_never_overwritten(scene):
    before = scene[0].read_bytes()
    assert "would be lost" in perflame("flame", *scene, "-o", scene[0], status=1).stderr
    assert scene[0].read_bytes() == before


@pytest.mark.parametrize("quiet", [False, True])
def test_slow_work_shows_progress_on_a_terminal(scene, quiet):
    ours, theirs = os.openpty()
    slow = ["sh", "-c", 'sleep 1.2; cat "$0"', scene[0]]
    with subprocess.Popen(slow, stdout=subprocess.PIPE) as source:
        command = [PERFLAME, "fold", "-", *scene[1:], *["--quiet"] * quiet]
        subprocess.run(command, stdin=source.stdout, stdout=subprocess.DEVNULL, stderr=theirs, env=BARE, check=True)
    os.write(theirs, b".")
    assert ("reading…" in os.read(ours, 10000).decode()) != quiet
    os.close(ours)
    os.close(theirs)

"""A query gives what the same files give."""

import itertools
import json
import os
import socket
from collections import Counter

import pytest

from support.binaries import build_id
from support.synthetic import JIT, Event, Scene
from support.tools import ROOT, fold, perflame, report
from support.viewer import Viewer, start_browser

NASTY = ["it's", 'a "b"', "back\\slash\\", "'); DROP TABLE samples; --", "\\'", "tab\there", "{x:String} %s ?", "é€😀"]


def assert_same(query, files, *command):
    expected = perflame(*command, *files).stdout
    assert expected and perflame(*command, *query).stdout == expected, command


def test_a_query_is_the_merge_of_the_files(database, ours, known):
    files = [ours(known, "family"), ours(known, "split"), ours(known, "deep")]
    for number in range(2):
        database.push(*files, "--lines", "--label", f"host=h{number}")
    one_host = [*database.query, "--where", "host=h1"]
    for options in ["", "--group thread --lines", "--group process --no-inline", "--comm helper --weight samples"]:
        assert_same(one_host, files, "fold", *options.split())
    assert_same(one_host, files, "fold", "--focus", "heavy", "--hide", "main", "--group", "none")
    for by in ("function", "line", "thread"):
        assert_same(one_host, files, "report", "--tsv", "--by", by)
    assert_same(one_host, files, "flame", "-o", "-", "--title", "same")
    assert_same(database.query, files * 2, "fold")
    if database.cluster:
        assert all(server.count(f"{database.name}.stacks_local") for server in database.servers)


def test_other_outputs_take_a_query(single, ours, known, tmp_path):
    file = ours(known, "family")
    single.push(file)
    for form in ("pprof", "firefox"):
        perflame("convert", *single.query, "--to", form, "-o", tmp_path / form)
        assert fold(tmp_path / form) == fold(file)


def test_all_events_and_clocks_are_stored(single, ours, waits):
    file = ours(waits, "phases", options=("--off-cpu", "-e", "cpu-clock,page-faults"))
    single.push(file)
    for options in ["", "--event page-faults", "--event all", "--clock off-cpu", "--clock wall"]:
        assert_same(single.query, [file], "fold", *options.split())
    assert "page-faults" in perflame("fold", *single.query).stderr
    assert "They have cpu-clock" in perflame("fold", *single.query, "--event", "cycles", status=1).stderr


def test_events_that_were_pushed_apart_are_named(single, ours, waits):
    file = ours(waits, "phases", options=("-e", "cpu-clock,task-clock,page-faults"))
    for event in ("cpu-clock", "task-clock"):
        single.push(file, "--event", event)
    assert "adding up the events cpu-clock and task-clock. --event" in perflame("fold", *single.query).stderr
    single.push(file, "--event", "page-faults")
    refusal = perflame("fold", *single.query, status=1).stderr
    assert "Pick one of cpu-clock, page-faults and task-clock with --event" in refusal
    assert_same(single.query, [file], "fold", "--event", "task-clock")


def test_units_do_not_mix(single, ours, known, folded):
    files = [folded("a;b 1.5"), folded("a;c 2")]
    single.push(*files)
    assert_same(single.query, files, "fold")
    single.push(ours(known, "split"))
    assert "--weight samples" in perflame("fold", *single.query, status=1).stderr
    assert "left out 2 of 3 recordings" in fold(*single.query, "--event", "cpu-clock").warnings


def test_a_stack_is_stored_once_and_travels_once(database, relay, folded):
    file = folded("\n".join(f"main;{'deeper;' * 20}leaf{number} 1" for number in range(100)))
    sizes = []
    for hosts in ("a", "bcd"):
        for host in hosts:
            database.push(file, "--label", f"host={host}")
        relay.bytes_answered = 0
        stacks = fold("--db", f"{relay.url}/{database.name}")
        sizes.append(relay.bytes_answered)
    assert stacks.total() == 400 and database.count("stacks") == 100
    assert sizes[1] < 1.01 * sizes[0]


def test_processes_share_the_stacks_of_their_jit_code(single, folded, tmp_path):
    files = []
    for pid in (70001, 70002):
        scene = Scene()
        scene.name(pid, "app")
        scene.map(pid, JIT, 1 << 30, "//anon")
        scene.sample(pid, scene.at("outer", "inner"), period=pid)
        file, _, names = scene.save(tmp_path, f"{pid}.data")
        files += [file, "--map", f"{pid}:{names}"]
    single.push(*files)
    assert single.count("stacks") == 1
    assert_same(single.query, files, "report", "--tsv", "--by", "module")
    single.push(*(folded(f"other {weight}") for weight in range(1, 32)))
    many = [*single.query, "--weight", "samples", "--by", "module"]
    assert report(*many)["perf-PID.map"] == (2, 2)
    assert report(*many, "--group", "process")["perf-70002.map"] == (1, 1)
    page = perflame("flame", *many[:-2], "-o", tmp_path / "page.html")
    assert "threads of one name" in page.stderr
    assert ">33 recordings<" in perflame("flame", *many[:-2], "-o", "-").stdout


def test_more_stacks_than_one_lookup_takes(single, relay, folded):
    """Some are the beginnings of others."""
    stacks = {("main", *f"{number:b}"): number for number in range(1, 40000)}
    single.push(folded("\n".join(f"{';'.join(stack)} {weight}" for stack, weight in stacks.items())))
    assert fold("--db", f"{relay.url}/{single.name}") == stacks
    assert sum("FROM stacks" in sql for sql in relay.statements) > 1


def test_the_threads_of_many_recordings_keep_their_own_sums(single, tmp_path):
    """Beyond 32 recordings the server groups by a mixture of the stack and the thread's name."""
    files, by_name, by_zone = [], Counter(), Counter()
    for number in range(1, 34):
        scene = Scene()
        for tid, (name, leaf) in enumerate(itertools.product(["reader", "writer"], ["parse", "emit"]), 2):
            scene.name(1, name, tid=tid)
            scene.sample(1, scene.at("main", leaf), tid=tid, period=number**tid)
            by_name[name, "[truncated]", "main", leaf] += number**tid
            by_zone["east", "[truncated]", "main", leaf] += number**tid
        file, *names = scene.save(tmp_path, f"{number}.data")
        files.append(file)
    single.push(*files, *names, "--label", "zone=east")
    assert fold(*single.query, group="comm", weight="period") == by_name
    assert fold(*single.query, group="label:zone", weight="period") == by_zone


def test_a_very_deep_stack(single, folded):
    file = folded(";".join(f"f{number}" for number in range(10000)) + " 18446744073709551")
    single.push(file)
    assert_same(single.query, [file], "fold")


def test_labels_choose_and_group(database, folded):
    database.push(folded("a 1"), "--label", "zone=east", "--label", "version=1")
    database.push(folded("a 10"), "--label", "zone=west", "--label", "version=1")
    database.push(folded("b 100"), "--label", "zone=west", "--label", "version=2")
    database.push(folded("b 1000"))

    def total(*labels):
        return fold(*database.query, *(f"--where={label}" for label in labels)).total()

    assert total("zone=west") == 110
    assert total("zone=west", "version=1") == 10
    assert total("zone=west", "version=1", "zone=east") == 11
    assert total("zone=") == 1000
    assert fold(*database.query, group="label:version") == {
        ("1", "a"): 11,
        ("2", "b"): 100,
        ("[no version]", "b"): 1000,
    }
    assert "with zone=north" in perflame("fold", *database.query, "--where", "zone=north", status=1).stderr


def test_the_viewer_names_the_label_that_it_groups_by(single, folded, tmp_path):
    single.push(folded("a 1"), "--label", "zone=east")
    with start_browser() as browser:
        browser("newPage")
        viewer = Viewer(browser, tmp_path)
        viewer.open(*single.query, "--group", "label:zone")
        assert viewer.text("[data-field=group]").split("\n") == ["By zone", "Not grouped"]
        assert viewer.graph() == {("east",): 1, ("east", "a"): 1}


def test_each_side_of_a_diff_is_a_query(single, folded):
    before, after = folded("main;a 10\nmain;b 10"), folded("main;a 10\nmain;b 30")
    single.push(before, "--label", "version=1", "--label", "zone=east")
    single.push(after, "--label", "version=2", "--label", "zone=east")
    single.push(folded("other 5"), "--label", "version=2")
    sides = [*single.query, "--where", "zone=east", "--before", "version=1", "--after", "version=2"]
    assert_same(sides, [before, after], "diff", "--tsv")


@pytest.mark.parametrize("hosts, periods", [(3, 2), (1, 3)])
def test_hosts_or_else_periods_are_the_repeats_of_a_diff(database, folded, hosts, periods):
    """The files hold each repeat's sum."""
    files = []
    for version, mean in ((1, 3000), (2, 3600)):
        sums = {}
        for host in range(hosts):
            weights = [mean + 1000 * host + 10 * period for period in range(periods)]
            labels = ["--label", f"version={version}", "--label", f"host=h{host}"]
            database.push(*(folded(f"main;a {weight}\nmain;b 3000\nmain;c 9") for weight in weights), *labels)
            sums |= {host: weights} if hosts > 1 else {period: [weight] for period, weight in enumerate(weights)}
        files.append([folded(f"main;a {sum(each)}\nmain;b {3000 * len(each)}") for each in sums.values()])
    sides = [*database.query, "--before", "version=1", "--after", "version=2", "--exclude", "^c$"]
    stored, local = (
        json.loads(perflame("diff", "--json", *each).stdout) for each in (sides, [*files[0], "--vs", *files[1]])
    )
    assert stored["rows"] == local["rows"] and stored["rows"][0]["self"]["significant"] == (hosts == 1)
    assert (stored["after"]["repeats"], stored["after"]["runs"]) == (3, hosts * periods)


def test_host_and_build_id_are_labels_by_default(single, ours, known):
    file = ours(known, "split")
    single.push(file)
    labels = json.loads(perflame("labels", *single.query, "--json").stdout)
    assert {label["key"]: label["value"] for label in labels} == {
        "host": socket.gethostname(),
        "build_id": build_id(known),
    }
    assert {(label["recordings"], label["samples"]) for label in labels} == {(1, fold(file).total())}


@pytest.mark.parametrize(
    "kind, resolution, expected", [("sharded_if_possible", "1s", [1, 2, 4, 8]), ("single", "20s", [3, 12, 0, 0])]
)
def test_times_cut_a_recording_to_the_second(request, tmp_path, kind, resolution, expected):
    database = request.getfixturevalue(kind)
    scene, start = Scene(Event()), 1772323185  # 15 s before March 2026
    for number in range(4):
        scene.sample(1, scene.at("main"), period=2**number, time=(1000 + 10 * number) * 10**9)
    file = scene.save(tmp_path)
    os.utime(file[0], (start + 30, start + 30))
    database.push(*file, "--resolution", resolution)

    def weight(*times):
        done = perflame("fold", *database.query, *times, status=(0, 1), env={"TZ": "EST5"})
        assert not done.returncode or "has no samples" in done.stderr
        return int(done.stdout.rpartition(" ")[2] or 0)

    assert [weight(f"--since={time}", f"--until=@{time + 10}") for time in range(start, start + 40, 10)] == expected
    for march in ("2026-03-01T00:00Z", "2026-03-01 01:00:00+01:00", "2026-02-28 19:00"):
        assert weight("--since", march) == 12
    perflame("expire", *database.query, "--before", "2026-03-01 00:00Z")  # it has samples from then on
    assert weight("--since", "0", "--until", "2200-01-01") == weight("--since", "@1") == 15
    assert weight("--since", "2200-01-01") == weight("--until", "1960-01-01") == 0
    rows = perflame("labels", *database.query, "--tsv").stdout.splitlines()
    assert rows[1:] == ["host\telsewhere\t1\t4\t2026-02-28T23:59:45Z\t2026-03-01T00:00:15Z"]


def test_times_may_be_ages(single, folded):
    single.push(folded("old 1", "3 hours ago"), folded("new 1"))
    assert fold(*single.query, "--since", "2h", "--until", "now").names() == {"new"}
    assert fold(*single.query, "--since", "1d", "--until", "90m").names() == {"old"}


def test_labels_and_names_stay_data(sharded_if_possible, tmp_path):
    database = sharded_if_possible
    scene = Scene()
    for tid, name in enumerate([*NASTY, b"\xff\x1b[2J"], 2):
        scene.name(1, name, tid=tid)
        scene.sample(1, scene.at("main", name), tid=tid)
    file = scene.save(tmp_path)
    database.push(*file, *(f"--label={text}={text}={text}" for text in NASTY))
    database.push(*file)
    query = [*database.query, *(f"--where={text}={text}={text}" for text in NASTY)]
    assert_same(query, file, "fold")
    assert_same(query, file, "fold", "--comm", NASTY[3])
    assert {stack[0] for stack in fold(*query, group=f"label:{NASTY[2]}")} == {f"{NASTY[2]}={NASTY[2]}"}
    assert "no samples" in perflame("fold", *database.query, "--where", "host=' OR '' = '", status=1).stderr
    keys = {label["key"] for label in json.loads(perflame("labels", *database.query, "--json").stdout)}
    assert keys == {"host", *(text.replace("\t", "\\x09") for text in NASTY)}


def test_what_is_not_stored_is_said(single, ours, known):
    single.push(ours(known, "split"))
    assert "--lines to `perflame push`" in perflame("report", *single.query, "--by", "line").stderr
    remedies = {"--cpu=0": "push", "--time=1,2": "--since", "--symfs=/": "push", "--clock=off-cpu": "record --off-cpu"}
    for option, remedy in remedies.items():
        assert remedy in perflame("fold", *single.query, option, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "fold --where a=b",
        "fold --group label:host",
        "fold perf.data --db URL",
        "fold --db URL --where a",
        "fold --db URL --since 2026",
        "fold --db URL --since 2026-02-30",
        "fold --db URL --since yesterday",
        "fold --db URL --since 1h --until 2h",
        "push perf.data",
        "push --db URL --label =b",
        "push --db URL --cluster a`b",
        "push --db URL --resolution 1.5",
        "labels",
        "expire --db URL",
        "expire --db URL --keep 30",
        "record --label a=b -- true",
    ],
)
def test_wrong_usage(arguments, tmp_path):
    perflame(*arguments.split(), status=2, cwd=tmp_path)


def test_the_manuals_own_sql(sharded_if_possible, ours, known):
    database = sharded_if_possible
    file = ours(known, "split")
    database.push(file, "--label", "host=h")
    database.push(file, "--label", "host=h", "--lines")
    sql = (ROOT / "docs/fleet-schema.md").read_text().split("```")[1].removeprefix("sql")
    host, seconds = database.servers[0].ask(sql.replace("perflame.", f"{database.name}.")).split()
    assert (host, float(seconds)) == ("h", pytest.approx(fold(file, weight="period").total() / 1e9))


def test_a_shard_can_be_added(sharded, folded):
    sharded.push(folded("a 1"))
    first, second = sharded.servers
    for table in ("profiles", "samples", "stacks", "frames", "schema_version"):
        local = f"{sharded.name}.{table}_local"
        first.ask(f"INSERT INTO {local} SELECT * FROM remote('127.0.0.1:{second.native_port}', {local})")
    second.ask(f"DROP DATABASE {sharded.name}")
    assert "already" in sharded.push(folded("a 1")).stderr
    assert fold(*sharded.query) == {("a",): 1}

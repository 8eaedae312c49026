"""What users of perf expect: list, process names, -t, --delay and groups of events."""

import json
import os
import re
import shutil
from collections import Counter

import pytest

from support.processes import ask_for_work, attached, serving, started
from support.tools import BARE, fold, need, perflame, report, tool


def listed(*patterns):
    return dict(line.split() for line in perflame("list", *patterns).stdout.splitlines())


def test_list_has_perfs_software_events_and_stat_takes_what_it_lists(recorder):
    events = listed("hw", "sw", "cache")
    assert events["cpu-clock"] == events["page-faults"] == "software"
    assert set(listed("sw")) <= set(tool("perf", "list", "--raw-dump", "sw").split())
    assert "not supported" not in perflame("stat", "-e", ",".join(events), "--", "true").stdout


def test_list_selects_by_part_or_pattern():
    assert set(listed("OR-FAULTS")) == set(listed("m*-faults")) == {"minor-faults", "major-faults"}
    assert "no such event" in perflame("list", "nonsense", status=1).stderr
    assert "`perflame list`" in perflame("stat", "-e", "nonsense", "--", "true", status=1).stderr


def test_list_has_tracepoints(tracefs):
    assert listed("sched:*")["sched:sched_switch"] == "tracepoint"


def threads_by_perf(path):
    """Counts the samples of each thread."""
    return Counter(map(int, tool("perf", "script", "-i", path, "-F", "tid", "-G", env=BARE).split()))


@pytest.mark.parametrize("prefix", ["7w", "longer-than-the-kernel-keeps-"])
def test_a_name_stands_for_every_process_that_has_it(recorder, waits, tmp_path, prefix):
    name = f"{prefix}{os.getpid()}"
    program, other = shutil.copy(waits, tmp_path / name), shutil.copy(waits, tmp_path / f"{name}x")
    with (
        serving(program) as first,
        serving(program) as second,
        serving(other) as stranger,
        attached("-p", name, cwd=tmp_path) as recording,
    ):
        for server in (first, second, stranger):
            ask_for_work(server)
        recording.terminate()
        assert recording.wait() == 0
    roots = {stack[0] for stack in fold(tmp_path / "perf.data", group="process")}
    assert {int(root.rpartition("-")[2]) for root in roots} == {first.pid, second.pid}
    assert "no process is named" in perflame("record", "-p", name, status=2).stderr


@pytest.mark.parametrize("options", [(), ("-c", 1000000), ("--off-cpu",)])
def test_one_thread_is_recorded_until_it_ends(recorder, build, tmp_path, options):
    with started(build("two_workers.c", "-D_GNU_SOURCE")) as program:
        tid = int(program.stdout.readline())
        with attached("-t", tid, *options, cwd=tmp_path) as recording:
            print(file=program.stdin, flush=True)
            assert recording.wait(30) == 0 and program.poll() is None
    path = tmp_path / "perf.data"
    assert set(threads_by_perf(path)) == {tid}
    assert (
        fold(path).through("second_worker").total() > 100 and "[not sampled]" not in fold(path, weight="period").names()
    )
    modules = report(path, "--by", "module")
    assert max(modules, key=modules.get) == "libm.so.6"


def test_wrong_threads():
    assert "there is no thread 4194305" in perflame("record", "-t", 4194305, status=1).stderr
    assert "does not go with -p" in perflame("record", "-t", os.getpid(), "-p", os.getpid(), status=2).stderr


@pytest.mark.parametrize("options", [("-D", 700), ("--delay", "0.7s", "-c", 1000000), ("-D", 700, "--off-cpu")])
def test_a_delay_skips_the_start(recorder, waits, tmp_path, options):
    """The server starts during the delay, in which a shell uses CPU time too."""
    script = f"timeout 0.2 sh -c 'while :; do :; done'; (sleep 0.9; echo) | {waits} serve"
    perflame("record", *options, "--", "sh", "-c", script, cwd=tmp_path)
    path = tmp_path / "perf.data"
    assert fold(path, weight="period").share("late_thread") > 0.85
    assert "late_thread" in tool("perf", "script", "-i", path, env=BARE)
    if "--off-cpu" in options:
        assert fold(path, "--clock", "off-cpu", weight="period").through("serve").total() > 2e8


def test_the_duration_follows_the_delay(recorder, tmp_path):
    with started("sh", "-c", "while :; do :; done") as busy:
        perflame("record", "-p", busy.pid, "-D", 400, "--duration", "200ms", cwd=tmp_path)
    assert 0 < fold(tmp_path / "perf.data", weight="period").total() < 3.5e8
    assert "Shorten --delay" in perflame("record", "-D", "1m", "--", "true", cwd=tmp_path).stderr


def group_leaders(tmp_path, *arguments):
    """Runs perflame, and maps each software event that joined a group to its leader, as strace saw them opened."""
    log = tmp_path / "calls"
    done = perflame(
        *arguments,
        wrapper=[need("strace"), "-o", log, "-e", "trace=perf_event_open"],
        cwd=tmp_path,
        env={"ASAN_OPTIONS": "detect_leaks=0"},
    )
    events, leaders = {}, {}
    for event, leader, descriptor in re.findall(
        r"config=PERF_COUNT_SW_(\w+).*, (-?\d+), \S+\) = (\d+)", log.read_text()
    ):
        events[descriptor] = event
        if leader != "-1":
            leaders[event] = events[leader]
    return leaders, done.stdout


def test_stat_counts_a_group(recorder, known, tmp_path):
    events = "{task-clock,page-faults}:u,minor-faults:u"
    leaders, table = group_leaders(tmp_path, "stat", "-e", events, "--", known, "split")
    assert leaders == {"PAGE_FAULTS": "TASK_CLOCK"}
    grouped, alone = (
        int(re.search(rf"([\d,]+) +{name}-faults:u", table)[1].replace(",", "")) for name in ("page", "minor")
    )
    assert grouped >= alone > 0.8 * grouped


def test_a_group_counts_at_once_in_a_running_process(recorder):
    with started("sh", "-c", "while :; do :; done") as busy:
        done = perflame("stat", "-e", "{page-faults,task-clock}", "-p", busy.pid, "--duration", "200ms", "--json")
    assert [(event["name"], event["running"]) for event in json.loads(done.stdout)["events"]] == [
        ("page-faults", 1),
        ("task-clock", 1),
    ]


def test_each_member_of_a_group_is_sampled(recorder, known, tmp_path):
    leaders, _ = group_leaders(tmp_path, "record", "-e", "{cpu-clock,page-faults/period=1/}", "--", known, "split")
    assert leaders == {"PAGE_FAULTS": "CPU_CLOCK"}
    counts = Counter(tool("perf", "script", "-F", "event", "-G", cwd=tmp_path, env=BARE).split())
    assert counts["cpu-clock:"] == fold(tmp_path / "perf.data").total() > 100
    assert counts["page-faults/period=1/:"] > 10
    assert tool("perf", "evlist", "-g", cwd=tmp_path, env=BARE).split() == ["{cpu-clock,page-faults/period=1/}"]


@pytest.mark.parametrize("events", ["{}", "{cs", "cs}", "{cs,{faults}}", "{cs}u", "a{cs}"])
def test_a_malformed_group_is_refused(events):
    assert "write a group as" in perflame("stat", "-e", events, "--", "true", status=1).stderr


def test_ptrace_keeps_to_the_thread_and_the_delay(sandbox, build, tmp_path):
    with started(build("two_workers.c", "-D_GNU_SOURCE")) as program:
        tid = int(program.stdout.readline())
        with attached("-t", tid, cwd=tmp_path, wrapper=sandbox) as recording:
            print(file=program.stdin, flush=True)
            assert recording.wait(30) == 0
    assert set(threads_by_perf(tmp_path / "perf.data")) == {tid}
    busy = ["sh", "-c", "while :; do :; done"]
    perflame("record", "-D", 400, "--duration", "200ms", *busy, cwd=tmp_path, wrapper=sandbox)
    assert 0 < fold(tmp_path / "perf.data", weight="period").total() < 3.5e8

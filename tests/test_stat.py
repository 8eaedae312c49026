"""`perflame stat`, against `perf stat`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.clocks import Stopwatch, between
from support.processes import ask_for_work, serving, started, state_of, wait_until
from support.tools import PERFLAME, perflame

pytestmark = pytest.mark.usefixtures("recorder")


def values(text):
    return {event["name"]: event["value"] for event in json.loads(text)["events"]}


def values_by_perf(path):
    rows = (line.split(",") for line in path.read_text().splitlines() if "," in line)
    scales = {"msec": 1e6}
    return {row[2].split(":")[0]: None if "<" in row[0] else float(row[0]) * scales.get(row[1], 1) for row in rows}


def test_it_agrees_with_perf_on_one_process_at_one_time(perf, root, waits, tmp_path):
    events = "task-clock,context-switches,page-faults,cycles,instructions,branches"
    # Each waits for its input to end, and says when it counts.
    gate = ["-e", events, "--", "sh", "-c", "echo; cat"]
    with serving(waits) as server:
        # The two do not start and end at one instant, so the server must be at rest then.
        def is_at_rest():
            return state_of(server.pid) == "S" and len(os.listdir(f"/proc/{server.pid}/task")) == 1

        wait_until(is_at_rest)
        with (
            started(perf[0], "stat", "-x,", "-o", tmp_path / "perf", "-p", server.pid, *gate) as theirs,
            started(PERFLAME, "stat", "--json", "-p", server.pid, *gate) as ours,
        ):
            assert theirs.stdout.readline() == ours.stdout.readline() == "\n"
            ask_for_work(server)
            ask_for_work(server)
            wait_until(is_at_rest)
            theirs.communicate()
            counted = values(ours.communicate()[0])
    truth = values_by_perf(tmp_path / "perf")
    assert counted.keys() == truth.keys() and counted["task-clock"] > 390e6
    for name, value in truth.items():
        # An event that this machine lacks has no value, and approx() takes only numbers.
        assert counted[name] == (None if value is None else pytest.approx(value, rel=0.05, abs=2)), name


def counts_of_one_request(server, pids, events):
    with started(PERFLAME, "stat", "--json", "-p", pids, "-e", events, "--", "sh", "-c", "echo; cat") as stat:
        assert stat.stdout.readline() == "\n"
        ask_for_work(server)
        output, said = stat.communicate()
    assert "warning" not in said
    return values(output)


@pytest.mark.parametrize("names_both", [False, True])
def test_existing_descendants_are_counted_once(waits, names_both):
    with started("sh", "-c", f"sh -c 'echo $$; {waits} serve; :'; :") as server:
        child = int(server.stdout.readline())
        assert server.stdout.readline() == "ready\n"
        with Stopwatch() as watch:
            counted = counts_of_one_request(server, f"{server.pid},{child}" if names_both else server.pid, "task-clock")
    assert counted["task-clock"] == watch.on_cpu(200e6, rel=0.1)


def test_a_descendant_of_another_user_is_named_and_the_rest_is_counted(root, as_user):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    script = f"exec 3<&0; {' '.join(as_user)} sh -c 'echo $$; exec cat' <&3 & exec {' '.join(powerless)} cat"
    with started("sh", "-c", script) as parent:
        child = int(parent.stdout.readline())
        wait_until(lambda: Path(f"/proc/{parent.pid}/comm").read_text() == "cat\n")
        done = perflame("stat", "--json", "-p", parent.pid, "true", wrapper=powerless)
    assert f"such as process {child}," in done.stderr and values(done.stdout)["task-clock"] is not None


def test_we_do_not_count_ourselves_among_the_descendants(known):
    with Stopwatch() as watch:
        done = perflame("-p", wrapper=["sh", "-c", f'"$0" stat --json "$1" $$ {known} split; :'])
    assert values(done.stdout)["task-clock"] < watch.stolen


@pytest.mark.parametrize("microseconds", [20000, 2000])
def test_threads_that_are_born_while_we_attach_are_counted_once(build, microseconds):
    with serving(build("thread_relay.c"), microseconds) as server:
        for _ in range(10):
            counted = counts_of_one_request(server, server.pid, "page-faults,task-clock,minor-faults")
            assert [counted["page-faults"], counted["minor-faults"]] == pytest.approx([10000, 10000], rel=0.05)


def test_the_table_has_rates_and_says_what_is_not_supported(known):
    done = perflame("stat", "sh", "-c", f"{known} split; exit 3", status=3)
    assert "CPUs utilised" in done.stdout and "elapsed" in done.stdout
    for name in ("context-switches", "cpu-migrations", "page-faults", "cycles", "instructions", "branch-misses"):
        line = next(line for line in done.stdout.splitlines() if name in line.split())
        assert any(word in line for word in ("per ", "GHz", "% of", "not supported", "not permitted"))


def test_intervals_add_up(known):
    with Stopwatch() as watch:
        lines = perflame("stat", "-I", "50", "--json", "-e", "task-clock", known, "split").stdout.splitlines()
    assert len(lines) >= 6 - watch.stolen // 50e6
    assert sum(values(line)["task-clock"] for line in lines) == watch.on_cpu(320e6, rel=0.15)


def test_repeats_give_the_mean_and_its_error(tmp_path):
    # The first run sleeps for 0.1 s, the second for 0.3 s.
    script = "if [ -e ran ]; then sleep 0.3; else sleep 0.1; fi; : > ran"
    with Stopwatch() as watch:
        result = json.loads(perflame("stat", "-r", "2", "--json", "sh", "-c", script, cwd=tmp_path).stdout)
    assert result["runs"] == 2 and result["seconds"] == between(0.2, watch.elapsed / 2e9)
    # A delay of either run moves the error by no more than it moves the mean.
    assert result["seconds_spread"] == pytest.approx(0.1, abs=result["seconds"] - 0.2 + 0.001)


def test_each_run_gets_the_limits_and_signals_that_we_were_started_with(tmp_path):
    wrapper = ["prlimit", "--nofile=200:1000", "nice", "-n", "3", "env", "--ignore-signal=CHLD", "--block-signal=USR1"]
    command = ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"]
    alone = subprocess.run([*wrapper, *command], capture_output=True, text=True, check=True).stdout
    assert perflame("stat", "-r", "3", "-o", tmp_path / "counts", "--", *command, wrapper=wrapper).stdout == 3 * alone

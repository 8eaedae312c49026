"""`perflame stat`, against `perf stat`."""

import json

import pytest

from support.processes import ask_for_work, serving, started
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
    with (
        serving(waits) as server,
        started(perf[0], "stat", "-x,", "-o", tmp_path / "perf", "-p", server.pid, *gate) as theirs,
        started(PERFLAME, "stat", "--json", "-p", server.pid, *gate) as ours,
    ):
        assert theirs.stdout.readline() == ours.stdout.readline() == "\n"
        ask_for_work(server)
        ask_for_work(server)
        theirs.communicate()
        counted = values(ours.communicate()[0])
    truth = values_by_perf(tmp_path / "perf")
    assert counted == pytest.approx(truth, rel=0.05, abs=2) and counted["task-clock"] > 390e6


def test_the_table_has_rates_and_says_what_is_not_supported(known):
    done = perflame("stat", "sh", "-c", f"{known} split; exit 3", status=3)
    assert "CPUs utilised" in done.stdout and "elapsed" in done.stdout
    for name in ("context-switches", "cpu-migrations", "page-faults", "cycles", "instructions", "branch-misses"):
        line = next(line for line in done.stdout.splitlines() if name in line.split())
        assert any(word in line for word in ("per ", "GHz", "% of", "not supported", "not permitted"))


def test_intervals_add_up(known):
    lines = perflame("stat", "-I", "50", "--json", "-e", "task-clock", known, "split").stdout.splitlines()
    assert len(lines) >= 6
    assert sum(values(line)["task-clock"] for line in lines) == pytest.approx(320e6, rel=0.15)


def test_repeats_give_the_mean_and_its_error(tmp_path):
    # The first run sleeps for 0.1 s, the second for 0.3 s.
    script = "if [ -e ran ]; then sleep 0.3; else sleep 0.1; fi; : > ran"
    result = json.loads(perflame("stat", "-r", "2", "--json", "sh", "-c", script, cwd=tmp_path).stdout)
    assert result["runs"] == 2 and result["seconds"] >= 0.2
    assert result["seconds_spread"] == pytest.approx(0.1, abs=0.05)

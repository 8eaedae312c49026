"""What users of perf expect: list, process names, -t, --delay and groups of events."""

from support.tools import perflame, tool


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

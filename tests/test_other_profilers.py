"""The files of bpftrace, bcc, DTrace, V8 and speedscope, and those that we refuse."""

import json
import re

import pytest

from support.judges import convert, speedscope_figures
from support.tools import fold, need, perflame, report, tool


def saved(tmp_path, content, name="input"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return tmp_path / name


def folded(path, *options):
    return perflame("fold", path, *options).stdout.splitlines()


BPFTRACE = """Attaching 2 probes...
^C

@calls: 7
@cpu[
    do_syscall_64+91
    entry_SYSCALL_64_after_hwframe+118
, 
    write+20
    main+97
, web server]: 5
@cpu[web server, 
    write+20
    main+97
, 
    do_syscall_64+91
    entry_SYSCALL_64_after_hwframe+118
]: 2
@cpu[, 
\t7f3a12 _ZN2ns3addEii+4 (/usr/lib/libns.so)
\t7f3a99 0x7f3a99 (/usr/lib/libns.so)
\t55aa01 main+12@/src/main.c:40 (/bin/app)
, app]: 4
@cpu[, , idle]: 1
@waits[
    sleep+3
]: 900
"""  # noqa: W291

BCC = """Sampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.
^C
    b'vfs_read'
    b'entry_SYSCALL_64_after_hwframe'
    --
    read
    main
    -                web server (4711)
        12

    add
    [unknown]
    app [12]
    3

"""

DTRACE = """dtrace: description 'profile-997 ' matched 1 probe
CPU     ID                    FUNCTION:NAME
  0  64091                        :tick-60s

  bash
              genunix`read+0x2a
              unix`sys_syscall+0x17a

              libc.so.1`_read+0x15
              bash`0x4a10
               30

              bash`main+0x4a
  zsh                                                  2

              0x7fff1234
              bash`main+0x4a
                1
"""

READ = {
    BPFTRACE: [
        "app;main;[libns.so];ns::add(int, int) 4",
        "idle;[no stack] 1",
        "web server;main;write;entry_SYSCALL_64_after_hwframe;do_syscall_64 7",
    ],
    BCC: ["app;[unknown];add 3", "web server;main;read;entry_SYSCALL_64_after_hwframe;vfs_read 12"],
    DTRACE: ["bash;[bash];_read;sys_syscall;read 30", "main;[0x7fff1234] 1", "zsh;main 2"],
}


@pytest.mark.parametrize("text", READ, ids=["bpftrace", "bcc", "dtrace"])
@pytest.mark.parametrize("form", ["plain", "windows", "titled"])
def test_the_stacks_of_tracers(tmp_path, text, form):
    forms = {"plain": text, "windows": "\ufeff" + text.replace("\n", " \r\n"), "titled": f"$ sudo trace 5\n{text}\n\n"}
    done = perflame("fold", saved(tmp_path, forms[form]))
    assert done.stdout.splitlines() == READ[text] and "skipped" not in done.stderr


def test_each_map_of_bpftrace_is_an_event(tmp_path):
    path = saved(tmp_path, BPFTRACE)
    assert "With --event it also has @waits" in perflame("fold", path).stderr
    assert folded(path, "--event", "waits") == ["sleep 900"]
    assert "It has @cpu, @waits" in perflame("fold", path, "--event", "other", status=(1, 2)).stderr
    assert "app;main (/src/main.c:40);" in folded(path, "--lines")[0]


@pytest.mark.parametrize("text", [BPFTRACE[: BPFTRACE.index(", app]")], BCC[: BCC.index("    3")]])
def test_a_stack_that_is_cut_off_is_counted_as_skipped(tmp_path, text):
    done = perflame("fold", saved(tmp_path, text))
    assert [line.split(";")[0] for line in done.stdout.splitlines()] == [
        "web server"
    ] and "skipped 1 line" in done.stderr


@pytest.mark.unsanitized
def test_a_profile_from_node_agrees_with_speedscope(tmp_path):
    (tmp_path / "app.js").write_text(
        "function spin(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s; }\n"
        "function heavy() { return spin(9e7) + 1; }\nfunction light() { return spin(3e7) + 1; }\nheavy(); light();\n"
    )
    tool(need("node"), "--no-opt", "--cpu-prof", "--cpu-prof-name=app.cpuprofile", "app.js", cwd=tmp_path)
    path = tmp_path / "app.cpuprofile"
    content = json.loads(path.read_text())
    ids = [node["id"] for node in content["nodes"] if node["callFrame"]["functionName"] == "spin"]
    assert report(path, "--weight", "samples")["spin (app.js)"][0] == sum(
        sample in ids for sample in content["samples"]
    )
    # speedscope puts the collector's time on top of the stack before it, and prints milliseconds or seconds.
    theirs, ours = speedscope_figures(path)["spin"][0], report(path)["spin (app.js)"][0]
    assert pytest.approx(theirs, abs=0.006) in (ours / 1e6, ours / 1e9)


def node(number, name, *children, url=""):
    return {"id": number, "callFrame": {"functionName": name, "url": url, "lineNumber": 6}, "children": children}


def test_the_times_and_names_of_a_cpuprofile(tmp_path):
    nodes = [node(1, "(root)", 2, 4), node(2, "", 3, url="file:///srv/a.js"), node(3, "f"), node(4, "(idle)")]
    profile = {"samples": [3, 4, 2, 3, 3], "nodes": nodes, "startTime": 50, "timeDeltas": [1, 10, 20, -5, 45]}
    done = perflame("fold", saved(tmp_path, profile))
    assert (
        done.stdout == "<anonymous> (a.js:7) 0\n<anonymous> (a.js:7);f 50000\n"
        and "1 sample in which V8 was idle" in done.stderr
    )
    nodes[2]["children"] = [2]
    assert "do not form a tree" in perflame("fold", saved(tmp_path, profile), status=1).stderr


def speedscope(*profiles):
    return {"shared": {"frames": [{"name": "a"}, {"name": "b"}]}, "profiles": profiles}


def events(*moments):
    listed = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in moments]
    return {"type": "evented", "name": "main", "unit": "milliseconds", "events": listed}


def test_speedscope_files(tmp_path):
    nested = events(("O", 0, 1), ("O", 1, 2), ("C", 1, 4.5), ("C", 0, 5), ("O", 1, 9), ("C", 1, 10))
    assert folded(saved(tmp_path, speedscope(nested))) == ["main;a 1500000", "main;a;b 2500000", "main;b 1000000"]
    sampled = {"type": "sampled", "name": "t", "unit": "none", "samples": [[0, 1], [], [0.0]], "weights": [2, 1, 0.25]}
    assert folded(saved(tmp_path, speedscope(sampled))) == ["t;a 0.25", "t;a;b 2"]
    for profiles, cause in (
        ([events(("O", 0, 1), ("C", 1, 2))], "not the innermost open one"),
        ([events(("O", 0, 2), ("C", 0, 1))], "out of order"),
        ([events(("O", 0, 1))], "leaves a frame open"),
        ([{**sampled, "samples": [[2]]}], "the number of a frame"),
        ([nested, sampled], "Save them apart"),
    ):
        assert cause in perflame("fold", saved(tmp_path, speedscope(*profiles)), status=1).stderr


def test_our_speedscope_files_read_back(known, record, tmp_path):
    path = record(known, "split")
    assert fold(convert([path], "speedscope", tmp_path / "out.json"), weight="period") == fold(path, weight="period")


def test_whole_numbers_with_a_point_keep_a_firefox_profiles_unit(known, record, tmp_path):
    path = convert([record(known, "split")], "firefox", tmp_path / "out.json")
    again = json.loads(path.read_text(), parse_int=float)
    assert re.search(r'"sampleWeight": \d+\.0', json.dumps(again))
    assert fold(saved(tmp_path, again), weight="period") == fold(path, weight="period")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# callgrind format\nevents: Ir\nfn=(1) f\n4 300\n+1 150\n* 600\n", "a callgrind profile"),
        ("version: 1\nevents: Time Memory\nfn=f\n4 300 2\n", "Xdebug"),
        ("Flat profile:\n 50.0 0.1 0.1 12\n", "gprof"),
        ("# Samples: 2K\n# Overhead  Command\n 50.00%  app  worker 1\n", "perf report"),
        ("heap profile: 1: 2 [3: 4] @ heap/512\n", "go tool pprof -proto"),
        ("4 300\n+1 150\n* 600\n", "not a profile"),
        ("cpu0 12 0 33 900\ncpu1 14 0 31 800\n", "not a profile"),
        ("for (;;) x = 1\n" * 10 + "a line of source\n" * 25, "not a profile"),
        ('{"traceEvents": []}', "a trace of Chrome's"),
        ('{"head": {"callFrame": {}, "selfSize": 0, "children": []}}', "a heap profile of V8"),
    ],
)
def test_a_foreign_file_is_refused_by_its_name(tmp_path, text, cause):
    assert cause in perflame("fold", saved(tmp_path, text), status=1).stderr


def dtrace_stack(*frames):
    return "".join(f"{'':14}{frame}\n" for frame in frames)


@pytest.mark.parametrize(
    ("entry", "stack"),
    [
        (f"{1234:9}\n{dtrace_stack('a`f+0x1', 'a`main+0x2')}{7:17}\n", "main;f"),
        (f"{1234:9}\n{dtrace_stack('a`f+0x1')}{7:17}\n", "f"),
        (f"{1234:9}\n{dtrace_stack('0x4010', '0x4020')}{7:17}\n", "[0x4020];[0x4010]"),
        (f"{1234:9}{5:9}\n{dtrace_stack('a`f+0x1', 'a`g', 'a`main')}{7:17}\n", "main;g;f"),
        (f"{1234:9}\n\n{dtrace_stack('a`f+0x1', 'a`main+0x2')}{7:17}\n", "main;f"),
        (f"  {'bash':50}{1234:9}\n{dtrace_stack('a`f+0x1', 'a`main')}{7:17}\n", "bash;main;f"),
        (f"{dtrace_stack('a`f+0x1', 'a`main+0x2')}{1234:9}{7:17}\n", "main;f"),
        (f"{dtrace_stack('unix`read')}{1234:9}\n{dtrace_stack('a`f', 'a`main')}{7:17}\n", "main;f;read"),
    ],
)
@pytest.mark.parametrize("copies", [1, 100])
def test_a_number_among_dtraces_keys_is_no_count(tmp_path, entry, stack, copies):
    done = perflame("fold", saved(tmp_path, f"\n{entry}" * copies))
    assert done.stdout == f"{stack} {7 * copies}\n" and "skipped" not in done.stderr


def bpftrace_entry(*keys, value=" 1", name="@"):
    """A key that is a list is a stack."""
    texts = [
        "".join(f"\n    {frame}" for frame in key) + "\n" * bool(key) if isinstance(key, list) else key for key in keys
    ]
    return f"{name}[{', '.join(texts)}]:{value}\n"


@pytest.mark.parametrize("step", [1, -1], ids=["user first", "kernel first"])
@pytest.mark.parametrize(
    ("user", "kernel"),
    [(["0x7f9f5c0bc9cd"], []), ([], ["ksys_read+1"]), (["main+4"], ["k+1"]), (["u+1"], ["0xffffffff81000010"])],
)
def test_any_entry_of_a_map_settles_the_order_of_its_stacks(tmp_path, user, kernel, step):
    keys = [(["leaf+1", "caller+2"], "a, b", ["inner+3", "outer+4"]), (user, "other", kernel)]
    done = perflame("fold", saved(tmp_path, "".join(bpftrace_entry(*key[::step]) for key in keys)))
    assert "a, b;caller;leaf;outer;inner 1\n" in done.stdout and "which stack" not in done.stderr


def test_an_unknown_order_of_stacks_is_warned_of(tmp_path):
    done = perflame("fold", saved(tmp_path, bpftrace_entry(["a+1"], ["b+1"])))
    assert done.stdout == "b;a 1\n" and "which stack of the map @ called which" in done.stderr


def test_very_many_stacks_in_one_key(tmp_path):
    path = saved(tmp_path, bpftrace_entry(*[["entry_SYSCALL_64+1"]] * 200_000))
    assert folded(path)[0].count(";") == 199_999


def test_a_number_among_bpftraces_keys_is_no_thread(tmp_path):
    path = saved(tmp_path, bpftrace_entry("3", "4711", ["f+1"]) + bpftrace_entry("-1", "4712", ["f+1"]))
    assert folded(path) == ["f 2"]
    assert "-3" not in folded(saved(tmp_path, bpftrace_entry("3", "app", ["f+1"])), "--group", "thread")[0]


@pytest.mark.parametrize(
    "value", [" \n[2, 4)   3 |@@@@|\n", " count 3, average 4, total 12", " { .count = 3, .average = 4, .total = 12 }"]
)
def test_only_counts_and_sums_of_bpftrace_are_read(tmp_path, value):
    summary = bpftrace_entry(["f+1"], value=value, name="@sizes")
    assert "only count() and sum()" in perflame("fold", saved(tmp_path, summary), status=1).stderr
    path = saved(tmp_path, summary + bpftrace_entry(["g+1"]))
    done = perflame("fold", path)
    assert done.stdout == "g 1\n" and "leaving out the map @sizes" in done.stderr
    assert "only count() and sum()" in perflame("fold", path, "--event", "sizes", status=1).stderr


def test_the_stacks_of_wakers_are_refused(tmp_path):
    lines = [
        "waker:           swapper/0 0",
        "do_idle",
        "--               --",
        "schedule",
        "target:          app 12",
        "    40",
    ]
    path = saved(tmp_path, "".join(f"    {line}\n" for line in lines))
    assert "Run the tool with -f" in perflame("fold", path, status=1).stderr


def test_the_stacks_of_systemtap(tmp_path):
    text = """ 0xffffffff8103ce3b : ext4_read+0xb/0x10 [ext4]
 0xffffffff8101c6a3 : vfs_read+0x1/0x10 [kernel] (inexact)
\t24
 0x7f0011223344 [/lib/libc.so.6+0x3344/0x1c000]
 0x401020 : main+0x20/0x80 [/bin/app]
\t3
"""
    assert folded(saved(tmp_path, text * 2)) == ["main;[libc.so.6] 6", "vfs_read;ext4_read 48"]


def test_a_cpuprofile_without_samples_has_its_hit_counts(tmp_path):
    profile = {"nodes": [node(1, "(root)", 2), {**node(2, "f"), "hitCount": 5}], "samples": [], "timeDeltas": []}
    assert folded(saved(tmp_path, profile)) == ["f 5"]


@pytest.mark.parametrize(
    "text", ["events: poll 3\nmain;f 2\n", "events: poll 28473 1.000000: cycles:\n\t1100 f (app)\n"]
)
def test_one_line_makes_no_callgrind_profile(tmp_path, text):
    assert folded(saved(tmp_path, text))[0].startswith("events: poll")

"""What the tables say, how their rows are chosen, and the summary of `run`."""

import json
import re
import signal

import pytest

from support.processes import started
from support.tools import PERFLAME, fold, need, perflame, tool


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "stacks").write_text(text)
        return tmp_path / "stacks"

    return write


@pytest.mark.parametrize(("command", "inputs"), [("flame", 1), ("diff", 2)])
def test_a_picture_is_refused_a_name_that_promises_another_format(save, tmp_path, command, inputs):
    paths = [save("main 1\n")] * inputs
    for name in ("x.png", "x.PDF"):
        said = perflame(command, *paths, "-o", tmp_path / name, status=2).stderr
        assert ".svg" in said and ".html" in said and not (tmp_path / name).exists()
    perflame(command, *paths, "-o", tmp_path / "x.png.tmp")
    assert "<svg" in (tmp_path / "x.png.tmp").read_text()


NAMES = ["Grid::operator[](int)", "main.(*T).run", "[unknown]", "operator||(A, B)", "void ns::Box<int>::put(char**)"]


@pytest.mark.parametrize("name", NAMES)
def test_a_pattern_may_be_a_name(save, name):
    path = save("".join(f"top;{each} 1\n" for each in NAMES))
    assert set(fold(path, "--focus", name)) == {("top", name)}
    assert fold(path, "--exclude", name).names() == fold(path, "--hide", name).names() == {"top", *NAMES} - {name}


def test_a_pattern_may_be_a_shortened_name(save):
    name = f"{'space::' * 9}table<int>::find(int)"
    path = save(f"main;{name} 3\nmain;find 1\n")
    for columns in ("40", "100"):
        printed = perflame("report", path, "-n", 1, env={"COLUMNS": columns}).stdout.split("75.0%")[-1]
        printed = printed.splitlines()[0].split()[-1]
        assert printed != name and set(fold(path, "--focus", printed)) == {("main", name)}
    assert "not a regular expression" in perflame("fold", path, "--hide", "absent(char**)", status=1).stderr


def tsv(*arguments):
    header, *rows = (line.split("\t") for line in perflame("report", "--tsv", *arguments).stdout.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_line_of_one_function_names_it_under_short_names(save):
    path = save("app 1 1.0: 1 cpu-clock:\n\t1000 parse<int>(long)+0x1 (/app)\n  parse.cc:7\n\n")
    rows = tsv(path, "--by", "line", "--short-names")
    assert [(row["name"], row["function"]) for row in rows] == [("parse.cc:7", "parse")]


@pytest.mark.parametrize("options", [[], ["--tree"]])
def test_a_pipe_gets_very_long_names_shortened_unless_it_is_for_programs(save, options):
    name = f"ns::table<{'int, ' * 180}char>::find(int)"
    path = save(f"main;{name} 3\nmain;get<int>(long) 1\n")
    table = perflame("report", path, *options).stdout
    assert " ns::table::find\n" in table and " get<int>(long)\n" in table
    for rows in (tsv(path, *options), json.loads(perflame("report", path, *options, "--json").stdout)["rows"]):
        assert name in {row["name"] for row in rows}


def test_too_few_samples_are_called_that(recorder, known, tmp_path):
    said = perflame("run", "-F", 20, known, "split", cwd=tmp_path).stderr
    assert "too few" in said and "self time" not in said
    (folder,) = tmp_path.iterdir()
    assert all("too few samples" in perflame("report", folder, *options).stdout for options in ([], ["--tree"]))
    assert "too few" not in perflame("report", folder, "--tsv").stdout


def test_enough_samples_get_no_caution(ours, known):
    assert "too few" not in perflame("report", ours(known, "split")).stdout


def test_sorting_by_total(save):
    path = save("main;parse;read 5\nmain;parse 1\nmain;draw 4\n")
    assert [row["name"] for row in tsv(path)] == ["read", "draw", "parse", "main"]
    assert [row["name"] for row in tsv(path, "--sort", "total", "--limit", 3)] == ["main", "parse", "read"]
    assert "--sort" in perflame("report", path, "--sort", "total", "--tree", status=2).stderr


def test_hiding_by_kind(save):
    path = save("main;script_[j];read;vfs_read_[k] 5\n")
    assert fold(path, "--hide-kind", "kernel") == {("main", "script", "read"): 5}
    assert fold(path, "--hide-kind", "user,jit") == {("vfs_read",): 5}
    perflame("fold", path, "--hide-kind", "other", status=2)


def test_a_module_is_hidden_by_its_soname(save):
    frames = "\t30 copy (/lib/libc-2.31.so)\n\t20 sort (/lib/libstdc++.so.6.0.30)\n\t10 main (/app)\n"
    path = save(f"app 1 1.0: 1 cpu-clock:\n{frames}\n")
    for name in ("libstdc++.so.6", "libstdc++.so.6.0.30"):
        assert fold(path, "--hide-module", name).names() == {"main", "copy"}
    assert fold(path, "--hide-module", "libc.so.6").names() == {"main", "sort"}
    assert "no module matches 'libm.so.6'" in perflame("fold", path, "--hide-module", "libm.so.6").stderr


@pytest.mark.parametrize("option", ["--hide", "--exclude"])
def test_a_pattern_that_matches_nothing_gets_a_warning(tmp_path, option):
    before, after = tmp_path / "before", tmp_path / "after"
    before.write_text("main;old 1\nmain;same 1\n")
    after.write_text("main;same 1\n")
    for command in (["fold", before], ["diff", before, after]):
        said = perflame(*command, option, "old", option, "Same").stderr
        assert re.findall(r"warning: (\S+): no function matches '(.*?)'", said) == [(option, "Same")]


def test_hiding_by_module_and_inlining(ours, known):
    path = ours(known, "split")
    before = {row["name"] for row in tsv(path, "--by", "module")}
    after = {row["name"] for row in tsv(path, "--by", "module", "--hide-module", "^libc")}
    assert before - after == {"libc.so.6"}
    assert fold(path, "--hide-module", "libc.so.6").total() == fold(path).total()
    assert fold(path, "--hide-kind", "inlined").through("main", "split", "heavy")


def test_an_inlined_helper_counts_for_its_host_in_the_summary(recorder, build, tmp_path):
    said = perflame("run", "-F", 4000, build("inlined_helper.c"), cwd=tmp_path).stderr
    assert re.search(r"function\n.* host\n", said) and " helper\n" not in said
    (folder,) = tmp_path.iterdir()
    assert tsv(folder)[0]["name"] == "helper" and tsv(folder, "--hide-kind", "inlined")[0]["name"] == "host"


def test_waits_by_call_site(recorder, root, waits, tmp_path):
    done = perflame("run", "--off-cpu", waits, "phases", cwd=tmp_path)
    truth = {name: float(milliseconds) * 1e6 for name, milliseconds in map(str.split, done.stdout.splitlines())}
    (folder,) = tmp_path.iterdir()
    for table in (done.stderr, perflame("report", folder, "--clock", "off-cpu").stdout):
        # On a busy machine, a thread can leave the CPU a second time within one of its four sleeps.
        assert re.search(r" [4-8] +\d+ ms +\w*usleep +sleeps at waits.c:31\n", table)
        assert re.search(r"\w*pthread_mutex_lock +waits_for_lock at waits.c:37\n", table)
    rows = tsv(folder, "--clock", "off-cpu", "--by", "call-site")
    for name in ("sleeps", "waits_for_lock"):
        waited = sum(int(row["self"]) for row in rows if row["name"].startswith(f"{name} at "))
        assert waited == pytest.approx(truth[name], rel=0.05)
    assert sum(int(row["self"]) for row in rows) == fold(folder, "--clock", "off-cpu", weight="period").total()
    assert "module" in tsv(folder, "--clock", "off-cpu")[0]


def test_the_call_site_of_known_stacks(save):
    path = save(
        "main;load;std::fs::read;entry_[k];__x64_sys_read_[k];schedule_[k] 5\n"
        "main;load;entry_[k];do_syscall_64_[k];__x64_sys_futex_[k];schedule_[k] 4\n"
        "main;load;asm_sysvec_[k];irqentry_exit_[k];schedule_[k] 3\n"
        "main;exit_to_user_mode_loop_[k];get_signal_[k];schedule_[k] 2\n"
    )
    assert [(row["name"], row["waited_in"]) for row in tsv(path, "--by", "call-site")] == [
        ("load", "std::fs::read"),
        ("load", "__x64_sys_futex"),
        ("load", "[preempted]"),
        ("main", "exit_to_user_mode_loop"),
    ]


def test_processes_are_told_apart_by_their_files_and_keep_their_secrets(recorder, known, tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("a.c", "b.c", "hunter2"):
        (tmp_path / "src" / name).touch()
    jobs = (f"{known} split {name} swordfish --token hunter2 {name}" for name in ("a.c", "b.c"))
    (tmp_path / "build.sh").write_text(f"cd src; {' & '.join(jobs)}; wait")
    perflame("record", "sh", "build.sh", cwd=tmp_path)
    path = tmp_path / "perf.data"
    assert sorted(row["files"] for row in tsv(path, "--by", "process") if "known-" in row["name"]) == ["a.c", "b.c"]
    assert re.search(r"known-\d+ +a.c\n", perflame("report", path, "--by", "process").stdout)
    assert not re.search(b"hunter2|swordfish", path.read_bytes())


@pytest.mark.unsanitized  # AddressSanitizer makes each fork of the repeater cost as much as the command.
def test_repeats_go_into_one_profile(recorder, tmp_path):
    script = "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done; echo ran"
    done = perflame("run", "--repeat", 20, "-F", 4000, "sh", "-c", script, cwd=tmp_path)
    assert done.stdout == "ran\n" * 20 and "too few" not in done.stderr
    (folder,) = tmp_path.iterdir()
    assert len(tsv(folder, "--by", "process")) == 20
    stacks = fold(folder, group="comm")
    assert {stack[0] for stack in stacks} == {"sh"} and "repeater_run" not in stacks.names()


@pytest.mark.unsanitized
def test_the_repeater_is_no_thread_of_the_recording(recorder, tmp_path):
    done = perflame("run", "-r", 30, "-F", 10000, "--off-cpu", "sh", "-c", "echo $$; exec sleep 0.001", cwd=tmp_path)
    runs = {f"{name}-{pid}/{pid}" for pid in done.stdout.split() for name in ("sh", "sleep")}
    (folder,) = tmp_path.iterdir()
    for view in (["--by", "thread", "--clock", "wall"], ["--sched"]):
        threads = set(re.findall(r"\S+-\d+/\d+", perflame("report", folder, *view, "-n", 0).stdout))
        assert threads and threads <= runs
    assert set(tool(need("perf"), "script", "-i", folder / "perf.data", "-F", "comm").split()) <= {"sh", "sleep"}


def test_a_run_that_fails_is_the_last(recorder, tmp_path):
    script = "echo ran; [ -e mark ] && exit 7; touch mark"
    assert perflame("run", "-r", 5, "sh", "-c", script, cwd=tmp_path, status=7).stdout == "ran\n" * 2
    perflame("run", "-r", 5, "sh", "-c", "kill -KILL $$", cwd=tmp_path, status=128 + signal.SIGKILL)
    perflame("run", "-r", 5, "./absent", cwd=tmp_path, status=127)
    perflame("run", "-r", 5, "-a", cwd=tmp_path, status=2)


def test_a_signal_ends_the_repeats(recorder, waits, tmp_path):
    with started(PERFLAME, "run", "-r", "5", waits, "serve", cwd=tmp_path) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGTERM)
        assert run.wait(30) == 128 + signal.SIGTERM and run.stdout.read() == ""

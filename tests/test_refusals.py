"""Where the kernel says no: a user without privileges, and a seccomp filter."""

import json
import shutil
import subprocess

import pytest

from support.clocks import Stopwatch
from support.processes import ask_for_work, attached, serving
from support.tools import BARE, complete_share, doctor, fold, perflame


@pytest.fixture
def unprivileged(as_user, public_folder, waits):
    """Runs perflame as such a user, in a folder that has `waits`."""

    def run(*arguments, status=0, wrapper=()):
        options = {"cwd": public_folder, "env": BARE, "capture_output": True, "text": True, "timeout": 60}
        done = subprocess.run([*as_user, *wrapper, "./perflame", *arguments], **options)
        assert done.returncode == status, done.stderr
        return done

    run.folder = public_folder
    shutil.copy(waits, public_folder)
    return run


def test_a_user_records_user_space_and_hears_what_is_missing(unprivileged):
    done = unprivileged("record", "--off-cpu", "./waits", "phases")
    assert "user space only" in done.stderr and "perf_event_paranoid=1" in done.stderr
    path = unprivileged.folder / "perf.data"
    assert fold(path).share("computes") > 0.95 and complete_share(path) >= 0.99
    off_cpu = fold(path, "--clock", "off-cpu", weight="period")
    assert off_cpu.through("[no stack]").total() > 650e6 and "perf_event_paranoid=1" in off_cpu.warnings


def test_a_user_is_told_the_remedy_for_each_refusal(unprivileged):
    assert "perf_event_paranoid=0" in unprivileged("record", "-a", "-g", "true", status=1).stderr
    assert "root" in unprivileged("record", "--sched", "true", status=1).stderr
    checks = {check["name"]: check for check in json.loads(unprivileged("doctor", "--json").stdout)["checks"]}
    assert "sysctl kernel.perf_event_paranoid=1" in checks["perf_event_paranoid"]["remedy"]
    assert not list(unprivileged.folder.glob("perf.data*"))


def test_with_no_memory_left_to_lock_the_command_runs_all_the_same(unprivileged):
    inner = ["./perflame", "record", "-o", "inner.data", "./waits", "phases"]
    done = unprivileged("record", *inner, wrapper=["prlimit", "--memlock=0"])
    assert "ulimit -l" in done.stderr and fold(unprivileged.folder / "inner.data").through("computes")


def test_a_user_is_told_of_a_symbols_folder_that_they_cannot_read(unprivileged):
    unprivileged("record", "./waits", "phases")
    store = unprivileged.folder / "perf.data.symbols"
    assert "not using" not in unprivileged("fold").stderr
    for closed in (store / "manifest", store):
        closed.chmod(0)
        said = unprivileged("fold").stderr
        assert "not using perf.data.symbols: permission denied" in said and "chown -R" in said


def test_a_user_can_count(unprivileged):
    with Stopwatch() as watch:
        events = json.loads(unprivileged("stat", "--json", "./waits", "phases").stdout.splitlines()[-1])["events"]
    assert events[0]["value"] == watch.on_cpu(300e6, rel=0.1) and events[1]["value"] >= 6


def test_under_seccomp_ptrace_gives_whole_stacks_and_true_times(sandbox, known, tmp_path):
    done = perflame("record", known, "split", wrapper=sandbox, cwd=tmp_path)
    assert "sampling by ptrace" in done.stderr and "held its thread for" in done.stderr
    stacks = fold(tmp_path / "perf.data", weight="period")
    assert stacks.share("main", "split", "heavy") == pytest.approx(0.75, abs=0.15)
    assert stacks.total() == pytest.approx(320e6, rel=0.15)


@pytest.mark.parametrize("events", ["cpu-clock,page-faults", "cpu-clock/period=2000000000/"])
def test_ptrace_refuses_events_that_it_cannot_sample(sandbox, tmp_path, events):
    done = perflame("record", "-e", events, "sleep", "0.1", wrapper=sandbox, cwd=tmp_path, status=1)
    assert "perf_event_open is forbidden here, and -e" in done.stderr and not list(tmp_path.iterdir())


def test_ptrace_finds_orphans(sandbox, known, tmp_path):
    perflame("record", "sh", "-c", f"({known} signals &) | cat", wrapper=sandbox, cwd=tmp_path)
    assert fold(tmp_path / "perf.data", weight="period").through("signals").total() == pytest.approx(240e6, rel=0.2)


def test_ptrace_leaves_an_event_loop_undisturbed(sandbox, waits, tmp_path):
    done = perflame("record", "-F", "2000", waits, "event_loop", wrapper=sandbox, cwd=tmp_path)
    assert done.stdout == "0 interruptions, 400 signals\n"
    assert fold(tmp_path / "perf.data").through("event_loop").total() > 50


def test_a_process_sampled_by_ptrace_survives_our_death(sandbox, root, waits, tmp_path):
    with serving(waits) as server, attached("-p", server.pid, wrapper=sandbox, cwd=tmp_path) as recording:
        ask_for_work(server)
        server.stdin.write("work\n")
        server.stdin.flush()
        recording.kill()
        assert server.stdout.readline() == "done\n"
    assert fold(tmp_path / "perf.data").through("late_thread")


def test_the_doctor_finds_the_filter(sandbox):
    findings = doctor(wrapper=sandbox)
    seccomp = next(check for check in findings["checks"] if check["name"] == "seccomp")
    assert findings["method"] == "ptrace" and "--cap-add PERFMON" in seccomp["remedy"]
    assert doctor()["method"] == "perf_event_open"


def test_with_ptrace_forbidden_too_the_command_is_not_run(sandbox, tmp_path):
    env = {"LSAN_OPTIONS": "detect_leaks=0"}  # the leak check needs ptrace itself
    done = perflame("run", "touch", "ran", wrapper=[*sandbox, "--no-ptrace"], env=env, cwd=tmp_path, status=1)
    assert "perflame doctor" in done.stderr and not list(tmp_path.iterdir())

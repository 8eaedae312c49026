"""`perflame run` as a wrapper, and what is left when things go wrong."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support.processes import ask_for_work, attached, child_of, serving, started, state_of, wait_until
from support.tools import BARE, PERFLAME, fold, need, perflame, tool

pytestmark = pytest.mark.usefixtures("recorder")


def only_folder(parent, name):
    (folder,) = parent.glob(f"{name}-*")
    return folder


def test_from_a_command_to_a_picture(known, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/new && mv {tmp_path}/new {tmp_path}/opened\n')
    browser.chmod(0o755)
    done = perflame("run", "--name", "block", "--open", "--", known, "split", cwd=tmp_path, env={"BROWSER": browser})
    folder = only_folder(tmp_path, "block")
    assert done.stdout == "" and folder.name in done.stderr and " heavy\n" in done.stderr
    assert "warning" not in done.stderr
    assert "<title>heavy" in (folder / "flamegraph.svg").read_text()
    assert fold(folder / "perf.data").share("main", "split", "heavy") == pytest.approx(0.75, abs=0.04)
    wait_until((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text() == f"{folder}/profile.html\n"


def test_the_folder_of_a_run_is_an_input_that_outlasts_a_rebuild(known, tmp_path):
    program = shutil.copy(known, tmp_path / "known")
    perflame("run", program, "split", cwd=tmp_path)
    folder = only_folder(tmp_path, "known")
    recorded = fold(folder / "perf.data")
    perflame("collect", f"{folder}/")
    program.unlink()
    assert fold(folder) == recorded and recorded.through("heavy")


def test_a_name_in_a_missing_folder(tmp_path):
    assert "Create the folder" in perflame("run", "--name", "absent/node", "true", cwd=tmp_path, status=1).stderr


def test_the_doctor_points_to_a_recording_that_it_was_not_given(tmp_path):
    assert not perflame("doctor", cwd=tmp_path).stderr
    (tmp_path / "perf.data").touch()
    assert "perflame doctor perf.data" in perflame("doctor", cwd=tmp_path).stderr


def test_the_command_keeps_its_streams_arguments_and_status(tmp_path):
    script = 'cat; echo "$@"; echo oops >&2; ls /proc/self/fd; exit 7'
    done = perflame("run", "sh", "-c", script, "-", "--name", "-q", input="in\n", stdin=None, cwd=tmp_path, status=7)
    assert done.stdout == "in\n--name -q\n0\n1\n2\n3\n" and "oops\n" in done.stderr
    perflame("run", "sh", "-c", "kill -SEGV $$", cwd=tmp_path, status=128 + signal.SIGSEGV)


def test_the_command_has_the_signal_state_and_priority_that_it_would_have(tmp_path):
    command = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; nice; ulimit -n"]
    assert perflame("run", *command, cwd=tmp_path).stdout == tool(*command)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_there_is_a_picture(waits, tmp_path, number):
    with started(PERFLAME, "run", waits, "serve", cwd=tmp_path) as run:
        assert run.stdout.readline() == "ready\n"
        ask_for_work(run)
        run.send_signal(number)
        assert run.wait(30) == 128 + number
    assert "late_thread" in (only_folder(tmp_path, "waits") / "flamegraph.svg").read_text()


def after_control_c(folder, *command):
    """What the command prints after "ready", and how perflame ends."""
    terminal, its_end = os.openpty()
    command = [need("setsid"), "--ctty", PERFLAME, "run", *command]
    with subprocess.Popen(command, stdin=its_end, stdout=subprocess.PIPE, text=True, cwd=folder, env=BARE) as run:
        assert run.stdout.readline() == "ready\n"
        os.write(terminal, b"\x03")
        result = run.stdout.read(), run.wait()
    os.close(terminal)
    os.close(its_end)
    return result


def test_control_c_on_a_terminal_reaches_the_command_once(tmp_path):
    script = "trap 'echo caught' INT; echo ready; i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done; exit 3"
    assert after_control_c(tmp_path, "sh", "-c", script) == ("caught\n", 3)
    assert (only_folder(tmp_path, "sh") / "flamegraph.svg").exists()


def test_control_c_reaches_a_command_in_its_own_group_and_then_ends_us(tmp_path):
    script = "setpgrp; $| = 1; print qq(ready\\n); sleep 30"
    assert after_control_c(tmp_path, need("perl"), "-e", script) == ("", -signal.SIGINT)


def test_a_real_time_signal_and_the_end_of_output_are_passed_on(tmp_path):
    script = "trap 'exit 9' RTMIN; exec >&-; while :; do sleep 0.01; done"
    with started(PERFLAME, "run", "bash", "-c", script, cwd=tmp_path) as run:
        assert run.stdout.read() == ""
        run.send_signal(signal.SIGRTMIN)
        assert run.wait(30) == 9


def test_under_nohup_a_hangup_does_not_end_the_recording(waits, tmp_path):
    with serving(waits) as server, attached("-p", server.pid, wrapper=["nohup"], cwd=tmp_path) as recording:
        recording.send_signal(signal.SIGHUP)
        ask_for_work(server)
        assert recording.poll() is None


def test_many_at_once_in_one_folder(known, tmp_path):
    runs = [subprocess.Popen([PERFLAME, "run", "-q", known, "signals"], cwd=tmp_path, env=BARE) for _ in range(4)]
    assert [run.wait(60) for run in runs] == [0] * 4
    assert len(list(tmp_path.glob("known-*/flamegraph.svg"))) == 4


def test_a_duration_ends_the_command(tmp_path):
    perflame("run", "--duration", "200ms", "sh", "-c", "while :; do :; done", cwd=tmp_path)
    assert fold(only_folder(tmp_path, "sh") / "perf.data").total() < 400


def test_a_duration_ends_the_children_of_a_shell_but_not_its_daemons(tmp_path):
    script = "exec >pids 2>&1; setsid sleep 60 & echo $!; sh -c 'sleep 60 & echo $!; wait' & echo $!; wait"
    perflame("record", "--duration", "500ms", "sh", "-c", script, cwd=tmp_path)
    daemon, *children = map(int, (tmp_path / "pids").read_text().split())
    states = [state_of(pid) for pid in (daemon, *children)]
    os.kill(daemon, signal.SIGKILL)
    assert states == ["S", "Z", "Z"]


def test_the_command_runs_on_when_the_disk_fills(recorder, mount_namespace, known, tmp_path):
    (tmp_path / "small").mkdir()
    record = f"{PERFLAME} record -o small/perf.data -- sh -c '{known} deep; echo ran on; exit 5'"
    script = f"mount -t tmpfs -o size=400k none small && {record}; echo $?; cp small/perf.data ."
    command = [*mount_namespace, "sh", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=BARE, capture_output=True, text=True)
    assert done.stdout == "ran on\n5\n" and "No space left" in done.stderr
    stacks = fold(tmp_path / "perf.data")
    assert stacks.share("main", "deep") > 0.8 and "whole samples" in stacks.warnings


def wait_for_samples(path):
    wait_until(lambda: "late_thread" in perflame("fold", path, status=(0, 1)).stdout)


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_process_that_we_attached_to_survives_our_death(waits, tmp_path, options):
    with serving(waits) as server, attached(*options, "-p", server.pid, cwd=tmp_path) as recording:
        ask_for_work(server)
        wait_for_samples(tmp_path / "perf.data")
        recording.kill()
        recording.wait()
        ask_for_work(server)
    assert "killed" in fold(tmp_path / "perf.data").warnings
    assert "late_thread" in tool("perf", "script", cwd=tmp_path, env=BARE)


def test_a_command_that_we_started_ends_with_us(waits, tmp_path):
    with attached("--", waits, "serve", cwd=tmp_path) as recording:
        assert recording.stdout.readline() == "ready\n"
        ask_for_work(recording)
        wait_for_samples(tmp_path / "perf.data")
        child = child_of(recording.pid)
        recording.kill()
        wait_until(lambda: state_of(child) == "Z")
    assert fold(tmp_path / "perf.data").through("late_thread")


def test_an_earlier_recording_is_kept(known, tmp_path):
    perflame("record", known, "signals", cwd=tmp_path)
    earlier = fold(tmp_path / "perf.data")
    perflame("record", "true", cwd=tmp_path)
    kept = fold(tmp_path / "perf.data.old")
    assert kept == earlier and not kept.warnings


@pytest.mark.parametrize("command", ["record", "run"])
@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-p", "4194305"], "there is no process 4194305"),
        (["-e", "cylces", "true"], "cylces"),
        (["-e", "cpu-clock:x", "true"], "cpu-clock:x"),
        (["--cgroup", "no/such"], "there is no cgroup no/such"),
        (["./absent"], "cannot run ./absent: no such program"),
        (["/etc/passwd"], "cannot run /etc/passwd: Permission denied"),
    ],
)
def test_a_mistake_leaves_old_files_alone(tmp_path, command, arguments, message):
    old = {tmp_path / name: name for name in ("perf.data", "perf.data.old")}
    for path, content in old.items():
        path.write_text(content)
    status = {"./absent": 127, "/etc/passwd": 126}.get(arguments[0], 1)
    assert message in perflame(command, *arguments, cwd=tmp_path, status=status).stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == old


@pytest.mark.parametrize("name", ["plain", "-x", "it's $HOME; `é` *"])
def test_the_table_names_a_command_that_shows_the_rest(tmp_path, name):
    def rows(table):
        return [line.split() for line in table.splitlines() if re.match(r" *[\d.]+% +[\d.]+% ", line)]

    work = ["sh", "-c", "for i in $(seq 50); do ls; done"]
    said = perflame("run", f"--name={name}", "-F", "5000", "--", *work, cwd=tmp_path).stderr
    more, arguments = re.search(r"([\d,]+) more\. `perflame (report .*)` shows all\.", said).groups()
    assert ("'" in arguments) == (" " in name)
    shown = subprocess.run(["sh", "-c", f'"$0" {arguments}', PERFLAME], cwd=tmp_path, capture_output=True, text=True)
    assert rows(shown.stdout)[:10] == rows(said)
    assert len(rows(shown.stdout)) == 10 + int(more.replace(",", ""))


def test_a_command_that_only_sets_the_duration_is_not_to_be_repeated(tmp_path):
    with started("sh", "-c", "while :; do :; done") as program:
        said = perflame("run", "-F", 10, "-p", program.pid, "--", "sleep", 0.3, cwd=tmp_path).stderr
    assert "-r 100" not in said and "aise -F" in said

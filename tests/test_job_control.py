"""Signals, stops and the terminal: under `run`, `record` and `stat`, a command behaves as it does alone."""

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.processes import started, state_of, wait_until
from support.tools import BARE, PERFLAME, fold, need, perflame

pytestmark = pytest.mark.usefixtures("recorder")

# Several times as long as perflame holds a signal back.
TIME_FOR_A_SECOND_COPY = 0.25
PROMPT = "prompt>"


@pytest.fixture(scope="module")
def program(build):
    return build("signals.c")


@pytest.fixture(params=["alone", "run", "record", "stat", "ptrace"])
def wrapper(request, build):
    """What precedes the command. Running it alone shows that the expectations are right."""
    if request.param == "ptrace":
        return [build("sandbox.c"), PERFLAME, "record", "--"]
    return [] if request.param == "alone" else [PERFLAME, request.param, "--"]


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, folder):
        self.terminal, its_end = os.openpty()
        command = [need("setsid"), "--ctty", need("bash"), "--norc", "--noediting", "-i"]
        env = {**BARE, "PS1": PROMPT, "TERM": "xterm", "HOME": folder}
        self.process = subprocess.Popen(command, stdin=its_end, stdout=its_end, stderr=its_end, cwd=folder, env=env)
        os.close(its_end)
        self.unread = ""
        self.expect(PROMPT)

    def type(self, text):
        os.write(self.terminal, text.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + 20
        while not (found := re.search(pattern, self.unread, re.DOTALL)):
            left = max(deadline - time.monotonic(), 0)
            assert select.select([self.terminal], [], [], left)[0], f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 4096).decode(errors="replace")
        self.unread = self.unread[found.end() :]
        return found

    def start(self, *command, after=""):
        """Starts signals.c, and gives its pid."""
        self.type(f"{shlex.join(map(str, command))} {after}\n")
        return int(self.expect(r"ready (\d+) ")[1])

    def status(self):
        self.expect(PROMPT)
        self.type("echo status=$?\n")
        return int(self.expect(rf"status=(\d+).*?{PROMPT}")[1])

    def resume(self):
        self.type("fg\n")
        wait_until(lambda: os.tcgetpgrp(self.terminal) != self.process.pid)

    def check_reading(self):
        self.type("a line\n")
        self.expect("read a line")

    def finish(self):
        self.check_reading()
        self.type("\x04")
        assert self.status() == 7

    def close(self):
        for job in children_of(self.process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(job, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture
def shell(tmp_path):
    with contextlib.closing(Shell(tmp_path)) as opened:
        yield opened


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP, signal.SIGTTIN])
def test_a_command_that_stops_itself_gives_the_terminal_back(shell, wrapper, program, number):
    shell.start(*wrapper, program)
    for _ in range(2):
        shell.type(f"stop {number:d}\n")
        assert shell.status() == 128 + number
        shell.resume()
        shell.expect("resumed")
    shell.finish()


@pytest.mark.parametrize("mode", ["", "own-group"])
def test_control_z_and_fg(shell, wrapper, program, mode):
    pid = shell.start(*wrapper, program, mode)
    for _ in range(5):
        shell.check_reading()
        shell.type("\x1a")
        assert shell.status() == 128 + signal.SIGTSTP and state_of(pid) == "T"
        shell.resume()
    shell.finish()


def test_control_z_in_the_repl_of_node(shell, wrapper):
    shell.type(shlex.join(map(str, [*wrapper, need("node")])) + "\n")
    shell.expect("Welcome to Node.*> ")
    shell.type("\x1a")
    assert shell.status() == 128 + signal.SIGTSTP
    shell.resume()
    shell.expect("> ")
    shell.type("process.exit(6 * 7)\r")
    assert shell.status() == 42


def test_a_command_that_ignores_control_z_keeps_the_job_running(shell, wrapper, program):
    shell.start(*wrapper, program, "ignore-stop")
    shell.type("\x1a")
    time.sleep(TIME_FOR_A_SECOND_COPY)
    shell.finish()


def test_a_job_in_the_background_stops_when_it_reads(shell, wrapper, program):
    shell.start(*wrapper, program, "idle", after="& wait $!")
    assert shell.status() == 128 + signal.SIGTTIN
    shell.resume()
    shell.finish()


def test_both_ends_of_a_pipeline_read_the_terminal(shell, wrapper):
    reader = "| (head -n 2; read line </dev/tty; echo pager got $line)"
    shell.type(f"{shlex.join(map(str, [*wrapper, 'sh', '-c', 'read x; echo got $x; echo; sleep 0.5']))} {reader}\n")
    shell.type("one\n")
    shell.expect("got one")
    shell.type("two\n")
    shell.expect("pager got two")
    assert shell.status() == 0


@pytest.mark.parametrize("mode", ["", "own-group"])
@pytest.mark.sanitized_once
def test_control_c_arrives_once(shell, wrapper, program, mode):
    shell.start(*wrapper, program, mode)
    shell.type("\x03")
    shell.expect("caught")
    time.sleep(TIME_FOR_A_SECOND_COPY)
    shell.type("count\n")
    assert shell.expect(r"(\d+) signals")[1] == "1"
    shell.finish()


def test_sampling_goes_on_after_fg(shell, known, tmp_path):
    shell.type(f"{PERFLAME} record -e cpu-clock sh -c 'kill -TSTP $$; exec {known} split'\n")
    assert shell.status() == 128 + signal.SIGTSTP
    shell.type("fg\n")
    assert shell.status() == 0
    assert fold(tmp_path / "perf.data", weight="period").through("split").total() == pytest.approx(320e6, rel=0.15)


@contextlib.contextmanager
def job(*command, cwd):
    """signals.c in a new process group, with its pid as `command`."""
    with started(*command, cwd=cwd, process_group=0) as process:
        process.command = int(process.stdout.readline().split()[1])
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ask(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()


def signals_received(process):
    time.sleep(TIME_FOR_A_SECOND_COPY)
    ask(process, "count")
    return int(next(line for line in process.stdout if line != "caught\n").split()[0])


@pytest.mark.parametrize("mode", ["", "own-group"])
@pytest.mark.sanitized_once
def test_each_signal_arrives_once_whoever_it_was_sent_to(wrapper, program, tmp_path, mode):
    with job(*wrapper, program, mode, cwd=tmp_path) as process:
        sent = 0
        for number in (signal.SIGTERM, signal.SIGRTMIN):
            for send in (os.killpg, os.kill, os.killpg):
                send(process.pid, number)
                sent += 1
                assert process.stdout.readline() == "caught\n"
                time.sleep(0.1)
        assert signals_received(process) == sent


def test_real_time_signals_are_not_merged(wrapper, program, tmp_path):
    with job(*wrapper, program, cwd=tmp_path) as process:
        for send in (os.kill, os.killpg) * 10:
            send(process.pid, signal.SIGRTMIN)
        assert signals_received(process) == 20


@pytest.mark.parametrize("command", ["run", "record", "stat"])
def test_the_two_signals_of_timeout_arrive_as_one(command, program, tmp_path):
    with job(need("timeout"), 60, PERFLAME, command, program, cwd=tmp_path) as process:
        process.send_signal(signal.SIGALRM)  # its time is up
        assert process.stdout.readline() == "caught\n"
        assert signals_received(process) == 1


@pytest.mark.parametrize("options", [["-x", "perflame"], ["-f", "perflame record"]])
def test_a_signal_by_name_would_not_reach_the_helper_process(program, tmp_path, options):
    with job(PERFLAME, "record", program, cwd=tmp_path) as process:
        wait_until(lambda: (tmp_path / "perf.data").exists())
        named = subprocess.run([need("pgrep"), "-g", str(process.pid), *options], capture_output=True, text=True)
        assert named.stdout.split() == [str(process.pid)]


def test_a_hangup_of_the_session_that_we_lead_is_passed_on(tmp_path):
    terminal, its_end = os.openpty()
    command = [need("setsid"), "--ctty", PERFLAME, "record", "sh", "-c", "echo ready; exec sleep 30"]
    with subprocess.Popen(command, stdin=its_end, stdout=subprocess.PIPE, cwd=tmp_path, env=BARE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.close(its_end)
        os.close(terminal)
        assert process.wait(20) == 128 + signal.SIGHUP


@pytest.mark.parametrize("resumed", ["wrapper", "command", "group"])
def test_resuming_either_resumes_both(wrapper, program, tmp_path, resumed):
    with job(*wrapper, program, cwd=tmp_path) as process:
        os.kill(process.command, signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        os.kill({"wrapper": process.pid, "command": process.command, "group": -process.pid}[resumed], signal.SIGCONT)
        process.stdin.close()
        assert process.wait(20) == 7


def test_a_stop_signal_to_us_alone_stops_the_command(wrapper, program, tmp_path):
    with job(*wrapper, program, cwd=tmp_path) as process:
        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(process.pid) == state_of(process.command) == "T")
        os.kill(process.command, signal.SIGKILL)
        assert process.wait(20) in (-signal.SIGKILL, 128 + signal.SIGKILL)


def test_a_duration_ends_a_stopped_command(tmp_path):
    perflame("record", "--duration", "200ms", "sh", "-c", "kill -STOP $$", cwd=tmp_path, timeout=4)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_the_helper_process_ends_with_us(program, tmp_path, ending):
    with job(PERFLAME, "record", program, cwd=tmp_path) as process:
        (helper,) = set(children_of(process.pid)) - {process.command}
        process.stdin.close() if ending == "exit" else process.kill()
        wait_until(lambda: state_of(helper) == "Z")


def test_signals_are_passed_on_without_the_helper_process(program, tmp_path):
    with job(PERFLAME, "record", program, cwd=tmp_path) as process:
        (helper,) = set(children_of(process.pid)) - {process.command}
        os.kill(helper, signal.SIGKILL)
        process.terminate()
        assert process.stdout.readline() == "caught\n" and signals_received(process) == 1


@pytest.mark.parametrize("command", ["run", "record", "stat"])
@pytest.mark.parametrize(
    "name, status, message",
    [
        ("absent", 127, "no such program"),
        ("./absent", 127, "no such program"),
        ("./script", 127, "its interpreter is missing"),
        ("text", 126, "Permission denied"),
        ("./text", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_be_run_gives_a_shell_s_status(tmp_path, command, name, status, message):
    (tmp_path / "text").touch()
    (tmp_path / "script").write_text("#!/no/such/interpreter\n")
    (tmp_path / "script").chmod(0o755)
    assert message in perflame(command, name, cwd=tmp_path, env={"PATH": tmp_path}, status=status).stderr


def test_a_closed_folder_on_the_path_does_not_make_a_missing_command_126(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    wrapper = [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    perflame("stat", "absent", env={"PATH": tmp_path / "closed"}, wrapper=wrapper, status=127)
    (tmp_path / "closed").rmdir()


@pytest.mark.parametrize("name", ["SIGXCPU", "SIGVTALRM", "SIGPROF", "SIGPIPE", "SIGXFSZ", "SIGIO", "SIGABRT"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.sanitized_once
def test_rare_signals_reach_the_command_too(build, tmp_path, name, send):
    command = [PERFLAME, "record", build("stopped.c"), "signal"]
    with started(*command, cwd=tmp_path, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, signal.Signals[name])
        assert process.wait(20) == signal.Signals[name] and "wrote" in process.stderr.read()


def test_a_stopped_recorder_holds_no_thread(sandbox, build, tmp_path):
    with started(build("stopped.c"), "busy") as program:
        command = [*sandbox, PERFLAME, "record", "-F", "20000", "-p", program.pid]
        with started(*command, cwd=tmp_path, process_group=0) as recorder:
            wait_until((tmp_path / "perf.data").exists)
            for number in [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU] * 15:
                recorder.send_signal(number)
                wait_until(lambda: state_of(recorder.pid) == "T")
                assert "TracerPid:\t0" in Path(f"/proc/{program.pid}/status").read_text()
                recorder.send_signal(signal.SIGCONT)
                time.sleep(0.01)

"""A program runs as it would alone, even where each sample stops it."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.processes import started, state_of, wait_until
from support.skips import Lack, require
from support.tools import BARE, PERFLAME, fold, perflame, tool

WORK = {"seventy": 7, "twenty": 2, "ten": 1}


def test_dd_copies_all_that_it_is_asked_to(sandbox, tmp_path):
    perflame("record", "dd", "if=/dev/urandom", "of=out", "bs=1M", "count=100", wrapper=sandbox, cwd=tmp_path)
    assert (tmp_path / "out").stat().st_size == 100 << 20
    assert fold(tmp_path / "perf.data").total() > 20


@pytest.mark.parametrize("call", ["getrandom", "readv", "write", "writev", "send", "sendmsg", "sendfile"])
def test_no_transfer_comes_up_short(sandbox, build, tmp_path, call):
    """Every run must be right. One that was hardly stopped, for the recorder lacked a CPU, proves too little."""
    for _ in range(5):
        done = perflame("record", "-F", "2000", build("transfers.c"), call, wrapper=sandbox, cwd=tmp_path)
        assert done.stdout == "0 faults\n"
        if fold(tmp_path / "perf.data").total() > 10:
            return
    pytest.fail("the program was hardly ever stopped")


@pytest.fixture
def set_id(root, build, public_folder):
    require(not os.statvfs(public_folder).f_flag & os.ST_NOSUID, Lack.FILE_SYSTEM, "set-user-ID")
    shutil.copy(build("set_id.c"), public_folder)
    os.chown(public_folder / "set_id", 12345, 12345)
    (public_folder / "set_id").chmod(0o4755)
    return "./set_id"


def test_a_set_user_id_program_keeps_its_user_under_ptrace(sandbox, as_user, set_id, public_folder):
    """Many arguments keep each exec busy for long enough that samples fall into it."""
    script = f"words=$(seq 500); for i in $(seq 400); do {set_id} 0 $words; done"
    command = [*sandbox, *as_user, "./perflame", "record", "-F", "5000", "sh", "-c", script]
    lines = tool("env", *command, cwd=public_folder, env={**BARE, "WORD": "kept"}).splitlines()
    assert lines == ["12345 502 kept"] * 400


@pytest.mark.parametrize("by_ptrace", [False, True])
def test_a_set_user_id_program_runs_unsampled_and_we_say_why(sandbox, as_user, set_id, public_folder, by_ptrace):
    command = [*(sandbox if by_ptrace else []), *as_user, "./perflame", "run", set_id, "200"]
    said = tool("sh", "-c", '"$@" 2>&1', "sh", *command, cwd=public_folder, env=BARE)
    assert "12345 2" in said and "set_id" in said and "set-user-ID" in said and "idle" not in said
    (folder,) = public_folder.glob("set_id-*")
    stacks = fold(folder, weight="period", group="comm")
    assert stacks.through("set_id", "[not sampled]").total() == pytest.approx(200e6, rel=0.1)


def check_work(path):
    stacks = fold(path, weight="period")
    weights = {name: stacks.through("run", name).total() for name in WORK}
    assert sum(weights.values()) > 0.75 * stacks.total() and "[unknown]" not in stacks.names()
    assert [weight / sum(weights.values()) for weight in weights.values()] == pytest.approx([0.7, 0.2, 0.1], abs=0.1)


def test_libraries_that_take_turns_at_one_address_keep_their_names(sandbox, build, tmp_path):
    flags = ["-shared", "-fPIC"]
    libraries = [build("reloads.c", *flags, f"-DWORK={name}", f"-DMILLISECONDS={time}") for name, time in WORK.items()]
    perflame("record", "-F", "1000", build("reloads.c"), *libraries, wrapper=sandbox, cwd=tmp_path)
    check_work(tmp_path / "perf.data")


def test_a_chain_of_execs_keeps_its_names(sandbox, build, tmp_path):
    programs = [build("reloads.c", f"-DWORK={name}", f"-DMILLISECONDS={3 * time}") for name, time in WORK.items()]
    perflame("record", "-F", "1000", *programs * 20, wrapper=sandbox, cwd=tmp_path)
    check_work(tmp_path / "perf.data")


@pytest.mark.parametrize("call", ["sendmmsg", "recvmmsg", "splice", "vmsplice", "preadv2"])
def test_no_batch_or_splice_comes_up_short(sandbox, build, tmp_path, call):
    done = perflame("record", "-F", "4000", build("stopped.c"), call, wrapper=sandbox, cwd=tmp_path)
    assert done.stdout == "0 faults\n"


@pytest.mark.parametrize("call", ["write", "writev"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTSTP])
def test_a_transfer_that_we_are_finishing_ends_well_without_us(sandbox, build, tmp_path, call, number):
    """The reader stalls once the writer stays traced, and goes on when the recorder has died, ended or stopped."""
    with started(build("stopped.c"), call) as writer:
        status, size = Path(f"/proc/{writer.pid}/status"), 0
        recording = [*sandbox, PERFLAME, "record", "-F", "5000", "-p", writer.pid]
        with started(*recording, cwd=tmp_path, process_group=0) as recorder:
            wait_until((tmp_path / "perf.data").exists)
            print(file=writer.stdin, flush=True)
            while not re.search(r"State:\tS.*TracerPid:\t[1-9]", status.read_text(), re.DOTALL):
                size += len(piece := os.read(writer.stdout.fileno(), 1 << 16))
                assert piece, "no stop fell into the call"
            recorder.send_signal(number)
            wait_until(lambda: state_of(recorder.pid) in "TZ")
            assert "TracerPid:\t0" in status.read_text()
            while piece := os.read(writer.stdout.fileno(), 1 << 16):
                size += len(piece)
        assert int(writer.stderr.read()) == size == 256 << 20 and writer.wait() == 0


@pytest.mark.parametrize("scene", ["sleep", "join"])
@pytest.mark.sanitized_once
def test_waits_get_none_of_the_cpu_time_that_was_used_before_them(sandbox, build, tmp_path, scene):
    worked = int(perflame("record", build("stopped.c"), scene, wrapper=sandbox, cwd=tmp_path).stdout)
    stacks = fold(tmp_path / "perf.data", weight="period")
    waits = sum(weight for stack, weight in stacks.items() if re.search("nanosleep|futex|join", str(stack)))
    assert waits < 0.15 * stacks.total() and stacks.through("work").total() > 0.15 * worked


def test_time_from_before_the_attach_is_not_drawn(sandbox, build, tmp_path):
    with started(build("stopped.c"), "idle") as program:
        assert program.stdout.readline() == "done\n"
        perflame("record", "-p", program.pid, "--duration", "0.2", wrapper=sandbox, cwd=tmp_path)
    assert "not sampled" not in perflame("fold", cwd=tmp_path, status=(0, 1)).stdout


def test_a_process_whose_first_thread_has_exited_is_sampled(sandbox, build, tmp_path):
    with started(build("stopped.c"), "leaderless") as program:
        wait_until(lambda: state_of(program.pid) == "Z")
        perflame("record", "-p", program.pid, "--duration", "0.3", wrapper=sandbox, cwd=tmp_path)
    assert fold(tmp_path / "perf.data").share("work") > 0.9


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_leak_checker_never_finds_us_attached(sandbox, build, tmp_path, sanitizer):
    command = ["sh", "-c", f"for i in $(seq 15); do {build('stopped.c', f'-fsanitize={sanitizer}')} brief; done <&-"]
    done = perflame("record", "-F", "10000", *command, wrapper=sandbox, cwd=tmp_path)
    assert "fatal error" not in done.stderr and done.stderr.count("stopped is not sampled: its LeakSanitizer") == 1
    # LeakSanitizer alone does not read ASAN_OPTIONS.
    for variable in ("ASAN_OPTIONS", "LSAN_OPTIONS"):
        done = perflame("record", *command, wrapper=sandbox, cwd=tmp_path, env={variable: "detect_leaks=0"})
        assert "fatal error" not in done.stderr
        if (sanitizer, variable) == ("leak", "ASAN_OPTIONS"):
            assert "stopped is not sampled" in done.stderr
        else:
            assert fold(tmp_path / "perf.data").share("work") > 0.3

"""Python frames, read from outside the interpreter."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.processes import started, state_of, wait_until
from support.runtimes import Recorder, check_shares, function_of, is_nearly_all, versions
from support.tools import BARE, PROGRAMS, ROOT, Stacks, complete_share, doctor, fold, perflame, tool

SCENES = PROGRAMS / "python" / "scenes.py"
# Debian's is stripped, and has the interpreter linked into a program at a fixed address.
DEBIAN = "/usr/bin/python3"
every_python = pytest.mark.parametrize("python", versions("python", DEBIAN))
pytestmark = pytest.mark.runtimes


@pytest.fixture
def play(build):
    def run(recorder, python, scene, seconds=1.0, options=()):
        recorder.copy(SCENES)
        shutil.copy(build("python/extension.c", "-shared", "-fPIC"), recorder.folder / "extension.so")
        return recorder.record(python, "scenes.py", scene, seconds, options=options)

    return run


def is_unread(stack):
    return any(name.startswith(("[CPython", "[truncated]")) for name in stack)


def chains(recorder, scene, *keep):
    """The stacks through a scene, and those that were not read, with only Python's functions and `keep`."""
    result = Stacks()
    for stack, count in fold(recorder.path).items():
        names = tuple(function_of(name).rpartition(".")[2] for name in stack if ".py" in name or name in keep)
        if is_unread(stack):
            result[("unread",)] += count
        elif scene in names:
            result[names[names.index(scene) :]] += count
    return result


def count_within(stacks, *whole):
    """How many of the stacks are the start of one of these chains."""
    return stacks.where(lambda stack: any(chain[: len(stack)] == stack for chain in whole)).total()


def switches_of(pid):
    """Waits until the process sleeps, and gives the counts of its context switches."""
    wait_until(lambda: state_of(pid) == "S")
    return re.findall(r".*ctxt_switches.*", Path(f"/proc/{pid}/status").read_text())


def least_share(recorder):
    """Without BPF a stop needs a CPU at once."""
    return 0.995 if recorder.is_privileged else 0.97 - recorder.late_share


@every_python
def test_chains_and_shares(any_way, play, python):
    times = [*map(int, play(any_way, python, "shares").split())]
    stacks = chains(any_way, "shares")
    start = ("shares", "repeat", "one_turn", "timed")
    resumed = (*start, "<lambda>", "resume")
    whole = [(*start, "seventy", "spin"), (*resumed, "twenty", "spin"), (*resumed, "awaits", "ten", "spin")]
    assert is_nearly_all(count_within(stacks, *whole), stacks.total(), least_share(any_way))
    check_shares([stacks.through(name).total() for name in ("seventy", "twenty", "ten")], times)
    assert "Python" not in any_way.messages


@every_python
@pytest.mark.sanitized_once
def test_extensions_and_callbacks_are_in_their_order(any_user, play, python):
    play(any_user, python, "extension", 0.6)
    stacks = chains(any_user, "extension", "native_outer", "native_leaf")
    start = ("extension", "repeat", "<lambda>", "native_outer")
    working = stacks.where(lambda stack: "repeat" in stack or stack == ("unread",))
    right = count_within(working, (*start, "native_leaf"), (*start, "called_back", "spin"))
    assert is_nearly_all(right, working.total(), least_share(any_user))
    assert stacks.share("native_leaf") > 0.02 and stacks.share("called_back") > 0.2


@every_python
@pytest.mark.sanitized_once
def test_threads_forks_subprocesses_and_tasks(any_user, play, python):
    play(any_user, python, "family")
    for place in ("in_thread", "in_fork", "in_subprocess", "in_task"):
        assert chains(any_user, place).through(place, "repeat", "seventy", "spin").total() > 30
    assert complete_share(any_user.path) > 0.95 - any_user.late_share


@every_python
def test_short_calls_give_no_impossible_stack(any_user, play, python):
    is_thorough = os.environ.get("PERFLAME_ALL_RUNTIMES") and any_user.is_privileged
    play(any_user, python, "alternate", 5.5 if is_thorough else 1, ("-F", 20000 if any_user.is_privileged else 4000))
    stacks = chains(any_user, "alternate")
    unread = stacks.pop(("unread",), 0)
    assert count_within(stacks, *(("alternate", f"{x}_middle", f"{x}_leaf") for x in "abc")) == stacks.total()
    assert stacks.through("b_leaf") and unread < (0.03 + any_user.late_share) * stacks.total()


@every_python
@pytest.mark.unsanitized
def test_a_recorder_that_waits_for_a_cpu_gives_no_impossible_stack(request, as_user, play, python):
    recorder = Recorder(request, "user-started")
    recorder.wrapper = [*as_user, "taskset", "-c", str(min(os.sched_getaffinity(0)))]
    play(recorder, python, "alternate")
    stacks = chains(recorder, "alternate")
    stacks.pop(("unread",), 0)
    assert count_within(stacks, *(("alternate", f"{x}_middle", f"{x}_leaf") for x in "abc")) == stacks.total() > 50


@every_python
@pytest.mark.sanitized_once
def test_deep_recursion_works_and_is_whole(any_user, play, python):
    play(any_user, python, "deep")
    stacks = chains(any_user, "deep")
    unread = stacks.pop(("unread",), 0)
    assert stacks.share("deep", *["descend"] * 901, "repeat", "seventy") > 0.95
    assert unread < (0.1 + any_user.late_share) * stacks.total()


@every_python
@pytest.mark.parametrize("scene", ["generated", "nested"])
def test_code_that_is_freed_keeps_its_own_name(any_user, play, python, scene):
    play(any_user, python, scene, 0.5)
    stacks = fold(any_user.path).where(lambda stack: re.search(r"inner_\d", ";".join(stack)))
    assert stacks.total() > 0.7 * fold(any_user.path).where(lambda stack: "spin (scenes.py)" in stack).total() > 0
    for stack in stacks:
        assert len(set(re.findall(r"(?:inner|outer|made)_(\d+)", ";".join(stack)))) == 1


@every_python
def test_names_files_and_lines(request, play, python):
    recorder = Recorder(request, "started")
    play(recorder, python, "unicode", 0.4)
    assert fold(recorder.path).through("関数 (scenes.py)", "größe (scenes.py)", "spin (scenes.py)").total() > 50
    lines = SCENES.read_text().splitlines()
    hot = next(number for number, line in enumerate(lines, 1) if line.endswith("# the hot line"))
    call = lines.index("def größe():") + 2
    stacks = fold(recorder.path, "--lines").where(lambda stack: any(name.startswith("spin ") for name in stack))
    place = r"\((?:.*/)?scenes.py:{}\)"
    for line, least in ((hot, 0.5), (f"({hot}|{hot - 1})", 0.98)):
        pattern = f"größe {place.format(call)};spin {place.format(line)}"
        assert stacks.where(lambda stack, p=pattern: re.search(p, ";".join(stack))).total() > least * stacks.total()


@every_python
def test_garbage_in_the_thread_state_is_marked(any_user, play, python):
    play(any_user, python, "garbage", 0.4)
    stacks = fold(any_user.path).through("spin_with_garbage")
    assert stacks.total() > 50 and stacks.where(is_unread).total() > 0.98 * stacks.total()


def test_a_thread_is_found_among_many(any_user, play):
    play(any_user, DEBIAN, "crowd", 0.3)
    assert chains(any_user, "crowd").through("crowd", "repeat", "seventy", "spin").total() > 100


def test_each_of_many_short_processes_is_read(root, recorder, tmp_path):
    """At this rate some have a sample within execve, when the kernel has yet to settle their addresses."""
    loop = f"for i in $(seq 20); do {DEBIAN} -S -c 'def works(): sum(range(5000000))\nworks()'; done"
    perflame("record", "-F", 20000, "--", "sh", "-c", loop, cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data", group="process").through("works (<string>)")
    assert len({stack[0] for stack in stacks}) == 20


def test_files_of_one_name_are_told_apart_by_their_packages(recorder, tmp_path):
    for package in ("shop", "shop/orders", "shop/users"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").touch()
        (tmp_path / package / "models.py").write_text("def save(): sum(range(5000000))\nsave()")
    (tmp_path / "app.py").write_text("import shop.orders.models, shop.users.models")
    perflame("record", "--", DEBIAN, tmp_path / "app.py", cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data").through("<module> (app.py)")
    assert stacks.through("save (shop/orders/models.py)") and stacks.through("save (shop/users/models.py)")


def test_a_tracepoint_says_why_it_has_only_native_frames(root, recorder, tracefs, tmp_path):
    command = ["-e", "syscalls:sys_enter_write", "--", DEBIAN, "-c", "import time; print(flush=True); time.sleep(0.1)"]
    assert "cannot be read at a tracepoint" in perflame("record", *command, cwd=tmp_path).stderr


def test_plumbing_is_folded_unless_asked_for(request, play):
    recorder = Recorder(request, "started")
    play(recorder, DEBIAN, "extension", 0.4)
    folded, native = (fold(recorder.path, *option).through("native_outer") for option in ((), ("--native",)))
    assert folded.total() == native.total() > 50
    assert not any(name.startswith(("_PyEval", "PyObject_", "[python3")) for name in folded.names())
    assert native.share("spin (scenes.py)", "_PyEval_EvalFrameDefault") > 0.2


def test_perf_opens_the_file_and_sees_the_real_leaves(request, play):
    recorder = Recorder(request, "started")
    play(recorder, DEBIAN, "shares", 0.4)
    text = tool("perf", "report", "-f", "--stdio", "--no-children", "-g", "none", "-i", recorder.path, env=BARE)
    assert re.search(r"\d\d\.\d+%.*_PyEval_EvalFrameDefault", text)


def test_the_program_sees_no_variable_and_recurses_as_deep_as_alone(recorder, new_python, tmp_path):
    script = """
import os, sys
def descend(depth):
    try:
        return descend(depth + 1)
    except RecursionError:
        return depth
print(descend(0), [name for name in os.environ if name.startswith("PYTHON")], sys.is_stack_trampoline_active())"""
    alone = tool(new_python, "-c", script, env=BARE)
    assert perflame("record", "--", new_python, "-c", script, cwd=tmp_path).stdout == alone


def test_the_trampolines_of_a_perf_map_repeat_no_frame(own, new_python):
    own.copy(SCENES)
    own.record(new_python, "-X", "perf", "scenes.py", "shares", 0.4)
    stacks = chains(own, "shares").through("seventy", "spin")
    assert stacks.total() > 50 and list(stacks) == [("shares", "repeat", "one_turn", "timed", "seventy", "spin")]


def test_a_shared_interpreter(request, play):
    recorder = Recorder(request, "started")
    host = recorder.folder / "host"
    library = tool(DEBIAN, "-c", "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))").strip()
    tool("gcc", "-O1", PROGRAMS / "python/host.c", f"-l:{library}", "-o", host)
    play(recorder, host, "shares", 0.4)
    stacks = fold(recorder.path).through("seventy (scenes.py)")
    assert stacks.total() > 50 and stacks.share("main", "run_interpreter", "<module> (scenes.py)") == 1


def test_root_has_bpf_and_a_user_is_told_of_stops(root, as_user, public_folder):
    for wrapper, is_good in (([], True), (as_user, False)):
        checks = doctor(wrapper=wrapper, program=public_folder / "perflame", cwd=public_folder)["checks"]
        assert [check["ok"] for check in checks if check["name"] == "bpf"] == [is_good]


def test_blocked_threads_have_their_python_frames(root, recorder, tmp_path):
    script = "import time\ndef naps():\n    time.sleep(0.3)\nsum(range(3000000))\nnaps()"
    perflame("record", "--off-cpu", "--", DEBIAN, "-c", script, cwd=tmp_path)
    stacks = fold(tmp_path / "perf.data", "--clock", "off-cpu", weight="period")
    assert stacks.through("naps (<string>)").total() > 0.29e9


def test_a_thread_that_was_asleep_before_has_its_frames_and_sleeps_on(root, recorder, tmp_path):
    with started(DEBIAN, SCENES, "hang", 0) as program:
        assert [program.stdout.readline() for _ in range(2)] == ["ready\n", "hanging\n"]
        before = switches_of(program.pid)
        perflame("record", "--off-cpu", "-p", program.pid, "--duration", 0.2, cwd=tmp_path)
        assert switches_of(program.pid) == before
    stacks = fold(tmp_path / "perf.data", "--clock", "off-cpu", weight="period")
    assert stacks.through("hang (scenes.py)") and stacks.through("waits_in_thread (scenes.py)")


def test_a_version_that_cannot_be_read_says_so_and_keeps_native_stacks(recorder, build, tmp_path):
    done = perflame("record", "--", build("python/too_old.c", "-rdynamic"), cwd=tmp_path)
    assert "only native frames" in done.stderr and "-X perf" in done.stderr
    assert fold(tmp_path / "perf.data").share("main", "PyEval_EvalFrameEx") > 0.8


@pytest.mark.unsanitized
def test_a_pytest_run_is_complete(root, recorder, tmp_path):
    command = [DEBIAN, "-m", "pytest", "--collect-only", "-q", ROOT / "tests/test_text.py", ROOT / "tests/test_ctf.py"]
    perflame("record", "--", *command, cwd=tmp_path, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert complete_share(tmp_path / "perf.data") >= 0.99
    assert fold(tmp_path / "perf.data").share("console_main (_pytest/config/__init__.py)") > 0.2


@pytest.mark.unsanitized
def test_numpy_code_is_complete(root, recorder, tmp_path):
    script = """
import numpy
def computes(grid):
    return numpy.sort(numpy.fft.fft2(grid @ grid).real).sum() + numpy.linalg.eigvalsh(grid).sum()
for _ in range(20):
    computes(numpy.random.rand(300, 300))"""
    perflame("record", "--", DEBIAN, "-c", script, cwd=tmp_path)
    assert complete_share(tmp_path / "perf.data") >= 0.99
    assert fold(tmp_path / "perf.data").share("computes (<string>)") > 0.3


@every_python
@pytest.mark.parametrize("way", ["started", "user-started"])
def test_dump_prints_each_threads_stack_and_leaves_it_waiting(request, python, way):
    recorder = Recorder(request, way)
    with started(*recorder.wrapper, python, shutil.copy(SCENES, recorder.folder), "hang", 0) as program:
        assert [program.stdout.readline() for _ in range(2)] == ["ready\n", "hanging\n"]
        done = perflame("dump", "-p", program.pid, wrapper=recorder.wrapper, program=recorder.folder / "perflame")
        assert program.communicate("word\n", timeout=30)[0] == "word\n"
    first, second = (part.splitlines() for part in done.stdout.split("\n\n"))
    assert first[0].startswith(f"Thread {program.pid} of process {program.pid}") and first[0].endswith("sleeping")
    assert "read" in first[1] and [function_of(line.strip()) for line in first if "scenes.py:" in line] == [
        "hang",
        "<module>",
    ]
    assert any(re.fullmatch(r"    waits_in_thread \(.*/scenes.py:\d+\)", line) for line in second)
    assert "[truncated]" not in done.stdout and done.stderr == ""


@pytest.mark.parametrize(
    "call", ["read(0, bytes(99), 99)", "epoll_wait(libc.epoll_create(1), bytes(99), 1, 30000)", None]
)
def test_dump_does_not_restart_a_timeout(recorder, call):
    """libffi needs the frame pointer, which only a stop shows. A read can bear that."""
    wait = f"libc.{call}" if call else "time.sleep(30)"
    script = f"import ctypes, time; libc = ctypes.CDLL(None)\ndef waits(): print(flush=True); {wait}\nwaits()"
    with started(DEBIAN, "-c", script) as program:
        program.stdout.readline()
        before = switches_of(program.pid)
        text = perflame("dump", "-p", program.pid).stdout
        assert (switches_of(program.pid) != before) == ("read" in wait)
    assert "    waits (" in text and ("[truncated]" in text) == ("epoll" in wait)


@pytest.mark.parametrize("seconds", [0, 30])
def test_dump_does_not_restart_the_timeout_of_a_socket(recorder, seconds):
    script = f"""import ctypes, socket, struct
ours, theirs = socket.socketpair()
ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", {seconds}, 0))
print(flush=True)
ctypes.CDLL(None).recv(ours.fileno(), bytes(9), 9, 0)"""
    with started(DEBIAN, "-c", script) as program:
        program.stdout.readline()
        before = switches_of(program.pid)
        text = perflame("dump", "-p", program.pid).stdout
        assert (switches_of(program.pid) == before) == ("[truncated]" in text) == (seconds > 0)


def test_dump_of_a_thread_that_cannot_be_stopped(recorder, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with started(DEBIAN, SCENES, "spawns", 0, cwd=tmp_path) as program:
        program.stdin.close()
        wait_until(lambda: Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text())
        wait_until(lambda: state_of(program.pid) == "D")
        text = perflame("dump", "-p", program.pid).stdout
        (tmp_path / "fifo").write_text("")
    assert re.search(r"^    spawns \(.*scenes.py:\d+\)$", text, re.MULTILINE)


def test_dump_of_a_native_process_that_is_stopped_leaves_it_stopped(recorder, waits):
    with started(waits, "serve") as server:
        assert server.stdout.readline() == "ready\n"
        server.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(server.pid) == "T")
        text = perflame("dump", "-p", server.pid).stdout
        assert "), stopped\n" in text and re.search(r"^    main \(.*waits.c:\d+\)$", text, re.MULTILINE)
        wait_until(lambda: state_of(server.pid) == "T")


def test_dump_says_what_it_lacks(as_user, root, public_folder):
    assert "-p PID" in perflame("dump", status=2).stderr
    done = perflame("dump", "-p", os.getpid(), wrapper=as_user, program=public_folder / "perflame", status=1)
    assert "root" in done.stderr

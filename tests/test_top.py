"""`perflame top` in a real terminal."""

import re
import shlex
from pathlib import Path

import pytest

from support.processes import ask_for_work, serving, state_of, wait_until
from support.tools import PERFLAME, need, perflame, sanitizer_flags, tool


@pytest.fixture
def top(recorder, terminal, tmp_path):
    """Starts top, with its pid in the file `pid` and its periods in the folder `periods`."""
    (tmp_path / "periods").mkdir()

    def start(*arguments):
        script = f'echo $$ > {tmp_path}/pid; TMPDIR={tmp_path}/periods exec "$@"'
        command = ["sh", "-c", script, "-", PERFLAME, "top", "-d", "100ms", *arguments]
        terminal.start("trap : INT; " + shlex.join(map(str, command)))
        return terminal

    return start


def test_a_process_is_followed_and_callers_are_a_key_away(top, waits, tmp_path):
    with serving(waits) as server:
        screen = top("-p", server.pid)
        screen.expect("Idle")
        ask_for_work(server)
        screen.expect(r"late_thread[\s\S]*Idle")
        screen.expect(r"Callers of late_thread[\s\S]*start_thread[\s\S]*Paused", "/", "late_thread", "Enter", "c")
        screen.expect(r"Functions[\s\S]*Idle", "BSpace")
        screen.expect("Paused", "f")
        screen.expect("Idle", "f")
    screen.expect(r"late_thread[\s\S]*Ended")
    screen.expect("status 0", "q")
    assert not list((tmp_path / "periods").iterdir())


def test_a_blocked_thread_stays_in_the_table_of_waits(top, root, waits, tmp_path):
    with serving(waits) as server:
        screen = top("--off-cpu", "-p", server.pid)
        seen = set()
        wait_until(lambda: seen.update((tmp_path / "periods").glob("*/perf.data.*Z")) or len(seen) > 3)
        screen.expect(r"Where threads waited[\s\S]* serve at waits.c[\s\S]*Live")
        screen.expect("status 0", "q")


def test_code_is_a_key_away(top, build):
    screen = top(build("annotated.c"), 60000)
    screen.expect(r"mixes[\s\S]*Live")
    screen.expect("Paused", "f")
    screen.expect(r"Code of churns[\s\S]*- mixes  at[\s\S]*Paused", "/", "mixes", "Enter", "a")
    screen.expect(r"div +%r", "/", "div ", "Enter")
    screen.expect(r"Functions[\s\S]*Live", "BSpace", "f")
    screen.expect("status 0", "q")


def test_keys_do_no_harm_before_the_first_sample(top, waits):
    with serving(waits) as server:
        screen = top("-p", server.pid)
        screen.expect(r"No samples yet[\s\S]*Idle")
        keys = ["Down", "End", "Enter", "e", "c", "l", "a", "Tab", "e", "s", "t", "Enter", "/", "x", "Enter"]
        screen.expect("status 0", *keys, "q")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_quitting_ends_the_command(top, tmp_path, key):
    screen = top("sh", "-c", f"trap '' INT; echo $$ > {tmp_path}/command; echo noise; while :; do :; done")
    assert "noise" not in screen.expect(r"samples of cpu-clock[\s\S]*Live")
    screen.expect("status 0", key)
    assert state_of(int((tmp_path / "command").read_text())) == "Z"


def test_the_commands_status_is_passed_on(top, known):
    screen = top("sh", "-c", f"{known} split; exit 3")
    screen.expect("Ended")
    screen.expect("status 3", "q")


def test_errors_outlast_the_screen(top):
    top("/no/such/program").expect(r"error: .*/no/such/program[\s\S]*status 127")
    assert "top needs a terminal" in perflame("top", "true", status=1).stderr


def test_memory_descriptors_and_files_do_not_pile_up(top, tmp_path):
    screen = top("-F", 4999, "sh", "-c", "while :; do :; done")
    screen.expect("Live")
    browser = int((tmp_path / "pid").read_text())
    processes = [browser, *map(int, Path(f"/proc/{browser}/task/{browser}/children").read_text().split())]
    seen = set()

    def measure_after(periods):
        def has_passed():
            present = {path.name for path in (tmp_path / "periods").glob("*/perf.data.*Z")}
            assert len(present) < 20
            seen.update(present)
            return len(seen) >= periods

        wait_until(has_passed)
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in processes]
        kilobytes = sum(int(re.search(r"RssAnon:\s+(\d+)", status)[1]) for status in statuses)
        return kilobytes, sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in processes)

    (early_memory, early_descriptors), (memory, descriptors) = measure_after(8), measure_after(28)
    assert descriptors < early_descriptors + 20
    assert sanitizer_flags() or memory < early_memory + 16384  # a sanitizer holds on to what was freed
    screen.expect("status 0", "q")


def test_sampling_by_ptrace_records_exits_so_that_periods_can_forget(sandbox, tmp_path):
    script = "i=0; while [ $i -lt 60 ]; do sleep 0.01 & echo $!; wait; i=$((i + 1)); done"
    children = tool(*sandbox, PERFLAME, "record", "sh", "-c", script, cwd=tmp_path).split()
    events = tool(need("perf"), "script", "--show-task-events", "-F", "pid", cwd=tmp_path)
    ended = re.findall(r"PERF_RECORD_EXIT\((\d+):", events)
    assert ended and set(ended) <= set(children)

"""Programs that cannot take part in a heap profile, lock their memory or confine themselves run as without it."""

import re
import shutil
from pathlib import Path

import pytest

from support.tools import BARE, BUILD, fold, perflame, tool

pytestmark = pytest.mark.usefixtures("recorder")
LIBRARY = BUILD / "libperflame-heap.so"
WAYS = 14


def outputs(*command, **options):
    done = perflame("record", "--heap=1", "--", *command, **options)
    assert "ld.so" not in done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_every_way_of_starting_a_program_keeps_the_library(build, tmp_path, compiler):
    child = build("heap/starter.c", compiler="musl-gcc" if compiler == "gcc" else "gcc")
    starter = build("heap/starter.c", compiler=compiler)
    assert outputs(starter, "/", child, cwd=tmp_path) == [f"[{LIBRARY.resolve()}]"] * WAYS


@pytest.mark.parametrize("is_script", [False, True])
def test_a_32_bit_child_gets_only_the_other_libraries(build, tmp_path, is_script):
    folder = "/usr/i686-linux-gnu/lib"
    flags = f"-Wl,--dynamic-linker={folder}/ld-linux.so.2,-rpath={folder}"
    child = build("heap/starter.c", flags, compiler="i686-linux-gnu-gcc")
    if is_script:
        (tmp_path / "script").write_text(f"#! {child}\n")
        child = tmp_path / "script"
        child.chmod(0o755)
    command = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:libm.so.6" exec "$@"', "sh", build("heap/starter.c"), "/", child]
    assert outputs(*command, cwd=tmp_path) == ["[libm.so.6]"] * WAYS


def test_a_child_under_another_root(build, root, tmp_path):
    starter = build("heap/starter.c")
    for file in {"/bin/sh", str(starter), *re.findall(r"(/\S+) \(", tool("ldd", "/bin/sh", starter))}:
        copy = Path(f"{tmp_path}/root{file}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    assert outputs(starter, tmp_path / "root", starter, cwd=tmp_path) == ["[]"] * WAYS


def test_a_child_whose_user_cannot_read_the_library(build, root, as_user, public_folder):
    starter, library = (shutil.copy(file, public_folder) for file in (build("heap/starter.c"), LIBRARY))
    Path(library).chmod(0o700)
    assert outputs(*as_user, starter, program=public_folder / "perflame", cwd=public_folder) == ["[]"]


@pytest.mark.parametrize("way", ["prctl", "seccomp"])
def test_a_program_that_allows_only_its_own_system_calls(build, tmp_path, way):
    assert outputs(build("heap/confined.c"), way, cwd=tmp_path) == ["done"] * 2
    leaked = fold(tmp_path / "perf.data", "--event", "leaked", weight="period")
    assert leaked.through("_start").through("main", "leak").total() == 2 * 10 * 1001


def test_reports_in_strict_mode_count_as_lost(build, tmp_path):
    done = perflame("record", "--heap=1", "--", build("heap/confined.c"), "strict", cwd=tmp_path)
    assert done.stdout == "done\n" and re.search(r"\b30 (samples were )?lost", done.stderr)
    advice = perflame("doctor", "--event", "allocated", tmp_path / "perf.data").stdout
    assert "seccomp" in advice and "Lower -F" not in advice


@pytest.mark.parametrize("call, is_ours", [("shmat", True), ("faccessat", True), ("gettid", True), ("reboot", False)])
def test_a_child_keeps_the_library_unless_its_filter_kills_for_one_of_our_calls(build, tmp_path, call, is_ours):
    number = {"shmat": 30, "reboot": 169, "gettid": 186, "faccessat": 269}[call]
    command = build("heap/confined.c"), "forbid", number, build("heap/starter.c")
    assert outputs(*command, cwd=tmp_path) == ["[]" if is_ours else f"[{LIBRARY.resolve()}]"]


def test_libraries_can_make_system_calls_before_ours_has_started(build, tmp_path):
    library = build("heap/early_calls.c", "-shared", "-fPIC", "-Wl,-z,now")
    assert len(outputs(build("heap/starter.c", "-Wl,--no-as-needed", library), cwd=tmp_path)) == 1


@pytest.mark.parametrize("is_limited, megabytes", [(True, 1), (True, 9), (False, 9)])
def test_mlockall_locks_what_it_would_alone(build, as_user, public_folder, is_limited, megabytes):
    locker, _ = (shutil.copy(file, public_folder) for file in (build("heap/locker.c"), LIBRARY))
    wrapper = ["prlimit", f"--memlock={8 << 20}", *as_user] if is_limited else []
    *alone, locked_alone = map(int, tool(*wrapper, locker, megabytes, env=BARE).split())
    assert not is_limited or alone == ([0, 1, 1] if megabytes == 1 else [-1, 0, 0])
    (line,) = outputs(locker, megabytes, wrapper=wrapper, program=public_folder / "perflame", cwd=public_folder)
    *ours, locked = map(int, line.split())
    assert ours == alone and locked == pytest.approx(locked_alone, abs=256)


@pytest.mark.unsanitized
def test_a_sanitizer_still_ignores_mlockall(build, as_user, public_folder):
    """Without privileges, the kernel would refuse to lock the shadow memory."""
    locker, _ = (shutil.copy(file, public_folder) for file in (build("heap/locker.c", "-fsanitize=address"), LIBRARY))
    options = {"wrapper": as_user, "program": public_folder / "perflame", "cwd": public_folder}
    assert outputs(locker, 1, **options) == ["0 0 0 0"]

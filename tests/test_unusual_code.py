"""Code that lies in unusual places, or that its symbols and tables describe badly."""

import os
import shutil
import subprocess

import pytest

from support.binaries import functions
from support.processes import PIPES
from support.tools import BARE, PERFLAME, PROGRAMS, complete_share, doctor, fold, need, perflame, tool

NO_ID = "-Wl,--build-id=none"


@pytest.fixture(scope="module")
def library(build):
    return lambda leaf="library_leaf", *flags: build("moved_code.c", "-shared", "-fPIC", f"-DLEAF={leaf}", *flags)


def share_of(path, *names):
    return fold(path).through("repeats").share("main", "repeats", *names)


@pytest.mark.parametrize("flags", [(), (NO_ID,)])
@pytest.mark.parametrize("user", [False, True])
def test_a_program_and_a_library_in_a_memfd(build, library, as_user, public_folder, flags, user):
    program = shutil.copy(build("moved_code.c", *flags), public_folder / "program")
    loaded = shutil.copy(library("library_leaf", *flags), public_folder / "library")
    for scene, names in (
        (("memfd-program", program), ["own_entry"]),
        (("memfd-library", loaded), ["entry", "library_leaf"]),
    ):
        wrapper = as_user if user else ()
        perflame(
            "record", "--", program, *scene, wrapper=wrapper, program=public_folder / "perflame", cwd=public_folder
        )
        assert share_of(public_folder / "perf.data", *names) > 0.9


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may open /proc/PID/map_files")
@pytest.mark.parametrize("flags", [(), (NO_ID,)])
def test_a_library_in_a_memfd_that_is_closed(build, library, ours, flags):
    path = ours(build("moved_code.c"), "closed-library", library("library_leaf", *flags))
    assert share_of(path, "entry", "library_leaf") > 0.9


def test_text_that_was_moved_to_an_unlinked_file(build, ours, record):
    for way in (ours, record):
        assert share_of(way(build("moved_code.c"), "unlinks-program"), "own_entry") > 0.9


def test_text_that_was_moved_to_anonymous_memory(build, library, ours, record):
    program = build("moved_code.c")
    assert share_of(ours(program, "moves-program"), "own_entry") > 0.9
    assert share_of(record(program, "moves-program"), "own_entry") > 0.9
    for flags in ((), (NO_ID,)):
        assert share_of(ours(program, "moves-library", library("library_leaf", *flags)), "entry", "library_leaf") > 0.9


@pytest.mark.parametrize("scene", ["moves-program", "moves-library"])
def test_text_that_was_moved_before_we_attach(build, library, recorder, tmp_path, scene):
    command = [build("moved_code.c"), scene, library()]
    with subprocess.Popen(command, env={**BARE, "WAITS": "1"}, text=True, **PIPES) as program:
        assert program.stdout.readline() == "ready\n"
        with subprocess.Popen(
            [PERFLAME, "record", "-p", str(program.pid)], cwd=tmp_path, env=BARE, text=True, **PIPES
        ) as recording:
            recording.stderr.readline()
            program.communicate("\n", timeout=60)
            recording.communicate(timeout=60)
    assert share_of(tmp_path / "perf.data", "own_entry" if "program" in scene else "entry") > 0.9


def test_other_code_in_the_place_of_a_library_does_not_get_its_names(build, library, ours, record):
    for path in (way(build("moved_code.c"), "replaces-library", library()) for way in (ours, record)):
        stacks = fold(path)
        assert stacks.total() > 100 and not {"entry", "library_leaf"} & stacks.names()


@pytest.mark.parametrize("outer", ["plain", "program"])
def test_libraries_within_an_archive(build, library, ours, record, tmp_path, outer):
    program = build("moved_code.c")
    content, places = bytearray(program.read_bytes() if outer == "program" else b"an archive"), []
    for leaf in ("first_leaf", "second_leaf"):
        content += bytes(-len(content) % 4096)
        places += [str(len(content)), str(functions(library(leaf))["entry"][0])]
        content += library(leaf).read_bytes()
    archive = tmp_path / "bundle"
    archive.write_bytes(content)
    paths = [way(program, "archive", archive, *places) for way in (record, ours)]
    for path in [*paths, paths[1]]:
        assert all(share_of(path, "entry", leaf) > 0.35 for leaf in ("first_leaf", "second_leaf"))
        if path == paths[1]:
            archive.unlink(missing_ok=True)


@pytest.mark.parametrize(("compiler", "linker"), [("clang", "lld"), ("gcc", "gold"), ("g++", "mold")])
def test_folded_functions_get_the_name_that_their_call_has_or_else_all(build, ours, tmp_path, compiler, linker):
    program = build("folded.c", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all", compiler=compiler)
    suffix = "()" if compiler == "g++" else ""
    every = " | ".join(f"{name}{suffix}" for name in ("a_never_called", "called_by_left", "called_by_right"))

    def callees(stacks, caller):
        stacks = stacks.through(caller + suffix)
        return {stack[stack.index(caller + suffix) + 1] for stack in stacks if "called" in "".join(stack)}

    stacks = fold(ours(program))
    assert [callees(stacks, caller) for caller in ("left", "right", "indirect")] == [
        {f"called_by_left{suffix}"},
        {f"called_by_right{suffix}"},
        {every},
    ]
    assert stacks.share("chained" + suffix, "forwarder" + suffix) > 0.1
    assert callees(stacks, "forwarder") <= {every, f"called_by_right{suffix}"}
    tool("strip", "--strip-debug", "-o", tmp_path / "bare", program)
    assert callees(fold(ours(tmp_path / "bare")), "left") == {every}


# Without their symbols, the frames of a few functions cannot be derived.
@pytest.mark.parametrize(("flags", "least"), [((), 0.95), (("-static", "-s"), 0.8)])
def test_musl_without_its_symbols(build, ours, flags, least):
    assert complete_share(ours(build("libraries.c", "-fno-builtin", *flags, compiler=need("musl-gcc")))) >= least


@pytest.mark.parametrize("flags", ["0", "SA_SIGINFO"])
def test_a_32_bit_signal_handler(ours, tmp_path, flags):
    (tmp_path / "main.c").write_text(
        "#include <signal.h>\n#include <time.h>\n"
        "void handles(int number) { for (volatile int i = 0; i < 1000000; i++); }\n"
        f"int main(void) {{ sigaction(SIGUSR1, &(struct sigaction){{.sa_handler = handles, .sa_flags = {flags}}}, 0);\n"
        "while (clock() < 200000) raise(SIGUSR1); }\n"
    )
    tool(need("i686-linux-gnu-gcc"), "-O2", "-static", "main.c", cwd=tmp_path)
    stacks = fold(ours(tmp_path / "a.out")).through("handles")
    assert stacks.total() > 50 and stacks.through("main").total() == stacks.total()


@pytest.fixture(params=["gcc", "musl-gcc"])
def raising(request, tmp_path):
    """A program that handles signals. In musl, sigsetjmp begins at the address to which rt_sigreturn would return."""
    (tmp_path / "main.c").write_text(
        "#include <signal.h>\n#include <time.h>\nvoid handles(int number) {}\n"
        "int main(void) { signal(SIGUSR1, handles);\n"
        "while (clock() < 500000) for (int i = 0; i < 100; i++) raise(SIGUSR1); }\n"
    )
    tool(need(request.param), "-O2", "main.c", cwd=tmp_path)
    return tmp_path / "a.out"


def test_the_kernels_return_from_a_signal_has_its_callers(root, record, raising):
    returns = fold(record(raising)).through("__x64_sys_rt_sigreturn")
    # The kernel restores the registers one by one, and a sample may fall between two.
    assert returns.total() > 20 and returns.through("main", "raise").total() >= 0.85 * returns.total()


def test_the_tracepoint_of_a_signals_return_is_not_in_the_next_function(tracefs, record, ours, raising):
    event = "syscalls:sys_enter_rt_sigreturn"
    for path in record(raising, event=event), ours(raising, options=("-e", event, "-c", "100")):
        returns = fold(path)
        assert returns.total() > 20 and returns.through("main", "raise").total() == returns.total()
        assert {stack[-1] for stack in returns} <= {"__restore_rt", "[libc.so]"}


def test_a_symbol_without_a_size_names_its_own_code_and_no_more(ours, tmp_path):
    tool("gcc", "-shared", "-s", PROGRAMS / "unsized.s", "-o", tmp_path / "libunsized.so")
    (tmp_path / "main.c").write_text(
        "#include <time.h>\nvoid unsized(void), calls_hidden(void);\n"
        "int main(void) { while (clock() < 300000) unsized(), calls_hidden(); }\n"
    )
    tool("gcc", "main.c", tmp_path / "libunsized.so", cwd=tmp_path)
    stacks = fold(ours(tmp_path / "a.out"))
    assert stacks.share("main", "unsized") > 0.3 and stacks.share("calls_hidden", "[libunsized.so]") > 0.3
    assert not stacks.through("calls_hidden", "unsized")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ("-fuse-ld=mold",)),
        ("i686-linux-gnu-gcc", ("-pie", "-fPIE")),
        ("i686-linux-gnu-gcc", ("-no-pie", "-fno-PIE")),
        ("i686-linux-gnu-gcc", ("-fcf-protection", "-Wl,-z,ibtplt")),
    ],
)
def test_stubs_and_the_vdso(build, ours, compiler, flags):
    path = ours(build("stubs.c", "-fno-builtin", *flags, compiler=need(compiler)), options=("-F", "3999"))
    stacks = fold(path)
    in_stubs = stacks.where(lambda stack: stack[-1] in ("abs@plt", "labs@plt"))
    assert in_stubs.total() > 10 and in_stubs.share("main", "calls_stub") == 1
    assert stacks.share(".plt") + stacks.share(".plt.sec") + stacks.share("[vdso]") < 0.01
    assert stacks.through("main", "asks_time").total() > 100 and complete_share(path) >= 0.99


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ("-DWITH_GMP", "-Wl,--no-as-needed", "-lgmp")), ("musl-gcc", ("-static",))]
)
def test_libraries_without_cfi(build, ours, compiler, flags):
    stacks = fold(ours(build("libraries.c", "-fno-builtin", *flags, compiler=need(compiler))))
    assert stacks.outside_exec().share("[truncated]") <= 0.01
    whole = stacks.through("main")
    # Each of the two calls its own part of the library.
    only = {"first": ("__gmpz_fac_ui", "__gmpz_gcd", "compare"), "second": ("__gmpz_powm", "snprintf", "strtod")}
    for caller, callees in only.items():
        assert whole.share("main", caller) > 0.1
        assert all(
            whole.through(callee).total() == whole.through(callee).through("main", caller).total() for callee in callees
        )
    assert {stack[stack.index("main") + 1] for stack in whole if stack[-1] != "main"} <= {*only, "cpu_milliseconds"}


def test_a_file_that_exists_is_not_called_missing(known, record, tmp_path, as_user, public_folder, root):
    program = tmp_path / "known"
    shutil.copy(known, program)
    path = shutil.copy(record(program, "split"), public_folder)
    public_folder.joinpath("perf.data").chmod(0o644)
    options = {"wrapper": as_user, "program": public_folder / "perflame"}
    assert f"{program} cannot be used: permission denied. Read the recording as" in fold(path, **options).warnings
    program.unlink()
    assert f"{program} was not found" in fold(path).warnings


def test_every_command_points_to_the_package_with_the_debug_info(ours):
    path = ours("sh", "-c", "head -c 100M /dev/zero | sha256sum")
    advice = "sudo apt install coreutils-dbgsym"
    assert doctor(path)["remedies"][0]["command"] == advice
    warning = perflame("report", path).stderr
    assert "-dbgsym" in warning and "perflame doctor" in warning and "rebuild" not in warning.lower()
    assert advice in perflame("flame", path, "--hide", "^[^[]", "--source", "-o", path.with_suffix(".html")).stderr


def test_nobody_is_told_to_rebuild_node(record, tmp_path):
    node = shutil.copy(need("node"), tmp_path)
    findings = doctor(record(node, "-e", "for (let i = 0; i < 3e5; i++) JSON.stringify([i])", graph="fp"))["remedies"]
    assert findings and "FLAGS" not in str(findings)

"""The installed program, its manuals and completions, the package, and programs built against the library."""

import gzip
import os
import re
import shutil
from collections import Counter

import pytest

from support.tools import BARE, BUILD, PROGRAMS, ROOT, fold, need, perflame, sanitizer_flags, tool


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved, so that nothing can rely on a path."""
    folder = tmp_path_factory.mktemp("installed")
    tool("make", "install", f"BUILD={BUILD}", f"PREFIX={folder}/first", cwd=ROOT)
    return (folder / "first").rename(folder / "prefix")


def commands():
    return perflame("help", "--as", "names").stdout.split()


def options_of(command):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", perflame(command, "--help").stdout, re.MULTILINE))


def draws(program, known, folder):
    tool(program, "run", known, "split", cwd=folder, env=BARE)
    return "<title>heavy" in next(folder.glob("known-*/flamegraph.svg")).read_text()


def test_the_installed_program_draws(prefix, recorder, known, tmp_path):
    assert draws(prefix / "bin/perflame", known, tmp_path)
    tool(prefix / "bin/perflame", "record", "--heap=1", "ls", cwd=tmp_path, env=BARE)
    assert "opendir" in tool(prefix / "bin/perflame", "fold", "--event", "allocated", cwd=tmp_path, env=BARE)
    assert "<svg" in tool(prefix / "libexec/perflame/compat/flamegraph.pl", input="a;b 1\n")


@pytest.mark.unsanitized
def test_the_package(recorder, known, tmp_path):
    need("dpkg-shlibdeps")
    tool("cpack", "-B", tmp_path, cwd=BUILD)
    (package,) = tmp_path.glob("perflame_*.deb")
    assert "libzstd1" in tool("dpkg-deb", "--field", package, "Depends")
    tool("dpkg-deb", "--extract", package, tmp_path / "root")
    assert draws(tmp_path / "root/usr/bin/perflame", known, tmp_path)


def test_each_command_has_examples_and_a_manual_page_with_its_options(prefix):
    assert len(commands()) >= 16
    for command in commands():
        assert f"perflame {command}" in perflame(command, "--help").stdout.partition("Examples:")[2]
        page = prefix / f"share/man/man1/perflame-{command}.1"
        tool("mandoc", "-Tlint", "-Werror", page)
        text = re.sub(".\b", "", tool("mandoc", "-Tutf8", page))
        assert options_of(command) <= set(re.findall(r"--[\w-]+", text))


def test_the_descriptions_of_options_line_up():
    for command in commands():
        options = re.findall(
            r"^(  (?:-\w, |    )--\S+(?: \S+)? {2,})\S", perflame(command, "--help").stdout, re.MULTILINE
        )
        assert len({len(option) for option in options}) <= 1, command


def test_bash_completes_commands_options_and_choices(prefix):
    def complete(*words):
        call = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _perflame "$1" "${@: -1}" "${@: -2:1}"; echo ${COMPREPLY[@]}'
        script = prefix / "share/bash-completion/completions/perflame"
        return set(tool("bash", "-c", f'source "$0"; {call}', script, "perflame", *words).split())

    assert complete("re") == {"record", "report"}
    assert complete("flame", "--") == options_of("flame") | {"--help"}
    assert complete("fold", "--clock", "") == {"cpu", "off-cpu", "wall"}
    assert complete("fold", "--group", "") == {"comm", "process", "thread", "none"}


@pytest.mark.parametrize("folder", ["vendor-completions", "site-functions"])
def test_zsh_completes_commands_options_and_choices(prefix, tmp_path, folder):
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'fpath+={prefix}/share/zsh/{folder}; autoload compinit; compinit -uD'
        zpty -w shell 'perflame() {{ echo "got $* end" }}'
        zpty -w shell $'perflame fol\\t--cloc\\twa\\t--short-n\\t'
        zpty -r shell output '*got fol*end*'; print -r -- $output
    """
    assert "got fold --clock=wall --short-names end" in tool("zsh", "-fc", script, env={**BARE, "HOME": tmp_path})


@pytest.fixture(scope="module")
def example(prefix, tmp_path_factory):
    """By way of the CMake package."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "examples/embed", folder / "source")
    flags = " ".join(["-Wall -Wextra -Werror", *sanitizer_flags()])
    tool("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={flags}")
    tool("cmake", "--build", folder)
    return folder / "hottest"


def test_the_library_exports_its_header_and_nothing_else(prefix):
    (library,) = prefix.glob("lib*/**/libperflame.so.0")
    declared = set(re.findall(r"(perflame_\w+)\(", (prefix / "include/perflame.h").read_text()))
    exported = {line.split()[-1] for line in tool("nm", "-D", "--defined-only", library).splitlines()}
    assert exported == declared and "[libperflame.so.0]" in tool("readelf", "-d", library)
    tool("g++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", prefix / "include/perflame.h")


def test_the_example_finds_the_hottest_stack(example, record, known):
    lines = tool(example, record(known, "split")).splitlines()
    assert lines[0].endswith(" nanoseconds")
    assert lines[1:6] == ["  count_to (inlined)", "  spin (inlined)", "  heavy", "  split", "  main"]


@pytest.mark.parametrize("form", ["svg", "html", "firefox", "gecko", "pprof", "speedscope", "chrome", "script"])
def test_the_library_writes_what_the_command_writes(example, record, known, tmp_path, form):
    path, ours, theirs = record(known, "split"), tmp_path / "library.gz", tmp_path / f"command.{form}"
    tool(example, path, form, ours, env=BARE)
    perflame(*(["flame"] if form in ("svg", "html") else ["convert", "--to", form]), path, "-o", theirs)
    assert gzip.decompress(ours.read_bytes()) == theirs.read_bytes()


def test_the_library_writes_ctf(example, record, known, tmp_path):
    path = record(known, "split")
    tool(example, path, "ctf", tmp_path / "trace")
    assert tool("babeltrace2", tmp_path / "trace").count("perf_callchain =") == fold(path).total()


def test_walking_and_errors_by_way_of_pkg_config(prefix, record, known, tmp_path):
    (description,) = prefix.glob("lib*/**/perflame.pc")
    flags = [*tool("pkg-config", "--cflags", "--libs", description).split(), f"-Wl,-rpath,{description.parents[1]}"]
    tool("gcc", PROGRAMS / "uses_library.c", *flags, *sanitizer_flags(), "-o", tmp_path / "walk")
    path, walked = record(known, "family"), Counter()
    for line in tool(tmp_path / "walk", path).splitlines():
        stack, _, weight = line.rpartition(" ")
        walked[tuple(stack.split(";"))] += int(weight)
    assert walked == fold(path, "--no-inline", "--hide", "^__libc", group="comm")
    assert "absent.data: no such file" in tool(tmp_path / "walk", "absent.data")
    assert "Upgrade" in tool(tmp_path / "walk", path, "newer")


NOT_FOUND, PERMISSION, NOT_A_PROFILE, DAMAGED, INVALID_OPTION, NO_SAMPLES, CANNOT_WRITE, CANCELLED = map(
    str, range(1, 9)
)


def build_against(library, folder):
    """The program aborts if the library forks."""
    source, flags = PROGRAMS / "library_errors.c", [f"-I{ROOT}/include", f"-Wl,-rpath,{library.parent}"]
    tool("gcc", source, library, *flags, *sanitizer_flags(), "-o", folder / "host")
    return folder / "host"


@pytest.fixture(scope="module", params=["installed", "build tree"])
def host(request, prefix, tmp_path_factory):
    (library,) = (
        prefix.glob("lib*/**/libperflame.so.0") if request.param == "installed" else [BUILD / "libperflame.so.0"]
    )
    return build_against(library, tmp_path_factory.mktemp("host"))


def test_errors_have_codes_and_no_advice_about_flags(host, record, known, tmp_path):
    path = record(known, "split")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(path.read_bytes())[:12])
    (tmp_path / "taken").write_text("mine")
    (tmp_path / "head").write_bytes(path.read_bytes()[:50])
    content = path.read_bytes()
    (tmp_path / "no samples").write_bytes(content[: int.from_bytes(content[40:48], "little") + 4])  # data's offset
    (tmp_path / "stacks").write_text("a;b 1\n")
    (tmp_path / "other.json").write_text('{"a": 1}')
    cases = [
        (NOT_FOUND, tmp_path / "absent"),
        (NOT_A_PROFILE, known),
        (DAMAGED, tmp_path / "cut.gz"),
        (INVALID_OPTION, path, "focus=("),
        (INVALID_OPTION, path, f"perf.data={tmp_path}/out"),
        (NO_SAMPLES, path, "pid=1"),
        (CANNOT_WRITE, path, f"svg={tmp_path}/absent/out"),
        (CANNOT_WRITE, path, f"ctf={tmp_path}/taken"),
        (CANCELLED, path, "cancel=1"),
        (CANCELLED, path, "cancel=3"),
        (DAMAGED, tmp_path / "head"),
        (DAMAGED, tmp_path / "no samples"),
        (INVALID_OPTION, tmp_path / "stacks", f"ctf={tmp_path}/out"),
        (NO_SAMPLES, path, "focus=absent"),
        (INVALID_OPTION, tmp_path / "stacks", "pid=1"),
        (NOT_A_PROFILE, tmp_path / "other.json"),
    ]
    if os.geteuid():
        (tmp_path / "secret").touch(0)
        cases.append((PERMISSION, tmp_path / "secret"))
    for expected, *arguments in cases:
        code, _, message = tool(host, *arguments).splitlines()[-1].partition(" ")
        assert code == expected and message.isascii() and not re.search(r" --?[a-z]|`perflame ", message), message
    assert "`perflame record -- COMMAND`\n" in perflame("fold", tmp_path / "absent", status=1).stderr


def test_warnings_give_no_advice_about_flags(host, record, known):
    output = tool(host, record(known, "big_frame"))
    assert "stacks are larger than" in output and output.isascii() and not re.search(r" --?[a-z]|`perflame ", output)


def test_a_load_that_waits_for_a_pipe_can_be_cancelled(host):
    reading, writing = os.pipe()
    assert tool(host, f"/dev/fd/{reading}", "cancel=3", pass_fds=[reading, writing]).split()[0] == CANCELLED
    os.close(reading)
    os.close(writing)


def test_the_library_reads_and_writes_ctf_without_forking(host, record, known, tmp_path):
    trace = tmp_path / "trace"
    assert tool(host, record(known, "split"), f"ctf={trace}").endswith("ok\n")
    assert tool(host, trace, f"folded={tmp_path}/stacks").endswith("ok\n")
    assert (tmp_path / "stacks").read_text() == perflame("fold", trace).stdout
    assert tool(host, trace, "cancel=1").split()[0] == CANCELLED
    stream = max(trace.glob("perf_stream_*"), key=lambda path: path.stat().st_size)
    os.truncate(stream, stream.stat().st_size - 100)
    assert re.search(r"events that could be read.*ok\n$", tool(host, trace), re.DOTALL)
    (trace / "metadata").write_text("/* CTF 1.8 */ nonsense")
    assert tool(host, trace).split()[0] == DAMAGED


def test_a_library_without_its_program_says_so(record, known, tmp_path):
    (tmp_path / "lib").mkdir()
    shutil.copy(BUILD / "libperflame.so.0", tmp_path / "lib")
    host = build_against(tmp_path / "lib/libperflame.so.0", tmp_path)
    assert tool(host, record(known, "split"), f"ctf={tmp_path}/trace").endswith("ok\n")
    assert "Install the program perflame" in tool(host, tmp_path / "trace")

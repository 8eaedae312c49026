"""The installed program, its manuals and completions, the package, and programs built against the library."""

import gzip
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
    assert "<svg" in tool(prefix / "libexec/perflame/compat/flamegraph.pl", input="a;b 1\n")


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

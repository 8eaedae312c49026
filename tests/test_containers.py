"""Processes in other namespaces, and taking a recording elsewhere."""

import shutil
import subprocess

import pytest

from support.tools import BARE, PROGRAMS, fold, perflame, tool

STACK = ("main", "enter", "compiled function(int)", "first_callback")


def attach(perf, pid, folder):
    options = ["-N", "-F", "999", "--call-graph", "dwarf", "-p", pid]
    subprocess.run([*perf, *options, "--", "sleep", "0.4"], cwd=folder, env=BARE, check=True)
    return folder / "perf.data"


@pytest.mark.sanitized_once
def test_the_same_names_live_by_symfs_and_from_the_collected_folder(perf, container, tmp_path):
    process, pid = container
    path = attach(perf, pid, tmp_path)
    live = fold(path)
    assert live.share(*STACK) > 0.9 and not live.warnings
    perflame("collect", path)
    process.communicate()

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    shutil.move(tmp_path / "perf.data.symbols", elsewhere)
    assert not fold(path).through("first_callback")
    shutil.copytree(tmp_path / "upper", tmp_path / "image", dirs_exist_ok=True)
    (tmp_path / "image/tmp/perf-7.map").write_text("1000 10 another process's\n")
    assert fold(path, "--symfs", tmp_path / "image") == live

    shutil.rmtree(tmp_path / "image")
    assert fold(shutil.move(path, elsewhere)) == live


def test_a_deleted_binary_is_read_from_its_process(perf, build, tmp_path):
    program = shutil.copy(build("jit.c"), tmp_path / "server")
    with subprocess.Popen([program, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=BARE) as process:
        process.stdout.readline()
        program.unlink()
        shutil.copy(build("known.c"), program)
        stacks = fold(attach(perf, str(process.pid), tmp_path))
    subprocess.run(["rm", f"/tmp/perf-{process.pid}.map"], check=True)
    assert stacks.share(*STACK) > 0.9


def test_collect_keeps_debug_info_in_all_its_forms(record, tmp_path):
    (tmp_path / "work").mkdir()
    tool(
        "gcc", "-O2", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE", PROGRAMS / "known.c", "-o", "known", cwd=tmp_path / "work"
    )
    tool("objcopy", "--only-keep-debug", "known", "known.debug", cwd=tmp_path / "work")
    tool("objcopy", "--strip-all", "--add-gnu-debuglink=known.debug", "known", cwd=tmp_path / "work")
    path = record(tmp_path / "work/known", "split", options=("--no-buildid",))
    before = fold(path, "--lines")
    assert fold(path).share("heavy", "spin", "count_to") > 0.6
    perflame("collect", path)
    shutil.rmtree(tmp_path / "work")
    assert fold(path, "--lines") == before
    perflame("collect", path)  # again, from the folder itself
    assert fold(path, "--lines") == before


def test_a_folder_of_another_recording_or_version_is_not_used(record, known, tmp_path):
    path, store = tmp_path / "perf.data", tmp_path / "perf.data.symbols"
    shutil.copy(record(known, "split"), path)
    perflame("collect", path)
    assert (store / "manifest").read_text().startswith("perflame-symbols 1\n")
    shutil.copy(record(known, "signals"), path)
    assert "another recording's" in fold(path).warnings
    perflame("collect", path)
    assert not fold(path).warnings and (tmp_path / "perf.data.old.symbols/manifest").exists()
    (store / "manifest").write_text("perflame-symbols 2\n")
    assert "newer perflame" in fold(path).warnings

"""Recordings keep their names through rebuilds, renames and neighbours; secrets stay out; and failures are told."""

import contextlib
import gzip
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.binaries import build_id
from support.clocks import Stopwatch
from support.processes import attached, serving, started, state_of, wait_until
from support.skips import Lack, require, succeeds
from support.synthetic import BASE, Recording
from support.tools import BARE, PERFLAME, PROGRAMS, doctor, fold, need, perflame, sanitizer_flags, tool

NO_ID = ("-Wl,--build-id=none",)
LIBRARY = ("-shared", "-fPIC")
SECRET = "hunter2"
NOBODY = 65534
GIGABYTE = 1 << 30

with_and_without_id = pytest.mark.parametrize("flags", [(), NO_ID], ids=["build id", "no build id"])


@pytest.fixture(autouse=True)
def can_record(recorder):
    pass


@pytest.fixture(scope="session")
def version(build):
    """A program whose time is all in `name`. Its versions differ in nothing else, so their code has the same place."""
    return lambda name, *flags, milliseconds=150: build(
        "versions.c", f"-DWORK={name}", f"-DMILLISECONDS={milliseconds}", *flags
    )


def is_named(path, name, inlined=True):
    stacks = fold(path)
    return stacks.share("run", name, *(["spin"] if inlined else [])) > 0.9


def record(folder, *arguments, **options):
    return perflame("record", "-e", "cpu-clock", *arguments, cwd=folder, **options)


def disk_use(*paths):
    """In bytes. A file with several links counts once."""
    return int(tool("du", "-scB1", *paths).splitlines()[-1].split()[0])


def snapshots(folder, program):
    return sorted(folder.glob(f"**/build-id/{build_id(program)}/binary"))


# Rebuilds


@with_and_without_id
@pytest.mark.parametrize("change", ["relink", "overwrite", "delete"])
@pytest.mark.sanitized_once
def test_a_rebuild_costs_no_names(version, tmp_path, flags, change):
    program = Path(shutil.copy(version("first", *flags), tmp_path / "app"))
    record(tmp_path, "./app")
    before = fold(tmp_path / "perf.data", "--lines")
    if change != "overwrite":
        program.unlink()
    if change != "delete":
        shutil.copy(version("other", *flags), program)
    after = fold(tmp_path / "perf.data", "--lines")
    assert after == before and not after.warnings and is_named(tmp_path / "perf.data", "first")


@pytest.mark.parametrize("form", ["debug link", "dwo", "dwp"])
@pytest.mark.threads
def test_split_debug_info_is_kept(tmp_path, form):
    work = tmp_path / "work"
    work.mkdir()
    flags = ["-O2", "-g", "-DWORK=first", "-DMILLISECONDS=150", PROGRAMS / "versions.c", "-o", "app"]
    tool("gcc", *flags, *([] if form == "debug link" else ["-gsplit-dwarf", "-gdwarf-4"]), cwd=work)
    if form == "debug link":
        tool("objcopy", "--only-keep-debug", "app", "app.debug", cwd=work)
        tool("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app", cwd=work)
    elif form == "dwp":
        tool("dwp", "-e", "app", cwd=work)
        next(work.glob("*.dwo")).unlink()
    record(tmp_path, "work/app")
    shutil.rmtree(work)
    assert is_named(tmp_path / "perf.data", "first")


def test_a_speed_up_is_no_regression(version, tmp_path):
    for milliseconds in (400, 200):
        shutil.copy(version("work", milliseconds=milliseconds), tmp_path / "app")
        record(tmp_path, "./app")
    options = ["--absolute", "--fail-above", "10", "--tsv"]
    header, *rows = perflame("diff", "perf.data.old", "perf.data", *options, cwd=tmp_path).stdout.splitlines()
    work = next(dict(zip(header.split("\t"), row.split("\t"), strict=True)) for row in rows if row.startswith("work\t"))
    assert int(work["total_after"]) / int(work["total_before"]) == pytest.approx(0.5, abs=0.1)


def test_a_killed_recorder_leaves_the_binaries(version, tmp_path):
    program = Path(shutil.copy(version("first", milliseconds=600), tmp_path / "app"))
    with attached("./app", cwd=tmp_path) as recorder:
        wait_until(lambda: snapshots(tmp_path, program) and (tmp_path / "perf.data").stat().st_size > 30_000)
        recorder.kill()
    program.unlink()
    assert fold(tmp_path / "perf.data").share("run", "first") > 0.8


@with_and_without_id
@pytest.mark.threads
def test_a_program_that_is_overwritten_during_the_recording(version, tmp_path, flags):
    shutil.copy(version("first", *flags, milliseconds=450), tmp_path / "app")
    record(tmp_path, "sh", "-c", f"./app; cp {version('other', *flags)} app; ./app; : > app")
    stacks = fold(tmp_path / "perf.data")
    assert stacks.share("run", "first", "spin") == pytest.approx(0.75, abs=0.05)
    assert stacks.share("run", "other", "spin") == pytest.approx(0.25, abs=0.05)


@with_and_without_id
@pytest.mark.threads
@pytest.mark.sanitized_once
def test_each_version_of_a_library_has_its_own_names(build, version, tmp_path, flags):
    shares = {"first": 0.7, "other": 0.2, "third": 0.1}
    versions = [version(name, *LIBRARY, *flags, milliseconds=1500 * share) for name, share in shares.items()]
    record(tmp_path, build("versions.c"), tmp_path / "plugin.so", *versions)
    stacks = fold(tmp_path / "perf.data")
    assert {name: stacks.share("run", name) for name in shares} == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize("order", [1, -1])
def test_a_version_that_was_missed_gets_no_other_versions_names(build, version, tmp_path, order):
    """The recorder is stopped while the first version comes and goes. It then reads one CPU's records at a time."""
    versions = [version(name, *LIBRARY, *NO_ID) for name in ("first", "other")]
    cpus = [min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))][::order]
    host = f"{build('versions.c')} {tmp_path}/plugin.so"
    load = "; ".join(f"taskset -c {cpu} {host} {path}" for cpu, path in zip(cpus, versions, strict=True))
    record(tmp_path, "-g", "sh", "-c", f"kill -STOP $PPID; {load}; kill -CONT $PPID")
    stacks = fold(tmp_path / "perf.data")
    named, unnamed = (stacks.through(name).total() for name in ("other", "[plugin.so]"))
    assert named / (named + unnamed) == pytest.approx(0.5, abs=0.08) and "first" not in stacks.names()


@pytest.mark.parametrize("output", ["perf.data", "/dev/null"])
@pytest.mark.sanitized_once
def test_truncating_a_library_over_and_over_does_not_end_the_recorder(build, version, tmp_path, output):
    versions = [version(name, *LIBRARY, milliseconds=3) for name in ("first", "other")]
    done = record(tmp_path, "-o", output, build("versions.c"), tmp_path / "plugin.so", *versions * 150)
    assert "wrote" in done.stderr


def test_a_file_that_shrinks_under_the_recorder_does_not_end_it(build, version, tmp_path):
    """With no folder for a snapshot, the last samples are unwound from a file that is empty."""
    load = f"{build('versions.c')} {tmp_path}/plugin.so {version('first', *LIBRARY, milliseconds=300)}"
    script = f"(sleep 0.2; kill -STOP $PPID) & {load}; wait; : > plugin.so; kill -CONT $PPID"
    assert "wrote" in record(tmp_path, "-o", "/dev/null", "-F", "99", "sh", "-c", script).stderr


# The cost


@pytest.mark.parametrize("home", [False, True], ids=["no home", "home"])
@pytest.mark.sanitized_once
def test_recordings_share_one_copy(version, tmp_path, home):
    program = shutil.copy(version("shared", milliseconds=30), tmp_path / "app")
    environment = {"HOME": tmp_path} if home else {}
    for folder in ("here", "here", "elsewhere/deep"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        record(tmp_path / folder, program, env=environment)
    perflame("run", program, cwd=tmp_path, env=environment)
    copies = snapshots(tmp_path, program)
    assert len(copies) == 4 and len({copy.stat().st_ino for copy in copies}) == 1
    assert not copies[0].samefile(program)


def test_the_cache_lets_go_of_what_no_recording_has(version, tmp_path):
    def cached():
        return {link.stat().st_ino for link in tmp_path.glob(".cache/perflame/binaries/*")}

    record(tmp_path, "-o", "first.data", version("first"), env={"HOME": tmp_path})
    with snapshots(tmp_path, version("first"))[0].open() as held:  # so that no other file gets its inode
        inode = os.fstat(held.fileno()).st_ino
        assert inode in cached()
        shutil.rmtree(tmp_path / "first.data.symbols")
        record(tmp_path, "true", env={"HOME": tmp_path})
        assert inode not in cached()


def test_a_snapshot_that_was_changed_is_not_reused(version, tmp_path):
    program = Path(shutil.copy(version("first"), tmp_path / "app"))
    record(tmp_path, "./app")
    damaged = snapshots(tmp_path, program)[0]
    damaged.chmod(0o600)
    damaged.write_bytes(damaged.read_bytes().replace(b"first", b"wrong"))
    damaged.chmod(0o400)
    record(tmp_path, "./app")
    program.unlink()
    assert is_named(tmp_path / "perf.data", "first")


def enlarge(program, section):
    """Moves a section of the program to the end of the file, and makes it 2 GB by a hole."""
    content = bytearray(program.read_bytes())
    number = int(re.search(rf"\[ *(\d+)\] {re.escape(section)} ", tool("readelf", "-SW", program))[1])
    place = struct.unpack_from("Q", content, 0x28)[0] + 64 * number + 24
    offset, size = struct.unpack_from("QQ", content, place)
    struct.pack_into("QQ", content, place, len(content), 2 * GIGABYTE)
    program.write_bytes(content + content[offset : offset + size])
    os.truncate(program, len(content) + 2 * GIGABYTE)


@with_and_without_id
@pytest.mark.parametrize("section", [".comment", ".debug_str"])
def test_a_huge_binary_costs_little_and_keeps_its_names(version, tmp_path, flags, section):
    program, path = Path(shutil.copy(version("first", *flags), tmp_path / "app")), tmp_path / "perf.data"
    enlarge(program, section)
    with Stopwatch() as watch:
        record(tmp_path, "./app")
    assert watch.cpu_time < 1.15e9
    assert disk_use(tmp_path) < 50e6
    record(tmp_path, "./app")
    assert disk_use(tmp_path) < 50e6

    def is_of_program(copy):
        return copy.stat().st_size > GIGABYTE and not copy.samefile(program)

    assert len({copy.stat().st_ino for copy in tmp_path.glob("*.symbols/*/*/binary*") if is_of_program(copy)}) == 1
    with program.open("r+b") as original:
        program.unlink()
        assert is_named(path, "first") and not fold(path).warnings
        original.truncate(0)
        original.write(version("other", *flags).read_bytes())
    assert is_named(path, "first", inlined=section == ".comment")


def test_a_user_without_a_home_keeps_and_shares_binaries(version, root):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copy(PERFLAME, folder)
        program = Path(shutil.copy(version("first"), folder / "app"))
        for _ in range(2):
            options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": BARE, "cwd": folder}
            subprocess.run(["./perflame", "run", "./app"], check=True, capture_output=True, **options)
        first, second = snapshots(folder, program)
        program.unlink()
        assert first.samefile(second) and all(is_named(path, "first") for path in folder.glob("*/perf.data"))


# diff


@pytest.fixture
def one_side_lost(version, tmp_path):
    for name, milliseconds in (("lost", 300), ("whole", 150)):
        shutil.copy(version("work", milliseconds=milliseconds), tmp_path / "app")
        record(tmp_path, "-o", name, "./app")
    shutil.rmtree(tmp_path / "lost.symbols")
    return tmp_path


@pytest.mark.sanitized_once
def test_diff_gives_no_verdict_without_a_program(one_side_lost):
    for sides in (("lost", "whole"), ("whole", "lost")):
        for options, status in (((), 1), (("--fail-above", "5"), 2), (("-o", "diff.svg"), 1)):
            done = perflame("diff", *sides, *options, cwd=one_side_lost, status=status)
            assert re.search("no verdict: lost has no names for .*/app", done.stderr)
            assert not done.stdout and "regression" not in done.stderr
    assert not (one_side_lost / "diff.svg").exists()
    perflame("diff", "lost", "lost", "--fail-above", "5", cwd=one_side_lost, status=2)
    assert "app" in perflame("diff", "lost", "whole", "--by", "module", "--tsv", cwd=one_side_lost).stdout


def test_with_fail_above_only_a_regression_gives_1(tmp_path):
    (tmp_path / "before").write_text("main;a 5000\nmain;b 5000\n")
    (tmp_path / "after").write_text("main;a 8000\nmain;b 2000\n")
    assert "regression" in perflame("diff", "before", "after", "--fail-above", "5", cwd=tmp_path, status=1).stderr
    perflame("diff", "before", "absent", "--fail-above", "5", cwd=tmp_path, status=2)
    perflame("diff", "before", "after", "--fail-above", "5", "-o", "/dev/full", cwd=tmp_path, status=2)


# Neighbours and renames


@pytest.mark.parametrize("milliseconds", [20, 200])
@pytest.mark.sanitized_once
def test_three_recorders_at_once_lose_nothing(version, tmp_path, milliseconds):
    record(tmp_path, version("earlier"))
    names = ("first", "other", "third")
    for name in names:
        shutil.copy(version(name, milliseconds=milliseconds), tmp_path / name)
    with contextlib.ExitStack() as stack:
        command = ("sh", "-c", 'read go; exec "$@"', "-", PERFLAME, "record")
        recorders = [stack.enter_context(started(*command, f"./{name}", cwd=tmp_path)) for name in names]
        for recorder in recorders:
            print(file=recorder.stdin, flush=True)
        files = [re.search(r"wrote (\S+):", recorder.stderr.read())[1] for recorder in recorders]
        assert [recorder.wait() for recorder in recorders] == [0, 0, 0]
    assert sorted(files) == ["perf.data", "perf.data.2", "perf.data.3"]
    for name, file in zip(names, files, strict=True):
        assert snapshots(tmp_path / f"{file}.symbols", tmp_path / name)
        (tmp_path / name).unlink()
        assert fold(tmp_path / file).share("run", name) > 0.5
    assert snapshots(tmp_path / "perf.data.old.symbols", version("earlier"))
    assert is_named(tmp_path / "perf.data.old", "earlier")


@pytest.mark.parametrize("options", [(), ("-z",)])
@pytest.mark.parametrize("rename", [shutil.move, shutil.copy])
@pytest.mark.sanitized_once
def test_a_renamed_recording_keeps_its_names(version, tmp_path, rename, options):
    for round_ in ("first", "again"):  # the second time, the new name has a folder already
        shutil.copy(version(round_), tmp_path / "app")
        record(tmp_path, *options, "./app")
        rename(tmp_path / "perf.data", tmp_path / "before.data")
        shutil.copy(version("other", milliseconds=20), tmp_path / "app")
        for _ in range(4):
            assert is_named(tmp_path / "before.data", round_) and not fold(tmp_path / "before.data").warnings
            record(tmp_path, "./app")
    folders = {path.name for path in tmp_path.glob("*.symbols")}
    assert folders == {"before.data.symbols", "perf.data.symbols", "perf.data.old.symbols"}


def test_folders_do_not_pile_up_when_recordings_are_deleted(version, tmp_path):
    for _ in range(5):
        record(tmp_path, version("other", milliseconds=20))
        (tmp_path / "perf.data").unlink()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_recording_that_is_moved_while_it_runs_says_where_it_is(version, tmp_path):
    program = version("first")
    said = record(tmp_path, "sh", "-c", f"{program}; mv perf.data moved.data; {program}").stderr
    assert f"wrote {tmp_path}/moved.data:" in said and snapshots(tmp_path / "moved.data.symbols", program)
    assert "was deleted" in record(tmp_path, "sh", "-c", f"{program}; rm perf.data", status=1).stderr


# Secrets


def shared_outputs(recording, folder, *options):
    """Maps the name of each file that is made for sharing to its content."""
    folder.mkdir()
    for name in ("graph.svg", "page.html"):
        perflame("flame", recording, "-o", folder / name, *options)
    for name in ("firefox", "gecko", "pprof", "speedscope", "chrome", "script", "ctf"):
        perflame("convert", recording, "--to", name, "-o", folder / name, *options)
    contents = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {name: gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for name, data in contents.items()}


@pytest.mark.parametrize("recorder_words", ["ours", "perf --", "perf"])
@pytest.mark.sanitized_once
def test_only_the_program_and_its_files_are_shared(version, perf, tmp_path, recorder_words):
    (tmp_path / "input.txt").touch()
    command = [version("first"), f"--password={SECRET}", "input.txt", "-p", SECRET, "--", SECRET]
    if recorder_words == "ours":
        record(tmp_path, *command)
        (tmp_path / "input.txt").unlink()
    else:
        options = ["-F999", "--output", "perf.data", "-ge", "cpu-clock", *recorder_words.split()[1:]]
        tool(*perf, *options, *command, cwd=tmp_path, env=BARE)
    outputs = shared_outputs(tmp_path / "perf.data", tmp_path / "out")
    assert [name for name, content in outputs.items() if SECRET.encode() in content] == []
    for name in ("graph.svg", "firefox", "speedscope", "ctf/metadata"):
        assert b"versions input.txt" in outputs[name]
    assert doctor(tmp_path / "perf.data")["command"] == "versions input.txt"


def test_commands_from_other_formats_are_filtered_too(version, tmp_path):
    record(tmp_path, version("first"), f"--password={SECRET}")
    (tmp_path / "script").write_text(tool("perf", "script", "--header", cwd=tmp_path, env=BARE))
    perflame("convert", "--to", "firefox", "-o", "firefox", "--title", f"versions --password={SECRET}", cwd=tmp_path)
    perflame("convert", "--to", "ctf", "-o", "ctf", "--title", f"versions --password={SECRET}", cwd=tmp_path)
    metadata = tmp_path / "ctf/metadata"
    metadata.write_text(metadata.read_text().replace("perflame_shareable_command", "perflame_command"))
    for path in ("script", "firefox", "ctf/metadata"):
        assert SECRET in (tmp_path / path).read_text()
        assert doctor(tmp_path / path)["command"] == "versions"


def test_a_secret_that_is_also_a_files_name_is_left_out(version, tmp_path):
    (tmp_path / SECRET).touch()
    record(tmp_path, version("first"), "--password", SECRET)
    assert doctor(tmp_path / "perf.data")["command"] == "versions"


@pytest.mark.sanitized_once
def test_title_gives_more(version, tmp_path):
    perflame("run", "--name", "it", "--title", "with --jobs=8", version("first"), f"--password={SECRET}", cwd=tmp_path)
    folder = next(tmp_path.glob("it-*"))
    for name in ("flamegraph.svg", "profile.html"):
        assert SECRET not in (folder / name).read_text()
    assert "with --jobs=8" in (folder / "flamegraph.svg").read_text()
    outputs = shared_outputs(folder / "perf.data", tmp_path / "out", "--title", "with --jobs=8")
    assert all(b"with --jobs=8" in outputs[name] for name in ("graph.svg", "firefox", "speedscope", "ctf/metadata"))


def test_options_are_stored_whole(waits, tmp_path):
    with serving(waits) as first, serving(waits) as second:
        options = ["-p", f"{first.pid},{second.pid}", "--call-graph", "dwarf,4096", "--duration", "0.1", "--off-cpu"]
        perflame("record", *options, cwd=tmp_path)
    assert " ".join(options) in tool("perf", "report", "--header-only", cwd=tmp_path, env=BARE)
    assert doctor(tmp_path / "perf.data", "--clock", "wall")["command"] == f"perflame record {options[0]} {options[1]}"


# Failures


def on_small_disk(folder, kilobytes, *arguments, status):
    script = f'mount -t tmpfs -o size={kilobytes}k none "$0" && cd "$0" && exec "$@"'
    wrapper = [need("unshare"), "--mount", "sh", "-c", script, folder]
    require(succeeds(*wrapper, "true"), Lack.NAMESPACES)
    return perflame(*arguments, wrapper=wrapper, status=status).stderr


@pytest.mark.parametrize("command", ["record", "run"])
@pytest.mark.parametrize("kilobytes", [8, 200], ids=["no room for the recording", "none for its symbols"])
def test_a_full_disk_is_a_failure(version, tmp_path, command, kilobytes):
    assert "No space left" in on_small_disk(tmp_path, kilobytes, command, version("first"), status=1)
    on_small_disk(tmp_path, kilobytes, command, "sh", "-c", f"{version('first')}; exit 7", status=7)


def test_run_fails_if_it_cannot_write_a_picture(version, tmp_path):
    for name in ("flamegraph.svg", "profile.html"):
        script = f"{version('first')}; ln -s /dev/full $(echo {name}-*)/{name}"
        assert "No space left" in perflame("run", "--name", name, "sh", "-c", script, cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("arguments", [["doctor"], ["help"], ["report", "--help"]])
def test_a_full_standard_output_is_a_failure(arguments):
    assert "No space left" in perflame(*arguments, wrapper=["sh", "-c", '"$@" > /dev/full', "-"], status=1).stderr


def test_a_binary_that_does_not_fit_in_memory_is_an_error(version, tmp_path):
    require(not sanitizer_flags(), Lack.BUILD_OPTIONS, "a sanitizer needs terabytes of address space")
    program = Path(shutil.copy(version("first"), tmp_path / "app"))
    os.truncate(program, GIGABYTE)
    recording = Recording()
    recording.map_binary(1, program, build_id=build_id(program))
    recording.sample(1, [BASE + 0x1100])
    limit = ["prlimit", f"--as={300_000 << 10}"]
    said = perflame("report", recording.save(tmp_path), wrapper=limit, status=1).stderr
    assert f"{program}: cannot read it: out of memory" in said and "not found" not in said
    assert "out of memory" in record(tmp_path, "./app", wrapper=limit, status=1).stderr


@pytest.mark.parametrize("name", ["out.svg", "out.html"])
def test_a_picture_is_whole_or_an_error_when_memory_runs_out(tmp_path, name):
    require(not sanitizer_flags(), Lack.BUILD_OPTIONS, "a sanitizer needs terabytes of address space")
    chance = random.Random(1)
    (tmp_path / "stacks").write_text("".join(f"main;f{chance.randbytes(750).hex()} 1\n" for _ in range(3000)))
    command, pictures, statuses = ["flame", "-j1", "stacks", "-o", name], set(), set()
    for limit in [*range(20 << 20, 64 << 20, 4 << 20), GIGABYTE]:
        done = perflame(*command, cwd=tmp_path, wrapper=["prlimit", f"--as={limit}"], status=(0, 1))
        statuses.add(done.returncode)
        if done.returncode == 0:
            pictures.add((tmp_path / name).read_bytes())
    assert statuses == {0, 1} and len(pictures) == 1


@pytest.mark.parametrize("limit", ["nofile", "as"])
def test_under_any_limit_the_answer_is_right_or_an_error(version, tmp_path, limit):
    require(not sanitizer_flags(), Lack.BUILD_OPTIONS, "a sanitizer needs descriptors and address space of its own")
    record(tmp_path, version("first"))
    whole, statuses = perflame("fold", "--lines", cwd=tmp_path).stdout, set()
    for value in range(4, 12) if limit == "nofile" else range(12 << 20, 120 << 20, 3 << 20):
        done = perflame("fold", "--lines", cwd=tmp_path, wrapper=["prlimit", f"--{limit}={value}"], status=(0, 1))
        assert done.stdout == whole if done.returncode == 0 else re.search("out of memory|open files", done.stderr)
        statuses.add(done.returncode)
    assert 0 in statuses


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_ctf_export_has_cleaned_up_when_it_ends(tmp_path, number):
    """The helper that removes the folder is held up, as it may be on a busy machine."""
    with started(PERFLAME, "convert", "-", "--to", "ctf", "-o", tmp_path / "out", start_new_session=True) as process:
        wait_until(lambda: state_of(process.pid) == "S" and any(tmp_path.glob("*/*")))
        sweeper = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        os.kill(sweeper, signal.SIGSTOP)
        os.killpg(process.pid, number)
        time.sleep(0.1)
        has_waited = process.poll() is None
        os.kill(sweeper, signal.SIGCONT)
        assert has_waited and process.wait() == -number and not list(tmp_path.iterdir())


def test_a_folder_that_is_not_ours_is_never_removed(version, tmp_path):
    for name in ("perf.data.symbols", "perf.data.old.symbols"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "notes").write_text(name)
    for _ in range(4):
        record(tmp_path, version("other", milliseconds=20))
    assert len(list(tmp_path.glob("*/notes"))) == 2


def test_a_library_that_is_overwritten_every_few_milliseconds_keeps_its_names(build, version, tmp_path):
    versions = [version(name, *LIBRARY, milliseconds=8) for name in ("first", "other", "third")]
    record(tmp_path, build("versions.c"), tmp_path / "plugin.so", *versions * 40)
    stacks = fold(tmp_path / "perf.data")
    assert [stacks.share("run", name) for name in ("first", "other", "third")] == pytest.approx([0.3] * 3, abs=0.07)


def test_a_files_version_is_in_a_block_that_perf_passes_over(version, tmp_path):
    record(tmp_path, version("first", *NO_ID))
    assert b"PFFV\x01\x00\x10\x00" in (tmp_path / "perf.data").read_bytes()
    mappings = tool("perf", "script", "--show-mmap-events", cwd=tmp_path, env=BARE)
    assert int(re.search(r" (\d+)\]: r-xp \S*/versions\n", mappings)[1]) < 1 << 32

"""Finding the right file, or none."""

import http.server
import os
import re
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

from support.binaries import build_id, functions, sections
from support.skips import Lack, require, succeeds
from support.synthetic import BASE, CALLCHAIN, REGISTERS, STACK, USUAL, Event, Recording
from support.tools import doctor, fold, need, perflame, tool


def is_named(stacks):
    return stacks.share("main", "split") > 0.95 and stacks.share("spin", "count_to") > 0.8


@pytest.fixture(scope="module")
def stripped(known, record, tmp_path_factory):
    """A stripped program with a debug link, its recording, and its debug file, which is where nobody looks."""
    program = tmp_path_factory.mktemp("stripped") / "known"
    debug = tmp_path_factory.mktemp("hidden") / "known.dbg"
    tool("objcopy", "--only-keep-debug", known, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", known, program)
    return program, record(program, "split"), debug


def place(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, destination))


def by_build_id(path):
    digits = build_id(path)
    return f".build-id/{digits[:2]}/{digits[2:]}"


def test_a_stripped_binary_has_one_frame_per_function(known, stripped):
    stacks = fold(stripped[1])
    main, split, heavy = (f"[known+{functions(known)[name][0]:#x}]" for name in ("main", "split", "heavy"))
    assert stacks.share(main, split, heavy) == pytest.approx(0.75, abs=0.06)
    assert "is stripped" in stacks.warnings


@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_debug_link(stripped, folder):
    program, path, debug = stripped
    copy = place(debug, program.parent / folder / debug.name)
    stacks = fold(path)
    copy.unlink()
    assert is_named(stacks) and not stacks.warnings


def test_a_debug_folder(stripped, tmp_path):
    program, path, debug = stripped
    place(debug, tmp_path / "ids" / f"{by_build_id(program)}.debug")
    assert is_named(fold(path, "--debug-dir", tmp_path / "ids"))
    assert is_named(fold(path, "--debug-dir", debug.parent))
    place(debug, tmp_path / "root/usr/lib/debug" / f"{by_build_id(program)}.debug")
    assert is_named(fold(path, "--symfs", tmp_path / "root"))


def test_another_builds_debug_file_is_refused(stripped, known_with_frame_pointers, tmp_path):
    place(known_with_frame_pointers, tmp_path / "known.dbg")
    stacks = fold(stripped[1], "--debug-dir", tmp_path)
    assert "heavy" not in stacks.names()
    assert "known.dbg: its build id is not the recorded one" in stacks.warnings


def test_a_debug_link_without_build_ids_is_checked_by_its_sum(build, record, tmp_path):
    program, debug = tmp_path / "known", tmp_path / "known.debug"
    tool("objcopy", "--only-keep-debug", build("known.c", "-Wl,--build-id=none"), debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", build("known.c", "-Wl,--build-id=none"), program)
    path = record(program, "split")
    assert is_named(fold(path))
    debug.write_bytes(debug.read_bytes() + b"changed")
    assert "checksum" in fold(path).warnings and "heavy" not in fold(path).names()


def test_mini_debug_info(known, record, tmp_path):
    tool("objcopy", "--only-keep-debug", known, tmp_path / "mini")
    tool("objcopy", "--strip-debug", tmp_path / "mini")
    tool("xz", tmp_path / "mini")
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", known, tmp_path / "known")
    assert fold(record(tmp_path / "known", "split")).share("main", "split", "heavy") > 0.6


def test_perfs_cache_serves_a_binary_that_has_gone(known, record, tmp_path):
    program = place(known, tmp_path / "known")
    path = record(program, "split")
    program.unlink()
    assert is_named(fold(path, env={"HOME": path.parent}))


def test_debug_info_alone_gives_names(known_with_frame_pointers, record, tmp_path):
    program = place(known_with_frame_pointers, tmp_path / "known")
    path = record(program, "split", graph="fp")
    (tmp_path / by_build_id(program)).parent.mkdir(parents=True)
    tool("objcopy", "--only-keep-debug", program, tmp_path / f"{by_build_id(program)}.debug")
    program.unlink()
    assert is_named(fold(path, "--debug-dir", tmp_path))


@pytest.mark.parametrize("options", [(), ("--no-buildid",)])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_rebuilt_binary_is_refused_and_the_search_goes_on(build, known, record, tmp_path, options, in_place):
    program = place(known, tmp_path / "known")
    path = record(program, "split", options=options)
    assert is_named(fold(path))
    if not in_place:
        program.unlink()
    time.sleep(0.02)
    place(build("known.c", "-O1"), program)
    stacks = fold(path)
    assert not stacks.names() & set(functions(known)) - {"_start"}
    assert f"not using {program}" in stacks.warnings
    assert next(module for module in doctor(path)["modules"] if module["name"] == "known")["state"] == "refused"
    place(known, tmp_path / "root" / program.relative_to("/"))
    assert is_named(fold(path, "--symfs", tmp_path / "root"))


def test_a_copy_without_a_build_id_must_have_the_size_that_was_mapped(build, known, record, tmp_path):
    program = place(known, tmp_path / "known")
    path = record(program, "split", options=("--no-buildid",))
    program.unlink()
    place(build("templates.cc"), tmp_path / "root" / program.relative_to("/"))
    assert "not the size that was mapped" in fold(path, "--symfs", tmp_path / "root").warnings


def test_a_copy_that_was_checked_only_by_its_size_gets_a_notice(known, record, tmp_path):
    path = record(known, "split", options=("--no-buildid",))
    place(known, tmp_path / known.relative_to("/"))
    assert "only their size was checked" in perflame("fold", path, "--symfs", tmp_path).stderr


def test_a_binary_that_was_replaced_during_the_recording_is_refused(build, known, record, tmp_path):
    """perf reads build ids as it ends, so it has the new file's."""
    program = place(known, tmp_path / "known")
    path = record("sh", "-c", f"{program} split; sleep 0.1; cp {build('known.c', '-O1')} {program}; sleep 0.1")
    stacks = fold(path)
    assert "heavy" not in stacks.names() and "replaced during the recording" in stacks.warnings


def test_a_stripped_copy_does_not_hide_the_original(known, record, tmp_path):
    path = place(record(known, "split"), tmp_path / "perf.data")
    copy = place(known, tmp_path / "perf.data.symbols/build-id" / build_id(known) / "binary")
    tool("strip", copy)
    assert is_named(fold(path))


def test_links_are_resolved_inside_symfs(known, record, tmp_path):
    program = place(known, tmp_path / "bin" / "known")
    path = record(program, "split")
    root = tmp_path / "root"
    place(known, root / "opt" / "real")
    program.unlink()
    (root / tmp_path.relative_to("/")).mkdir(parents=True)
    (root / program.parent.relative_to("/")).symlink_to("/opt")
    (root / "opt" / "known").symlink_to("../../../../../../opt/real")
    assert is_named(fold(path, "--symfs", root))
    (root / "opt" / "real").unlink()
    (root / "opt" / "real").symlink_to(known)  # outside the root
    assert "heavy" not in fold(path, "--symfs", root).names()


def test_a_fifo_in_a_binarys_place_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    recording = Recording()
    for number, path in enumerate([tmp_path / "fifo", "/dev/urandom", tmp_path]):
        recording.map(1, BASE + 4096 * number, 4096, path)
        recording.sample(1, [BASE + 4096 * number])
    assert fold(recording.save(tmp_path), timeout=10).names() == {"[fifo]", "[urandom]", f"[{tmp_path.name}]"}


def names_at(program, addresses, folder, *options):
    """Each address has one bit of the weights, and a period over 2^56 counts as damaged, so there may be only 57."""
    recording = Recording(Event(fields=USUAL & ~CALLCHAIN))
    recording.map_binary(1, program, build_id=build_id(program))
    for number, address in enumerate(addresses):
        recording.sample(1, [BASE + address], period=1 << number)
    stacks = fold(recording.save(folder), *options, weight="period")
    return [next(stack for stack, weight in stacks.items() if weight >> i & 1) for i in range(len(addresses))]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ()),
        ("gcc", ("-Wl,-z,now",)),
        ("gcc", ("-fcf-protection", "-Wl,-z,ibtplt")),
        ("clang", ("-fuse-ld=lld", "-fPIE", "-pie")),
        ("aarch64-linux-gnu-gcc", ()),
    ],
)
def test_plt_stubs_have_the_names_that_objdump_gives(build, tmp_path, compiler, flags):
    program = build("known.c", *flags, compiler=compiler)
    listing = tool(compiler.replace("gcc", "objdump") if "aarch64" in compiler else "objdump", "-d", program)
    stubs = re.findall(r"^([0-9a-f]+) <(\w+@plt)>:", listing, re.MULTILINE)
    assert len(stubs) > 8
    for within in (0, 4):
        found = names_at(program, [int(address, 16) + within for address, _ in stubs], tmp_path)
        assert found == [(name,) for _, name in stubs]


def test_a_sample_in_a_stub_without_cfi_keeps_its_caller(build, tmp_path):
    program = build("known.c", "-fuse-ld=lld", "-fPIE", "-pie", compiler="clang")
    stub = int(re.search(r"^([0-9a-f]+) <raise@plt>:", tool("objdump", "-d", program), re.MULTILINE)[1], 16)
    recording = Recording(Event(fields=USUAL | REGISTERS | STACK, registers=0b111 << 6))
    recording.map_binary(1, program, build_id=build_id(program))
    returns_to = BASE + functions(program)["_start"][0] + 8
    for within, stack in [(0, [returns_to]), (11, [3, returns_to])]:  # before and after it pushes its number
        address = BASE + stub + within
        recording.sample(1, [address], registers=[0, 0x7000, address], copy=recording.words(stack))
    assert fold(recording.save(tmp_path)) == {("_start", "raise@plt"): 2}


def test_libc_aliases_get_the_public_name(tmp_path):
    libc = Path(tool("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    exported = {
        row[2].split("@")[0]: int(row[0], 16)
        for row in map(str.split, tool("nm", "-D", "--defined-only", libc).splitlines())
    }
    wanted = ["malloc", "free", "calloc", "read", "write", "printf", "getpid", "fopen", "clock_gettime"]
    bare = tmp_path / "libc.so.6"
    tool("objcopy", "-R", ".gnu_debuglink", libc, bare)
    bare.write_bytes(bare.read_bytes().replace(bytes.fromhex(build_id(libc)), bytes(range(1, 21))))
    for library in (libc, bare):  # with its debug symbols, where they are installed, and without
        assert names_at(library, [exported[name] for name in wanted], tmp_path, "--no-inline") == [
            (name,) for name in wanted
        ]


def test_debians_debug_package_gives_inlined_frames(tmp_path):
    libc = Path(tool("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    debug = Path("/usr/lib/debug") / f"{by_build_id(libc)}.debug"
    if not debug.exists():
        pytest.skip("libc6-dbg is not installed")
    start, size = functions(debug)["__libc_malloc"]
    assert ("malloc", "tcache_get") in names_at(libc, range(start, start + size, size // 55 + 1), tmp_path)


def test_debuginfod_serves_debug_info_and_binaries(stripped, record, tmp_path, root):
    """The server listens on every interface, so it gets a network namespace that has only loopback."""
    program = place(stripped[0], tmp_path / "known")
    path = record(program, "split")
    place(stripped[2], tmp_path / "served" / "known.debug")
    program.rename(tmp_path / "served" / "known")
    script = f"""ip link set lo up
        env -u DEBUGINFOD_URLS {need("debuginfod")} -p 8002 -d :memory: -F served >/dev/null 2>&1 &
        trap 'kill -9 $!' EXIT
        for part in debuginfo executable; do
            for try in $(seq 200); do
                DEBUGINFOD_CACHE_PATH=probe$try debuginfod-find $part {build_id(stripped[0])} >/dev/null 2>&1 && break
                sleep 0.05
            done
        done
        "$@"
    """
    environment = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}
    require(succeeds("unshare", "--net", need("ip"), "link", "set", "lo", "up"), Lack.NAMESPACES)
    stacks = fold(path, env=environment, cwd=tmp_path, wrapper=["unshare", "--net", "bash", "-c", script, "-"])
    assert is_named(stacks) and not stacks.warnings


@pytest.mark.unsanitized
def test_debug_info_that_never_comes_costs_no_later_program_its_stacks(build, record, tmp_path):
    need("debuginfod")
    programs = [place(build("known.c", f"-Wl,--build-id=0x{digit * 40}"), tmp_path / digit) for digit in "12"]
    for program in programs:
        tool("strip", "--strip-debug", program)
    path = record("sh", "-c", '"$0" split; "$1" split', *programs)
    served = {f"/buildid/{build_id(program)}/executable": program.read_bytes() for program in programs}
    for program in programs:
        program.unlink()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in served:
                self.rfile.read()  # until the client gives up
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(served[self.path])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
            "DEBUGINFOD_TIMEOUT": "1",
        }
        stacks = fold(path, "--comm", "1,2", "--jobs", 1, env=environment)
        server.shutdown()
    assert "no server answered in time" in stacks.warnings and stacks.share("main", "split") > 0.9


@pytest.mark.unsanitized
def test_a_silent_debuginfod_costs_one_bounded_wait(stripped, tmp_path):
    need("debuginfod")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": tmp_path,
        }
        stacks = fold(stripped[1], env=environment, timeout=20)
    assert "no server answered in time" in stacks.warnings
    assert stacks == fold(stripped[1])


def test_the_remedy_for_a_packaged_binary_names_its_package(tmp_path):
    require(Path("/var/lib/dpkg/info/coreutils.list").exists(), Lack.DEBIAN)
    program = Path("/usr/bin/sort")
    names_at(program, [sections(program)[".text"][0] + 4000], tmp_path)
    assert "sudo apt install coreutils-dbgsym" in perflame("doctor", tmp_path / "perf.data").stdout

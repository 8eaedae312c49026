import functools
import os
import platform
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import skips
from support.processes import PRIORITY
from support.runtimes import WAYS, Recorder
from support.skips import Lack, kernel_opens_perf_events, require, succeeds
from support.terminal import Terminal
from support.tools import BARE, PERFLAME, PROGRAMS, ROOT, need, perflame, tool
from support.tracepoints import require_tracefs

FRAME_POINTERS = ("-fno-omit-frame-pointer",)


def pytest_configure(config):
    config.pluginmanager.register(skips)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("sanitized_once") and item.function in seen:
            item.add_marker(pytest.mark.unsanitized)
        seen.add(item.function)


def pytest_sessionstart(session):
    # A worker inherits the signals from here. It cannot set them, for it does not always run on its main thread.
    if hasattr(session.config, "workerinput"):
        return
    # A shell's background jobs ignore the first, nohup ignores the second, and all that we start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    session.maps_before = set(Path("/tmp").glob("perf-*.map"))


def pytest_sessionfinish(session):
    """Recorded runtimes leave their maps in /tmp, and any worker may need them until the last has finished."""
    if hasattr(session.config, "workerinput"):
        return
    for litter in set(Path("/tmp").glob("perf-*.map")) - session.maps_before:
        if litter.lstat().st_uid == os.geteuid() and not Path("/proc", litter.stem.removeprefix("perf-")).exists():
            litter.unlink()


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles one of tests/programs, once for each set of flags. Copy the result before changing it."""

    @functools.cache
    def compile_program(source, *flags, compiler=None):
        source = PROGRAMS / source
        output = tmp_path_factory.mktemp("build") / source.stem
        if source.suffix == ".rs":
            tool("rustc", "-O", "-g", *flags, source, "-o", output)
        else:
            compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
            tool(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags, source, "-o", output, cwd=output.parent)
        return output

    return compile_program


@pytest.fixture(scope="session")
def recorder():
    """Skips the test unless the kernel lets the test programs be recorded."""
    require(platform.machine() == "x86_64", Lack.X86_64)
    require(kernel_opens_perf_events(), Lack.PERF_EVENTS)


@pytest.fixture(scope="session")
def perf(recorder):
    """The start of a command line that records."""
    return [need("perf"), "record", "-q", "--no-bpf-event"]


@pytest.fixture(scope="session")
def record(perf, tmp_path_factory):
    """Records a command with perf, once for each command and set of options, and gives the file."""

    @functools.cache
    def run(*command, graph="dwarf", options=(), event="cpu-clock"):
        folder = tmp_path_factory.mktemp("recording")
        options = ["-F", "999", "-m", "256", "-e", event, *(["--call-graph", graph] if graph else []), *options]
        done = subprocess.run([*perf, *options, "--", *command], cwd=folder, env={**BARE, "HOME": folder}, timeout=120)
        assert done.returncode == 0
        return folder / "perf.data"

    return run


@pytest.fixture(scope="session")
def ours(recorder, tmp_path_factory):
    """As `record`, but with perflame's recorder."""

    @functools.cache
    def run(*command, options=()):
        folder = tmp_path_factory.mktemp("recording")
        perflame("record", *(() if "-e" in options else ("-e", "cpu-clock")), *options, "--", *command, cwd=folder)
        return folder / "perf.data"

    return run


@pytest.fixture(scope="session")
def release():
    """The last release's program, built from git history."""
    require(succeeds(need("git"), "-C", ROOT, "cat-file", "-e", "5c12acc"), Lack.GIT_HISTORY)
    return tool(str(ROOT / "scripts/build-release")).strip()


@pytest.fixture(scope="session")
def known(build):
    return build("known.c")


@pytest.fixture(scope="session")
def known_with_frame_pointers(build):
    return build("known.c", *FRAME_POINTERS)


@pytest.fixture(scope="session")
def costs(build):
    """It has no debug info, so that time in inlined code is its functions' own."""
    return build("costs.c", "-g0")


@pytest.fixture(scope="session")
def waits(build):
    return build("waits.c")


@pytest.fixture(scope="session")
def delayed(recorder, build, tmp_path_factory):
    """Records delays.c for one cause. Gives the file, and the program's times for its slow and its other calls."""

    @functools.cache
    def run(cause, milliseconds=100):
        require_tracefs()
        require(Path("/sys/bus/event_source/devices/uprobe").exists(), Lack.UPROBES)
        folder = tmp_path_factory.mktemp("recording")
        command = ["record", "--sched", "--trace", "handle", build("delays.c"), cause, milliseconds]
        done = perflame(*command, cwd=folder, wrapper=PRIORITY)  # so that no other call is preempted for as long
        times = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
        delays, others = ([time for time, is_slow in times if is_slow == wanted] for wanted in (1, 0))
        least_time = 0.9 * len(delays) * milliseconds * 1e6
        return SimpleNamespace(path=folder / "perf.data", delays=delays, others=others, least_time=least_time)

    return run


@pytest.fixture(scope="session")
def wasm(tmp_path_factory):
    module = tmp_path_factory.mktemp("wasm") / "spin.wasm"
    flags = ["--target=wasm32", "-O1", "-nostdlib", "-Wl,--no-entry,--export=wasm_entry"]
    tool("clang", *flags, PROGRAMS / "wasm.c", "-o", module)
    return module


@pytest.fixture(scope="session")
def new_python():
    found = subprocess.run("which -a python3.12 python3.13 python3.14", shell=True, capture_output=True, text=True)
    working = [name for name in found.stdout.split() if succeeds(name, "-V")]
    if not working:
        pytest.skip("Python 3.12 or later is not installed")
    return tool(working[0], "-c", "import sys; print(sys.executable)").strip()


@pytest.fixture(scope="session")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    tool("javac", "-d", folder, PROGRAMS / "Spins.java")
    return folder


@pytest.fixture
def container(build, tmp_path, root):
    """The tiny JIT as pid 1 of its own mount and pid namespaces, over an overlay. Gives it and its pid here."""
    for folder in ("image/app", "image/tmp", "image/old", "upper", "work", "merged"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(build("jit.c", "-static"), tmp_path / "image/app/server")
    mount = "mount -t overlay overlay -o lowerdir=image,upperdir=upper,workdir=work merged"
    script = f"{mount} && cd merged && {need('pivot_root')} . old && exec /app/server serve"
    command = [need("unshare"), "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=BARE, text=True, **pipes) as process:
        if process.stdout.readline() != "ready\n":
            require(False, Lack.NAMESPACES, process.stderr.read().strip())
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            yield process, children.read().strip()


@pytest.fixture
def root():
    require(os.geteuid() == 0, Lack.ROOT)


@pytest.fixture
def mount_namespace(root):
    """The start of a command line whose mounts are its own."""
    command = [need("unshare"), "--mount"]
    require(succeeds(*command, "mount", "-t", "tmpfs", "none", "/tmp"), Lack.NAMESPACES)
    return command


@pytest.fixture
def tracefs():
    require_tracefs()


@pytest.fixture
def as_user(recorder):
    """The start of a command line that runs without privileges."""
    require(Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() == "2", Lack.DEFAULT_PARANOIA)
    return [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


@pytest.fixture
def public_folder():
    """A folder that any user may write to, with a copy of perflame."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        shutil.copy(PERFLAME, name)
        yield Path(name)


@pytest.fixture
def sandbox(recorder, build):
    """The start of a command line that runs with perf_event_open forbidden."""
    require(succeeds(need("strace"), "-o", os.devnull, "true"), Lack.PTRACE)
    return [build("sandbox.c")]


SANITIZED_WAYS = ("started", "user-attached", "ptrace")  # Together they reach the code of the others.


@pytest.fixture(
    params=[way if way in SANITIZED_WAYS else pytest.param(way, marks=pytest.mark.unsanitized) for way in WAYS]
)
def any_way(request):
    """A recorder for each way in which a user can record a runtime."""
    return Recorder(request, request.param)


@pytest.fixture
def own(request):
    """Records a runtime as whoever runs the tests."""
    return Recorder(request, "own")


@pytest.fixture(params=["started", "user-started"])
def any_user(request):
    return Recorder(request, request.param)


@pytest.fixture(scope="session")
def corpus():
    folder = Path(os.environ.get("PERFLAME_CORPUS", ROOT.parent / "shared" / "data"))
    require(folder.is_dir(), Lack.CORPUS)
    return folder


@pytest.fixture
def terminal(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("tmux"))
    yield terminal
    terminal.call("kill-server")

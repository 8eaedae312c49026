"""Java frames, read from HotSpot without its help."""

import functools
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.runtimes import Recorder, check_shares, in_order, is_nearly_all, jni_headers, versions
from support.skips import Lack, require
from support.tools import BARE, PROGRAMS, Stacks, complete_share, fold, need, perflame, tool

pytestmark = pytest.mark.runtimes

SOURCES = PROGRAMS / "java"
EXACT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
NO_INLINING = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Known*::*")
TIERS = {
    "default": (),
    "exact": EXACT,
    "interpreter": ("-Xint",),
    "c1": ("-XX:TieredStopAtLevel=1", *NO_INLINING),
    "c2": ("-XX:-TieredCompilation", *NO_INLINING),
    "adapters": (*NO_INLINING, "-XX:CompileCommand=exclude,Known*::area", "-XX:CompileCommand=exclude,Known::outward"),
}

# All that Known.work can call, without the frames of the JDK and of the VM.
CHAINS = [
    "Known.shares Known.heavy Known.spin",
    "Known.shares Known.light Known.spin",
    "Known.calls Known$Circle.area Known.round",
    "Known.calls Known$Square.area Known.many",
    "Known.calls Known$Line.area",
    "Known.stubs Known.copy",
    "Known.stubs Known.sine",
    "Known.stubs Known.allocate",
    "Known.stubs Known.locked Known$$Lambda.applyAsLong Known.lambda$static$0 Known.spin",
    "Known.catcher Known.passer Known.thrower",
    "Known.jni Known.outward Java_Known_outward native_spin",
    "Known.jni Known.outward Java_Known_outward Known.callback Known.spin",
]


@pytest.fixture(params=versions("java", "/usr/bin/java"))
def java(request):
    need("java")
    return request.param


@functools.cache
def version_of(java):
    return int(re.match(r"\S+ (\d+)", tool(java, "--version"))[1])


@pytest.fixture(scope="session")
def classes(tmp_path_factory, build):
    """The compiled programs, and their library."""
    folder = tmp_path_factory.mktemp("classes")
    tool("javac", "--release", 11, "-d", folder, *SOURCES.glob("*.java"))
    library = build("java/native.c", "-shared", "-fPIC", *jni_headers())
    return [*folder.iterdir(), library]


@pytest.fixture
def started(request):
    return Recorder(request, "user-started")


def record(recorder, classes, java, *arguments, options=()):
    recorder.copy(*classes)
    library = recorder.folder / "native"
    return recorder.record(java, "-XX:-UsePerfData", "-Xmx64m", "-cp", ".", *arguments, library, options=options)


def only(pattern, stacks):
    """Keeps the frames that match, and the stacks that have any."""
    kept = Stacks()
    for stack, weight in stacks.items():
        kept[tuple(name for name in stack if re.match(pattern, name))] += weight
    return kept.where(bool)


def check_chains(path):
    """Gives the stacks under Known.work. Nearly all must be whole and named, and all of those possible."""
    stacks = fold(path).where(lambda stack: any(name.startswith("Known") for name in stack))
    stacks = stacks.where(lambda stack: "Known.<clinit>" not in stack)
    sound = stacks.through("call_stub", "Known.main").where(
        lambda stack: stack[0] != "[truncated]" and not any(name.startswith("[HotSpot") for name in stack)
    )
    possible = {tuple(chain.split()[:depth]) for chain in CHAINS for depth in range(6)}
    worked = only(r"Known(?!\.warmUp)|Java_Known|native_spin", sound)
    impossible = worked.where(
        lambda stack: stack[:2] not in {("Known.main",), ("Known.main", "Known.work")} or stack[2:] not in possible
    )
    assert not impossible, dict(impossible)
    assert stacks.total() > 60 and is_nearly_all(sound.total(), stacks.total()), stacks - sound
    return sound.through("Known.main", "Known.work")


def line_of(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// line: {mark}"))


def test_chains_and_shares_in_every_way(any_way, classes, java):
    output = record(any_way, classes, java, "-XX:+DisableAttachMechanism", "Known", "shares", "800")
    assert re.fullmatch(r"\d+\n\d+\n", output)
    stacks = check_chains(any_way.path)
    counts = [stacks.through("Known.shares", name).total() for name in ("Known.heavy", "Known.light")]
    check_shares(counts, [int(line) for line in output.split()])
    assert any_way.messages.count("-XX:+DebugNonSafepoints") == 1


@pytest.mark.parametrize("tier", TIERS)
def test_short_calls_stubs_and_jni_in_every_tier(started, classes, java, tier):
    record(started, classes, java, *TIERS[tier], "Known", "mixed", "700", options=("-F", "4999"))
    stacks = check_chains(started.path)
    # Where the throw is inlined into its handler, it is only a jump.
    assert tier in ("default", "exact") or stacks.through("Known.catcher", "Known.passer")
    truncated = fold(started.path).through("[truncated]")
    for stub in ("ExceptionBlob", "rethrow", "unwind_exception", "handle_exception"):
        assert not in_order(truncated, stub)
    assert stacks.through("Known.jni", "Known.outward", "Java_Known_outward", "native_spin")
    assert stacks.through("call_stub", "Known.callback")
    # By default the lambda is inlined, and has no safepoint that would show it.
    assert tier == "default" or stacks.through("Known.locked", "Known$$Lambda.applyAsLong", "Known.lambda$static$0")
    assert stacks.share("Interpreter") < 0.05
    if tier in ("interpreter", "exact"):
        assert "DebugNonSafepoints" not in started.messages
    elif tier == "adapters":
        assert stacks.through("Known.calls", "I2C/C2I adapters")
    elif tier != "default":
        assert stacks.through("Known.calls", "vtable chunks")


@pytest.mark.parametrize("flags", [EXACT, ("-Xint",)], ids=["compiled", "interpreted"])
def test_inlining_and_lines(started, classes, java, flags):
    record(started, classes, java, *flags, "Known", "shares", "500")
    assert "DebugNonSafepoints" not in started.messages
    heavy = only("Known", fold(started.path, "--lines")).where(lambda stack: "Known.heavy" in "".join(stack))
    lines = [f"Known.{name} (Known.java:{line_of('Known.java', name)})" for name in ("shares", "heavy", "spin")]
    assert heavy.share(*lines) > 0.97
    calls = fold(started.path, "--no-inline").through("Known.main", "Known.work")
    assert (calls.share("Known.heavy", "Known.spin") > 0.5) == ("-Xint" in flags)


def test_a_loop_without_safepoints_is_not_blamed_on_the_next_call(started, classes, java):
    """The serial collector needs no polls in counted loops. Known.shares asks for the time after each of its loops."""
    record(started, classes, java, "-XX:+UseSerialGC", "Known", "shares", "500")
    assert check_chains(started.path).share("sun.management.ThreadImpl.getCurrentThreadCpuTime") < 0.1


def test_javac(started, java):
    started.copy(*SOURCES.glob("*.java"))
    started.record(
        java, "-XX:-UsePerfData", "com.sun.tools.javac.Main", *(path.name for path in SOURCES.glob("*.java"))
    )
    assert complete_share(started.path) >= 0.99
    stacks = fold(started.path)
    assert stacks.share(f"[HotSpot {version_of(java)}]") < 0.01
    assert stacks.share("com.sun.tools.javac.main.JavaCompiler.compile") > 0.1
    assert stacks.where(lambda stack: any(name.startswith("CompileBroker::") for name in stack))
    assert not [name for name in stacks.names() if re.search(r"^[^[].*\+0x|\$\$Lambda\$\d", name)]


@pytest.mark.unsanitized  # A slower recorder affords fewer stops. The next test reaches the same reader.
def test_a_stack_that_outgrows_its_copy(request, classes, java):
    recorder = Recorder(request, "started")
    record(recorder, classes, java, "-Xint", "Known", "deep", "500")
    stacks = fold(recorder.path).through("Known.descend", "Known.spin")
    whole = stacks.through("Known.work", *["Known.descend"] * 2001, "Known.spin")
    assert whole.total() > 0.5 * stacks.total()  # A stop needs a free CPU.
    assert all(stack[0] == "[truncated]" for stack in stacks - whole)


def test_a_deep_stack_where_threads_may_not_be_stopped(request, classes, java):
    """Our own tracer takes the place that perflame would need."""
    recorder = Recorder(request, "started")
    recorder.copy(*classes)
    tracer = [need("strace"), "-f", "-o", "/dev/null", "-e", "trace=none"]
    recorder.record(*tracer, java, "-XX:-UsePerfData", "-Xint", "Known", "steady", "1500")
    stacks = fold(recorder.path).through("Known.stay", "Known.spin")
    assert stacks.share("Known.main", "Known.work", *["Known.stay"] * 2001, "Known.spin") > 0.1  # The rest warms up.


def test_a_vm_that_is_created_long_after_its_library_was_loaded(started, build, java):
    home = Path(java).resolve().parents[1]
    started.copy(build("java/late_vm.c", *jni_headers()))
    started.record("./late_vm", next(home.glob("lib/**/server/libjvm.so")))
    assert "only native frames" not in started.messages
    assert fold(started.path).through("call_java").share("call_stub", "java.lang.Long.toString") > 0.5


def test_a_class_that_takes_the_memory_of_an_unloaded_one(started, classes, java):
    record(started, classes, java, "Changes", "unload")
    stacks = only(r"Changes.(left|rite|Left|Rite)", fold(started.path)).where(lambda stack: len(stack) > 1)
    right = [
        stacks.through(f"Changes.{name}", f"Changes${name.title()}.applyAsLong").total() for name in ("left", "rite")
    ]
    assert min(right) > 0.2 * stacks.total() and is_nearly_all(sum(right), stacks.total()), stacks


def test_a_deoptimised_frame_keeps_its_inlined_methods(started, classes, java):
    flags = ["-Xbatch", "-XX:CompileCommand=dontinline,Changes::invalidate"]
    record(started, classes, java, *flags, "Changes", "deoptimise")
    chain = [f"Changes.{name}" for name in ("main", "deoptimise", "optimist", "inner", "invalidate", "afterwards")]
    stacks = fold(started.path).through(chain[-1])
    assert is_nearly_all(stacks.through(*chain).total(), stacks.total())
    assert fold(started.path, "--no-inline").through(chain[-1]).share("Changes.inner") == 0


def test_virtual_threads_are_whole_or_marked(started, classes, java):
    require(version_of(java) >= 21, Lack.TOOL_VERSION)
    record(started, classes, java, "Changes", "virtual")
    stacks = fold(started.path)
    whole = stacks.through("Changes.task").through("jdk.internal.vm.Continuation.run")
    assert whole.through("Changes.beforeYield").total() >= 0.99 * stacks.through("Changes.beforeYield").total() > 0
    # After a yield, the VM leaves outer frames on the heap until they are returned to.
    resumed = stacks.through("Changes.afterYield", "Known.light")
    cut = resumed - whole.through("Changes.task", *["Changes.afterYield"] * 6, "Known.light")
    assert resumed and all(stack[0] == "[truncated]" for stack in cut)


def test_the_program_sees_no_difference(recorder, tmp_path, java):
    for arguments, status in ((["-version"], 0), (["-XX:+NoSuchFlag", "-version"], 1)):
        alone = subprocess.run([java, *arguments], env=BARE, capture_output=True, text=True)
        perflame("record", "--", "sh", "-c", '"$@" 2>stderr', "sh", java, *arguments, cwd=tmp_path, status=status)
        assert alone.returncode == status and (tmp_path / "stderr").read_text() == alone.stderr


def test_garbage_neither_crashes_nor_stalls_the_recorder(started, classes, java):
    start = time.monotonic()
    record(started, classes, java, "-Xbatch", "Vandal", "90")
    assert time.monotonic() - start < 60
    stacks = fold(started.path).through("spin_in_ruins")
    assert stacks.total() > 500
    assert 0 < stacks.share("Vandal.main", "Vandal.compiled", "Vandal.inlined", "Vandal.ruinCopies") < 0.95


@pytest.mark.parametrize(("version", "problem"), [("1.8.0_452", "too old"), ("99.0.1", "too new")])
def test_a_version_that_cannot_be_read_says_so(recorder, build, tmp_path, version, problem):
    program = shutil.copy(build("java/other_version.c", "-rdynamic", f'-DVERSION="{version}"'), tmp_path)
    messages = perflame("record", "--", program, cwd=tmp_path).stderr
    assert f"has only native frames, because its version is {problem}" in messages and "DumpPerfMapAtExit" in messages
    assert fold(tmp_path / "perf.data").share("main") > 0.5

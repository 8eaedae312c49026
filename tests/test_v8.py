"""JavaScript frames, read from node with no help from it."""

import functools
import json
import re
import shutil

import pytest

from support.runtimes import Recorder, check_shares, function_of, in_order, is_nearly_all, versions
from support.tools import PROGRAMS, ROOT, Stacks, complete_share, doctor, fold, need, tool

SCRIPTS = PROGRAMS / "node"
SYSTEM_NODE = "/usr/bin/node"
# The first is a shared library. The system's is of another version, and mostly is one static program.
NODES = [
    *versions("node", ROOT / "build/tools/bin/node"),
    pytest.param(SYSTEM_NODE, id="system", marks=pytest.mark.unsanitized),
]
TIERS = {
    "interpreted": ["--jitless"],
    "baseline": ["--always-sparkplug", "--max-optimized-bytecode-size=0", "--no-maglev"],
    "maglev": ["--no-opt"],
    "turbofan": ["--no-maglev"],
}
CHAINS = [("heavy", "tools.inferred", "Shape", "spin", "mix"), ("軽い", "<anonymous>", "spin", "mix")]
SHORT_CHAINS = [
    ("left", "leftLeaf"),
    ("left", "Made"),
    ("right", "rightLeaf"),
    ("right", "generated"),
    ("catcher", "thrower"),
]

pytestmark = pytest.mark.runtimes
each_node = pytest.mark.parametrize("node", NODES)
usual_node = pytest.mark.parametrize("node", NODES[:-1])


@functools.cache
def has_maglev(node):
    return "--maglev-inlining" in tool(node, "--v8-options")


def record(recorder, node, script, *arguments, flags=(), options=()):
    flags = [flag for flag in flags if "maglev" not in flag or has_maglev(node)]
    recorder.copy(SCRIPTS / "harness.cjs", SCRIPTS / script)
    return recorder.record(need(node), *flags, script, *arguments, options=options)


def is_script(name):
    """Whether this is a function of the test's programs, or a frame that could be one but has no name."""
    return ".cjs" in name or ".mjs" in name or name.startswith(("[V8", "[perf-", "[unknown"))


def timed_chains(path):
    """The JavaScript calls in each sample of the harness's timer, which is known by a native frame."""
    chains = Stacks()
    for stack, count in fold(path).items():
        if any("RunTimers" in name for name in stack):
            chains[tuple(function_of(name) for name in stack if is_script(name))] += count
    assert chains.total() > 100
    return chains


def unknown_chains(chains, known):
    whole = [("timed", "work", *chain) for chain in [*known, ("now",)]]
    return chains.where(lambda chain: not any(chain == each[: len(chain)] for each in whole))


def impossible_chains(chains, known):
    """The unknown chains in which every frame has a name."""
    return unknown_chains(chains, known).where(lambda chain: not any(name.startswith("[") for name in chain))


def check_chains(path, known, share=0.995):
    """Nearly all samples must be on the way down one of the known chains, and no other may have only names."""
    chains = timed_chains(path)
    assert not impossible_chains(chains, known)
    others = unknown_chains(chains, known)
    assert is_nearly_all(chains.total() - others.total(), chains.total(), share), others
    count = fold(path).total()
    assert is_nearly_all(round(complete_share(path) * count), count, 0.99)
    return chains


def check_known_shares(recorder, node, flags=()):
    *times, _ = json.loads(record(recorder, node, "chains.cjs", 30000, flags=flags))
    chains = check_chains(recorder.path, CHAINS)
    check_shares([chains.through(chain[0]).total() for chain in CHAINS], times)
    return chains


def line_with(text):
    lines = (SCRIPTS / "chains.cjs").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(text))


@usual_node
def test_chains_and_shares_in_each_way(any_way, node):
    check_known_shares(any_way, node)
    assert "V8" not in any_way.messages


@each_node
@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_has_the_same_names_and_lines(own, node, tier):
    chains = check_known_shares(own, node, TIERS[tier])
    assert chains.share("spin", "mix") > 0.1
    stacks = fold(own.path)
    assert (
        stacks.through("軽い (chains.cjs)") and f"<anonymous> (chains.cjs:{line_with('has no name')})" in stacks.names()
    )
    assert not [name for name in stacks.names() if name.startswith(("Builtins_Interpreter", "Builtins_Ldar"))]
    in_mix = fold(own.path, "--lines", "--focus", "RunTimers").where(
        lambda stack: any("mix (" in name for name in stack)
    )
    for function, comment in (("Shape", "calls spin"), ("mix", "mixes")):
        found = in_mix.where(lambda stack, function=function: any(function_of(name) == function for name in stack))
        right = found.where(lambda stack, comment=comment: f"/chains.cjs:{line_with(comment)})" in ";".join(stack))
        assert right.total() > 0.6 * found.total()


@each_node
def test_inlined_functions_are_marked(own, node):
    record(own, node, "chains.cjs", 30000, flags=TIERS["turbofan"])
    assert fold(own.path).share("mix (chains.cjs)") > 10 * fold(own.path, "--no-inline").share("mix (chains.cjs)")


@each_node
@pytest.mark.parametrize("flags", [["--jitless"], []], ids=["interpreted", "compiled"])
@pytest.mark.sanitized_once
def test_closures_that_die_young(own, node, flags):
    record(own, node, "closures.cjs", flags=[*flags, "--max-semi-space-size=1"])
    known = [("callsRed", "makeRed"), ("callsRed", "red", "litter")]
    known += [tuple(name.replace("Red", "Blue").replace("red", "blue") for name in chain) for chain in known]
    # These are read in time only if the other tests leave the recorder a CPU.
    chains = check_chains(own.path, known, share=0.98)
    check_shares([chains.through(name).total() for name in ("callsRed", "callsBlue")], [1, 1])


@each_node
@pytest.mark.parametrize(
    "flags",
    [TIERS["interpreted"], TIERS["baseline"], ["--max-inlined-bytecode-size=0", "--no-maglev-inlining"]],
    ids=["interpreted", "baseline", "optimized"],
)
def test_short_calls_give_no_impossible_stack(own, node, flags):
    record(own, node, "short_calls.cjs", flags=flags, options=["-F", 10000])
    chains = check_chains(own.path, SHORT_CHAINS)
    assert all(chains.through(*chain) for chain in SHORT_CHAINS)
    # A builtin that has no frame must not take its caller's place.
    lookups = fold(own.path, "--focus", "RunTimers").where(lambda stack: "FindOrderedHashMapEntry" in stack[-1])
    # node's timers use maps too, and a caller may be unnamed.
    lookups = lookups.through("work (short_calls.cjs)").where(
        lambda stack: not any(name.startswith(("[V8", "[perf")) for name in stack)
    )
    assert lookups.total() == lookups.through("rightLeaf (short_calls.cjs)").total() > 0
    throws = in_order(fold(own.path, "--focus", "RunTimers"), "CEntry", "Runtime_UnwindAndFindExceptionHandler")
    assert in_order(throws, "thrower (").total() > 10 and not in_order(throws, "thrower (", "[V8")


def test_samples_that_are_unwound_after_the_exit_skip_no_caller(own):
    """The recorder is stopped for the program's last moments, so it finds no code to tell it of prologues."""
    own.copy(SCRIPTS / "harness.cjs", SCRIPTS / "short_calls.cjs")
    node = f"STOPPED_AT_END=$PPID {need(SYSTEM_NODE)} --max-inlined-bytecode-size=0 short_calls.cjs"
    own.record("sh", "-c", f"{node}; kill -CONT $PPID", options=["-F", 10000])
    assert not impossible_chains(timed_chains(own.path), SHORT_CHAINS)


@each_node
def test_samples_that_are_unwound_while_node_frees_its_code_skip_no_caller(own, build, node):
    """The recorder is stopped for the program's last moments, and goes on when the code reads as zeros."""
    library = build("lingers.c", "-shared", "-fPIC", "-DBEFORE_UNMAPPING")
    own.copy(SCRIPTS / "harness.cjs", SCRIPTS / "short_calls.cjs", library)
    command = f"LD_PRELOAD=./{library.name} {need(node)} --max-inlined-bytecode-size=0 short_calls.cjs"
    own.record("sh", "-c", f"STOPPED_AT_END=$PPID {command}; kill -CONT $PPID", options=["-F", 10000])
    assert not impossible_chains(timed_chains(own.path), SHORT_CHAINS)


@each_node
def test_samples_that_are_unwound_after_node_has_freed_its_heap_keep_their_names(own, build, node):
    """The recorder is stopped for the program's last moments, and goes on while the program lingers in its exit."""
    own.copy(SCRIPTS / "harness.cjs", SCRIPTS / "chains.cjs", build("lingers.c", "-shared", "-fPIC"))
    command = f"STOPPED_AT_END=$PPID LD_PRELOAD=./lingers {need(node)} chains.cjs 30000"
    own.record("sh", "-c", command, options=["-F", 4000])
    # There are at least 40 such samples. Their outer functions may run new code, but the innermost loop does not.
    assert timed_chains(own.path).where(lambda chain: chain and chain[-1].startswith("[perf-")).total() < 15


def test_a_stripped_node_that_runs_a_copy_of_its_builtins(own):
    """V8 copies them when it cannot map its file again, as in many containers, or here because the file is gone."""
    tool("strip", "-o", own.folder / "node", need(SYSTEM_NODE))
    own.copy(SCRIPTS / "harness.cjs", SCRIPTS / "short_calls.cjs")
    command = "exec 9<node && rm node && exec /proc/self/fd/9 --no-opt --no-sparkplug short_calls.cjs"
    own.record("sh", "-c", command, options=["-F", 3000])
    assert all(check_chains(own.path, SHORT_CHAINS).through(*chain) for chain in SHORT_CHAINS)


@usual_node
def test_a_function_does_not_get_the_name_of_one_that_had_its_address(own, node):
    record(own, node, "recycled.cjs", flags=["--expose-gc", "--no-compilation-cache"])
    chains = timed_chains(own.path)
    stacks = fold(own.path)
    right = stacks.through("even (recycled.cjs)", "by_eve") + stacks.through("odd (recycled.cjs)", "by_odd")
    wrong = stacks.through("even (recycled.cjs)", "by_odd") + stacks.through("odd (recycled.cjs)", "by_eve")
    assert right.total() > 0.02 * chains.total() and not wrong


@each_node
def test_builtins_addons_webassembly_expressions_and_workers(own, node, build, wasm):
    shutil.copy(build("node/addon.c", "-shared", "-fPIC"), own.folder / "addon.node")
    record(own, node, "mixed.mjs", "./addon.node", wasm, flags=["--perf-basic-prof", "--no-turbo-inline-js-wasm-calls"])
    stacks = fold(own.path)
    # The map of node 18 leaves WebAssembly out.
    has_wasm = not tool(node, "--version").startswith("v18.")
    for chain in (
        ("sorts (mixed.mjs)", "Builtins_ArrayPrototypeSort", "compare (mixed.mjs)", "spin (mixed.mjs)"),
        ("callsAddon (", "addon_calls_back", "napi_call_function", "calledBack (mixed.mjs)", "spin (mixed.mjs)"),
        ("callsWasm (", *(["wasm_entry", "wasm_leaf"] if has_wasm else ["[perf-"] * 2)),
        ("matches (", "RegExp"),
        ("Worker::Run", "inWorker (mixed.mjs)", "spin (mixed.mjs)"),
    ):
        assert in_order(stacks, *chain).total() > 60, chain
    assert complete_share(own.path) >= 0.99
    assert f"({own.folder}/mixed.mjs:" in "".join(fold(own.path, "--lines").names())


@each_node
def test_a_worker_never_gets_the_names_of_an_earlier_one(own, node):
    record(own, node, "workers.cjs", options=["-F", 4000])
    numbers_by_thread = {}
    for thread, *frames in fold(own.path, group="thread"):
        numbers_by_thread.setdefault(thread, set()).update(re.findall(r"inWorker(\d+)", " ".join(frames)))
    found = [numbers for numbers in numbers_by_thread.values() if numbers]
    assert len(found) > 6 and {len(numbers) for numbers in found} == {1} and len(set.union(*found)) == len(found)


@each_node
def test_the_typescript_compiler(own, node):
    source = own.folder / "empty.ts"
    source.write_text("export const answer: number = 42;\n")
    own.record(need(node), ROOT / "node_modules/typescript/lib/tsc.js", "--noEmit", "--lib", "es2020", source)
    stacks = fold(own.path)
    assert complete_share(own.path) >= 0.99
    assert in_order(stacks, "executeCommandLine (typescript/lib/", "checkSourceFile (typescript/lib/").total() > 20
    assert (
        stacks.where(lambda stack: any(name.startswith(("[V8", "[perf-")) for name in stack)).total()
        < stacks.total() / 40
    )


@usual_node
def test_node_leaves_no_log_and_keeps_its_output_in_a_folder_that_is_read_only(request, node):
    recorder = Recorder(request, "user-started")
    command = [need(node), "-p", "process.env.NODE_OPTIONS ?? process.execArgv.length"]
    assert recorder.record(*command) == "2\n"
    assert not list(recorder.folder.glob("isolate-*"))
    (recorder.folder / "closed").mkdir(0o555)
    assert recorder.record("sh", "-c", 'cd closed && ! touch file && exec "$@"', "sh", *command) == "2\n"


@each_node
def test_garbage_on_the_heap_neither_crashes_nor_stalls_the_recorder(own, node, build):
    shutil.copy(build("node/vandal.c", "-shared", "-fPIC"), own.folder / "vandal.node")
    record(own, node, "vandalized.cjs", "./vandal.node", flags=["--allow-natives-syntax", "--single-threaded"])
    stacks = fold(own.path).through("vandalize")
    assert stacks.total() > 700 and not doctor(own.path)["lost"]
    named = stacks.through(*(f"{name} (vandalized.cjs)" for name in ("baseline", "optimized", "inlined")))
    assert 0 < named.total() < stacks.total()


@pytest.mark.parametrize(
    ("major", "word_size", "problem"),
    [(9, 3, "only node 18 and later"), (99, 3, "newer than perflame"), (12, 2, "compression"), (12, 3, "its layout")],
)
def test_a_v8_that_cannot_be_read_says_why(own, build, major, word_size, problem):
    own.record(build("node/other_v8.c", "-rdynamic", f"-DMAJOR={major}", f"-DTAGGED_SIZE_LOG2={word_size}"))
    assert f"V8 {major}.1 has only native frames" in own.messages and problem in own.messages
    assert "--perf-basic-prof" in own.messages and fold(own.path).through("main")


@usual_node
def test_perf_maps_have_the_same_names_unless_tiers_are_wanted(own, node):
    record(own, node, "chains.cjs", 30000, flags=["--perf-basic-prof", *TIERS["baseline"]], options=["--no-runtimes"])
    anonymous = f"<anonymous> (chains.cjs:{line_with('has no name')})"
    assert {"spin (chains.cjs)", "軽い (chains.cjs)", anonymous} <= fold(own.path).names()
    assert [name for name in fold(own.path, "--tiers").names() if re.match(r"\w+:\^spin /", name)]

""".NET: names for compiled and precompiled code, whole stacks, and no files left behind."""

import functools
import json
import re
import signal
from pathlib import Path

import pytest

from support.processes import attached, child_of, started, wait_until
from support.runtimes import INSTALLED, check_shares, is_nearly_all, versions
from support.tools import BARE, PROGRAMS, Stacks, doctor, fold, perflame, tool

pytestmark = [
    pytest.mark.runtimes,
    pytest.mark.parametrize("dotnet", versions("dotnet", INSTALLED / "dotnet/bin/dotnet")),
]

COMPILED = ("Main", "Compiled", "Spin")
PRECOMPILED = ("Main", "Precompiled", "FindIndex", "Callback", "Spin")


@pytest.fixture(scope="session")
def compile_chains(tmp_path_factory):
    """Gives the program's two files. The compiler is called directly, which needs neither a project nor a network."""

    @functools.cache
    def compile_with(dotnet):
        if not Path(dotnet).exists():
            pytest.skip("dotnet is not installed")
        home, folder = Path(dotnet).resolve().parent, tmp_path_factory.mktemp("dotnet")
        (references,) = home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*")
        flags = [f"-r:{references}/System.{name}.dll" for name in ("Runtime", "Console", "Runtime.InteropServices")]
        compiler = next(home.glob("sdk/*/Roslyn/bincore/csc.dll"))
        environment = {**BARE, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
        tool(dotnet, compiler, "-optimize", *flags, PROGRAMS / "Chains.cs", cwd=folder, env=environment)
        framework = {"name": "Microsoft.NETCore.App", "version": references.name.removeprefix("net") + ".0"}
        options = {"framework": framework, "configProperties": {"System.Globalization.Invariant": True}}
        (folder / "Chains.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
        return folder / "Chains.exe", folder / "Chains.runtimeconfig.json"

    return compile_with


@pytest.fixture
def chains(recorder, compile_chains, dotnet):
    return [dotnet, compile_chains(dotnet)[0]]


def methods(path):
    """The stacks, with the bare names of their methods and nothing else."""
    stacks = Stacks()
    for stack, count in fold(path).items():
        found = (re.match(r".* \[[\w.]+\] .*?::(\w+)\(", name) for name in stack)
        stacks[tuple(match[1] for match in found if match)] += count
    return stacks


def check_chains(path):
    """Gives the samples of each chain."""
    spinning = methods(path).where(lambda stack: {"Spin", "Step"} & set(stack))
    counts = [spinning[chain] + spinning[(*chain, "Step")] for chain in (COMPILED, PRECOMPILED)]
    assert min(counts) > 50 and is_nearly_all(sum(counts), spinning.total())
    return counts


def files_of(pid, folder="/tmp"):
    names = (f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump")
    return [name for name in names if Path(folder, name).exists()]


def recorded_pid(folder):
    return re.search(r"\d+", next(folder.glob("perf.data.symbols/jit/*")).name)[0]


def test_known_chains_and_shares(any_way, compile_chains, dotnet):
    any_way.copy(*compile_chains(dotnet))
    times = any_way.record(dotnet, "Chains.exe")
    check_shares(check_chains(any_way.path), [int(time) for time in times.split()])
    findings = doctor(any_way.path)
    assert findings["stacks"]["complete"] >= 0.99 * findings["samples"]
    assert any_way.messages.count("--no-jit") == 1 and "WASMTIME" not in any_way.messages
    assert not files_of(1 if any_way.way == "container" else recorded_pid(any_way.folder))


def test_a_container_with_its_own_tmp(chains, mount_namespace, tmp_path):
    script = 'mount --bind "$(dirname "$1")" /mnt && mount -t tmpfs none /tmp && exec "$0" /mnt/Chains.exe'
    with started(
        *mount_namespace, "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, *chains
    ) as box:
        assert box.stdout.readline() == "ready\n", box.stderr.read()
        pid = child_of(box.pid)
        with attached("-p", pid, cwd=tmp_path) as recording:
            assert files_of(1, f"/proc/{pid}/root/tmp")
            box.communicate("go\n")
            recording.communicate()
    check_chains(tmp_path / "perf.data")


def test_a_process_that_was_asked_stops_writing_and_can_be_asked_again(chains, tmp_path, public_folder):
    """It has a TMPDIR of its own, where its socket lies. That is a short one, for a socket's path has 108 bytes."""
    with started("env", f"TMPDIR={public_folder}", *chains) as program:
        assert program.stdout.readline() == "ready\n"
        with attached("-p", program.pid, cwd=tmp_path) as recording:
            wait_until(lambda: len(files_of(program.pid)) >= 2)
            recording.send_signal(signal.SIGINT)
            assert "asked the .NET process" in recording.communicate()[1]
        held = [link.readlink().name for link in Path(f"/proc/{program.pid}/fd").iterdir()]
        assert not files_of(program.pid) and not [name for name in held if name.startswith("perf-")]
        (again := tmp_path / "again").mkdir()
        with attached("-p", program.pid, cwd=again) as recording:
            program.communicate("go\n")
            recording.communicate()
    check_chains(again / "perf.data")


def test_files_that_the_user_asked_for_stay(chains, tmp_path):
    own = {"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(tmp_path)}
    with started("env", *(f"{name}={value}" for name, value in own.items()), *chains) as program:
        assert program.stdout.readline() == "ready\n"
        said = perflame("record", "-p", program.pid, "--duration", "0.05", cwd=tmp_path).stderr
        size = (tmp_path / f"perf-{program.pid}.map").stat().st_size
        program.communicate("go\n")
    assert (tmp_path / f"perf-{program.pid}.map").stat().st_size > size and ".NET" not in said


def test_files_that_a_script_asked_for_stay(chains, tmp_path):
    perflame("record", "--", "sh", "-c", 'echo $$ >pid; DOTNET_PerfMapEnabled=1 exec "$@"', "sh", *chains, cwd=tmp_path)
    pid = (tmp_path / "pid").read_text().strip()
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink()


def test_a_process_without_a_socket_gets_a_warning_and_no_dll_is_called_missing(chains, tmp_path):
    with started("env", "DOTNET_EnableDiagnostics=0", *chains) as program:
        assert program.stdout.readline() == "ready\n"
        with attached("-p", program.pid, cwd=tmp_path) as recording:
            program.communicate("go\n")
            assert "its diagnostic socket is switched off" in recording.communicate()[1]
    remedies = doctor(tmp_path / "perf.data")["remedies"]
    (finding,) = (remedy for remedy in remedies if "System.Private.CoreLib.dll" in remedy["cause"])
    assert "precompiled" in finding["cause"] and "DOTNET_PerfMapEnabled" in finding["command"]
    assert not re.search(r"\.dll(: missing| was not found)", perflame("doctor", tmp_path / "perf.data").stdout)


@pytest.mark.threads
def test_each_period_has_names_and_the_notice_comes_once(chains, tmp_path):
    said = perflame("record", "--every", "300ms", "--", *chains, cwd=tmp_path).stderr
    periods = [path for path in sorted(tmp_path.glob("perf.data.*Z")) if path.is_file()]
    assert len(periods) >= 3 and said.count("DOTNET_PerfMapEnabled") == 1
    assert all(methods(path).through("Spin", "Step") for path in periods[1:-1])
    assert not files_of(re.search(r"\d+", next(tmp_path.glob("*.symbols/jit/*")).name)[0])


def test_stubs_and_replaced_loops_keep_their_callers(ours, chains):
    path = ours(*chains, "replaced")
    assert any("OSR]" in name for name in fold(path, "--tiers").names())
    looping = methods(path).where(lambda stack: {"CallsReplaced", "Replaced", "Next", "Tiny"} & set(stack))
    chain = ("Main", "CallsReplaced", "Replaced")
    whole = sum(looping[(*chain, *leaf)] for leaf in ((), ("Next",), ("Tiny",)))
    assert whole > 100 and whole >= 0.98 * looping.total()


def test_code_that_first_runs_after_new_stubs_is_named(chains, tmp_path):
    """.NET 10 gives up a jitdump that was asked for when it reserves a block of stubs."""
    with started(*chains, "late") as program:
        assert program.stdout.readline() == "ready\n"
        with attached("-p", program.pid, cwd=tmp_path) as recording:
            program.communicate("go\n")
            recording.communicate()
    spinning = methods(tmp_path / "perf.data").through("Spin", "Step").where(lambda stack: "Callback" in stack)
    assert spinning.total() > 100 and spinning.share(*PRECOMPILED) > 0.99

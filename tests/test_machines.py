"""Machines that we lack: a made-up sysfs in a mount namespace, and other_kernel.c in place of their perf_event_open."""

import json
import os

import pytest

from support.clocks import Stopwatch, between
from support.processes import ask_for_work, serving, started
from support.skips import Lack, require, succeeds
from support.tools import BARE, PERFLAME, fold, need, perflame, tool

pytestmark = pytest.mark.usefixtures("recorder", "root")

CORE, ATOM, UNCORE = 4, 1010, 1020
PMUS = {
    "software/type": 1,
    "cpu_core/type": CORE,
    "cpu_core/cpus": "0",
    "cpu_core/format/event": "config:0-7",
    "cpu_atom/type": ATOM,
    "cpu_atom/cpus": "1",
    "cpu_atom/format/event": "config:0-7",
    "power/type": UNCORE,
    "power/cpumask": "1",
    "power/format/event": "config:0-7",
    "power/events/energy-pkg": "event=0x02",
    "power/events/energy-pkg.scale": "2.5e-9",
    "power/events/energy-pkg.unit": "Joules",
}


class Machine:
    def __init__(self, folder, kernel):
        self.folder, self.kernel = folder, kernel
        self.files = {f"devices/{name}": content for name, content in PMUS.items()}

    def wrapper(self, paranoid=2, **kernel):
        """The start of a command line that runs there. Only its own view of perf_event_paranoid differs."""
        for name, content in {**self.files, "paranoid": paranoid}.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(f"{content}\n")
        script = (
            f"mount --bind {self.folder}/devices /sys/bus/event_source/devices && "
            f'mount --bind {self.folder}/paranoid /proc/sys/kernel/perf_event_paranoid && exec env "$@"'
        )
        settings = [f"KERNEL_{name.upper()}={value}" for name, value in {"log": self.folder / "log", **kernel}.items()]
        preload = [f"LD_PRELOAD={self.kernel}", f"ASAN_OPTIONS={BARE['ASAN_OPTIONS']}:verify_asan_link_order=0"]
        return [need("unshare"), "--mount", "sh", "-c", script, "-", *preload, *settings]

    def run(self, *arguments, through=(), status=0, **settings):
        return perflame(*arguments, wrapper=[*self.wrapper(**settings), *through], cwd=self.folder, status=status)

    def count(self, event, *arguments, **settings):
        """Runs `perflame stat`, which `self.watch` then has timed."""
        with Stopwatch() as self.watch:
            done = self.run("stat", "--json", "-e", event, *arguments, **settings)
        result = json.loads(done.stdout)
        return {**result["events"][0], "seconds": result["seconds"], "said": done.stderr}

    def opened(self):
        """The events that were opened, other than software events and perflame's trials on itself."""
        events = map(json.loads, (self.folder / "log").read_text().splitlines())
        return [event for event in events if event["type"] != 1 and event["pid"] != 0]

    def checks(self, *through, **settings):
        findings = json.loads(self.run("doctor", "--json", through=through, **settings).stdout)
        return {"method": findings["method"], **{check["name"]: check for check in findings["checks"]}}


@pytest.fixture
def machine(build, mount_namespace, tmp_path):
    require({0, 1} <= os.sched_getaffinity(0), Lack.TWO_CPUS)
    return Machine(tmp_path, build("other_kernel.c", "-shared", "-fPIC"))


@pytest.fixture(scope="module")
def two_cpus(build):
    return build("two_cpus.c")


ENCODINGS = {
    "instructions": {(0, CORE << 32 | 1), (0, ATOM << 32 | 1)},
    "L1-dcache-load-misses": {(3, CORE << 32 | 1 << 16), (3, ATOM << 32 | 1 << 16)},
    "r1a8": {(CORE, 0x1A8), (ATOM, 0x1A8)},
}


@pytest.mark.parametrize("event", ENCODINGS)
def test_stat_adds_up_every_kind_of_core_without_scaling(machine, two_cpus, event):
    count = machine.count(event, two_cpus)
    assert count["value"] == machine.watch.on_cpu(400e6, rel=0.05) and count["running"] > 0.999 and not count["said"]
    assert {(opened["type"], opened["config"]) for opened in machine.opened()} == ENCODINGS[event]


def test_stat_scales_only_for_the_time_without_a_counter(machine, two_cpus):
    count = machine.count("cycles", two_cpus, multiplexes=1)
    assert count["value"] == machine.watch.on_cpu(400e6, rel=0.05) and count["running"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kernel", [{}, {"multiplexes": 1}])
@pytest.mark.parametrize(
    "event, nanoseconds",
    [
        ("cpu_core/event=0x3c/", 100e6),
        ("cpu_atom/event=0x3c/", 300e6),
        ("cpu_atom/cycles/", 300e6),
        ("LLC-loads", 100e6),
    ],
)
def test_an_event_of_one_kind_of_core_is_not_scaled_to_the_others(machine, two_cpus, event, nanoseconds, kernel):
    count = machine.count(event, two_cpus, **kernel)
    assert count["value"] == machine.watch.on_cpu(nanoseconds, rel=0.08)
    assert count["running"] == pytest.approx(0.5 if kernel else 1, abs=0.01)
    assert ("only on the kinds of core that have it" in count["said"]) == (event == "LLC-loads")


def test_a_kernel_without_extended_types_still_counts_every_kind_of_core(machine, two_cpus):
    assert machine.count("cycles", two_cpus, lacks="extended_type")["value"] == machine.watch.on_cpu(400e6, rel=0.05)


def test_stat_on_a_process_covers_every_kind_of_core(machine, waits):
    gate = ["--json", "-e", "cycles", "--", "sh", "-c", "echo; cat"]
    with serving(waits) as server, started(*machine.wrapper(), PERFLAME, "stat", "-p", server.pid, *gate) as stat:
        assert stat.stdout.readline() == "\n"
        with Stopwatch() as watch:
            for cpu in (0, 1):
                os.sched_setaffinity(server.pid, {cpu})
                ask_for_work(server)
        assert json.loads(stat.communicate()[0])["events"][0]["value"] == watch.on_cpu(400e6, rel=0.05)


def test_stat_on_the_machine_opens_each_cpu_s_own_event(machine):
    count = machine.count("cycles", "-a", "--duration", "200ms")
    assert [count["value"] / 2, count["seconds"] * 1e9] == [between(190e6, machine.watch.elapsed)] * 2
    assert [(event["cpu"], event["config"] >> 32) for event in machine.opened()] == [(0, CORE), (1, ATOM)]


def test_a_kind_of_core_that_is_offline_is_left_out(machine, two_cpus):
    machine.files["devices/cpu_core/cpus"] = ""
    machine.count("cycles", two_cpus)
    assert [event["config"] >> 32 for event in machine.opened()] == [ATOM]


@pytest.mark.parametrize("event, kernel", [*((name, {}) for name in ENCODINGS), ("cycles", {"lacks": "extended_type"})])
def test_record_samples_every_kind_of_core_as_one_event(machine, two_cpus, event, kernel):
    machine.run("record", "-e", event, two_cpus, **kernel)
    stacks = fold(machine.folder / "perf.data", weight="period")
    assert stacks.share("on_first") == pytest.approx(0.25, abs=0.04)
    assert stacks.share("on_second") == pytest.approx(0.75, abs=0.04)
    assert "on_second" in tool("perf", "script", cwd=machine.folder, env=BARE)


@pytest.mark.parametrize("target", [["-a"], []])
def test_an_uncore_event_is_counted_once_and_in_its_unit(machine, target):
    count = machine.count("power/energy-pkg/", *target, "sleep", "0.2")
    assert count["value"] / 2.5e-9 == between(190e6, machine.watch.elapsed) and count["unit"] == "Joules"
    assert [(event["pid"], event["cpu"], event["config"]) for event in machine.opened()] == [(-1, 1, 2)]
    assert ("whole machine" in count["said"]) == (not target)
    value, *words = machine.run("stat", "-e", "power/energy-pkg/", *target, "sleep", "0.2").stdout.split()
    assert 0.5 <= float(value) < 5 and words[:2] == ["Joules", "power/energy-pkg/"]


@pytest.mark.parametrize(
    "kernel, kept",
    [
        ({}, (3, 1, 1)),
        ({"precision": 1}, (1, 1, 1)),
        ({"precision": 0}, (0, 1, 1)),
        ({"lacks": "build_id"}, (3, 0, 1)),
        ({"lacks": "ksymbol"}, (3, 1, 0)),
        ({"lacks": "build_id,ksymbol", "precision": 2}, (2, 0, 0)),
    ],
)
def test_only_what_the_kernel_refuses_is_given_up(machine, kernel, kept):
    machine.run("record", "-e", "cycles:P", "true", **kernel)
    assert {(event["precise_ip"], event["build_id"], event["ksymbol"]) for event in machine.opened()} == {kept}


def test_a_precision_that_was_spelled_out_is_not_given_up(machine):
    assert "does not support it" in machine.run("record", "-e", "cycles:pp", "true", precision=1, status=1).stderr


def with_only(capability):
    return [need("setpriv"), f"--bounding-set=-all{capability and ',+' + capability}", "--inh-caps=-all"]


@pytest.mark.parametrize("paranoid", [3, 4])
def test_on_debian_and_ubuntu_the_doctor_asks_for_sys_admin(machine, build, paranoid):
    debian = {"paranoid": paranoid, "refuses": "debian"}
    for capability in ("perfmon", ""):
        checks = machine.checks(*with_only(capability), **debian)
        assert checks["method"] == "ptrace" and checks["seccomp"]["ok"] and not checks["perf_event_open"]["ok"]
        assert "SYS_ADMIN" in checks["capabilities"]["remedy"] and "PERFMON" not in checks["capabilities"]["remedy"]
        assert "perf_event_paranoid=1" in checks["perf_event_paranoid"]["remedy"]
    checks = machine.checks(*with_only("sys_admin"), **debian)
    assert all(checks[name]["ok"] for name in ("perf_event_open", "perf_event_paranoid", "capabilities"))
    in_docker = machine.checks(*with_only(""), build("sandbox.c"), **debian)
    assert in_docker["seccomp"]["remedy"].startswith("docker run --cap-add SYS_ADMIN")


def test_on_a_mainline_kernel_perfmon_is_enough_at_any_level(machine):
    checks = machine.checks(*with_only("perfmon"), paranoid=3)
    assert all(checks[name]["ok"] for name in ("perf_event_open", "perf_event_paranoid", "capabilities"))


def test_the_doctor_blames_no_setting_when_root_is_refused(machine):
    checks = machine.checks(refuses="everyone")
    assert "security module" in checks["perf_event_open"]["remedy"]
    assert all(checks[name]["ok"] for name in ("seccomp", "perf_event_paranoid", "capabilities"))


def test_root_of_a_user_namespace_is_told_that_its_capabilities_do_not_count(machine):
    inside = [need("unshare"), "--user", "--map-root-user"]
    require(succeeds(*inside, "true"), Lack.NAMESPACES)
    checks = machine.checks(*inside)
    assert checks["perf_event_open"]["ok"] or "user namespace" in checks["capabilities"]["remedy"]


def test_samples_by_ptrace_are_never_named_cycles(machine, known):
    """This machine has cycles but no memory to lock, which is how a recording that could have them comes to ptrace."""
    done = machine.run("record", known, "split", lacks="rings")
    assert "ptrace" in done.stderr
    assert tool("perf", "evlist", cwd=machine.folder, env=BARE).split() == ["cpu-clock"]


def test_compare_counts_each_run_s_instructions(machine, costs):
    """This machine's instructions are nanoseconds on either kind of core."""
    result = json.loads(machine.run("compare", "--json", f"{costs} 12 0", f"{costs} 3 0").stdout)
    for side in ("before", "after"):
        assert 0.5 * result["cpu_ns"][side] < result["instructions"][side] < 1.1 * result["wall_ns"][side]
    assert result["instructions"]["change"] < 0

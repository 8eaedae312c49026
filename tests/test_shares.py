"""True shares and a true total under default settings, for programs whose shape misleads a sampler."""

import math
import os
import shutil
import signal
import statistics
from itertools import pairwise

import pytest

from support.clocks import Stopwatch, between
from support.processes import PRIORITY, started, wait_until
from support.tools import BARE, doctor, fold, perflame, sanitizer_flags, tool

FUNCTIONS = ("seventy", "twenty", "ten")
PERIOD = 1001.001  # microseconds, at the default rate
ATTACHED = ("relay", "server")
BEYOND_COPY = ("deep", "coroutine", "other_stack")
TASKS = ("threads", "forks", "bursts", "fan_out", "many_parents", *ATTACHED)
# A recorder that waits long for a CPU takes biased ptrace samples, and is too late to read deep stacks. These tests are
# about the program's shape, so the recorder and the program both run with PRIORITY.

# A scene of tests/programs/shares.c, and the microseconds of each task or turn.
CASES = [
    *(("threads", length) for length in (600, 1200, 20000)),
    ("forks", 2000),
    ("bursts", 600),
    *(("loop", length) for length in (100, PERIOD / 3, PERIOD / 2, 1000, PERIOD, 2 * PERIOD, 3 * PERIOD, 10000)),
    ("fan_out", 600),
    ("many_parents", 1200),
    ("deep", 2000),
    ("coroutine", 2000),
    ("deep", 50000),
    ("other_stack", 20000),
    ("relay", 1200),
    ("relay", 20000),
    ("server", 1200),
]
# These are enough to reach the recorder's code under a sanitizer.
SANITIZED = [("forks", 2000), ("deep", 2000), ("other_stack", 20000), ("relay", 1200)]


@pytest.fixture(params=["root", "user", "ptrace"])
def wrapper(request):
    if request.param == "root":
        request.getfixturevalue("root")
        request.getfixturevalue("recorder")
        return []
    return request.getfixturevalue("as_user" if request.param == "user" else "sandbox")


@pytest.fixture
def record_scene(build, public_folder):
    """Gives the nanoseconds that the program measured in each function, and its CPU time."""
    shutil.copy(build("shares.c"), public_folder)

    def run(wrapper, scene, length, *options, milliseconds=1200):
        command = ["./shares", scene, length, milliseconds]
        recorder = [*PRIORITY, *wrapper, "./perflame", "record", *options]
        if scene not in ATTACHED:
            return [*map(int, tool("env", *recorder, "--", *command, cwd=public_folder, env=BARE).split())]
        with started(*PRIORITY, *wrapper, *command, cwd=public_folder) as program:
            assert program.stdout.readline() == "ready\n"
            with started(*recorder, "-p", program.pid, cwd=public_folder) as recording:
                wait_until(lambda: (public_folder / "perf.data").exists() or recording.poll() is not None)
                times = program.communicate("go\n")[0]
                assert recording.wait(30) == 0, recording.stderr.read()
        return [*map(int, times.split())]

    return run


def check_shares(path, times):
    stacks, samples = fold(path, weight="period"), fold(path)
    count = sum(samples.through(name).total() for name in FUNCTIONS)
    weights = [stacks.through(name).total() for name in FUNCTIONS]
    for weight, time in zip(weights, times, strict=True):
        share = time / sum(times)
        assert weight / sum(weights) == pytest.approx(share, abs=5 * math.sqrt(share * (1 - share) / count))
    return stacks, sum(weights)


def check_nothing_is_overstated(path, times):
    """ptrace finds a thread only some time after its birth. That time must be missing, and not go to later code."""
    stacks = fold(path, weight="period")
    weights = [stacks.through(name).total() for name in FUNCTIONS]
    mean_weight = sum(weights) / sum(fold(path).through(name).total() for name in FUNCTIONS)
    for weight, time in zip(weights, times, strict=True):
        assert weight < time + 5 * math.sqrt(time * mean_weight)
    return stacks, sum(weights)


@pytest.mark.parametrize(
    ("scene", "length"),
    [case if case in SANITIZED else pytest.param(*case, marks=pytest.mark.unsanitized) for case in CASES],
)
def test_shares_and_total(record_scene, wrapper, public_folder, scene, length):
    with Stopwatch() as watch:
        *times, cpu_time = record_scene(wrapper, scene, length)
    # A stack beyond the copy is cut if the recorder comes late: its CPU was stolen, or a sanitizer slows it down.
    late = watch.stolen_share() + 0.1 * bool(sanitizer_flags()) if scene in BEYOND_COPY else 0
    is_ptrace = "sandbox" in str(wrapper)
    is_beyond_ptrace = is_ptrace and scene in TASKS and length <= 2000
    if is_beyond_ptrace:
        stacks, weight = check_nothing_is_overstated(public_folder / "perf.data", times)
    else:
        stacks, weight = check_shares(public_folder / "perf.data", times)
    assert stacks.total() == pytest.approx(cpu_time, rel=0.05)
    # Only ptrace may leave much of the work itself to [not sampled], or a recorder whose CPU was stolen.
    least = 0 if is_beyond_ptrace else 0.3 if is_ptrace else 0.8 - watch.stolen_share() * (scene in TASKS)
    assert weight > least * sum(times)
    assert stacks.share("[truncated]") < 0.03 + late
    if scene in ("deep", "coroutine"):
        right = sum(stacks.through("deep", f"calls_{name}", "huge_frame", name).total() for name in FUNCTIONS)
        assert right > (0.96 - late) * weight
    if scene == "other_stack":
        assert stacks.through("on_signal").share("main", "other_stack", "signals_for") > 0.97 - late


@pytest.mark.parametrize(("scene", "length"), [("held_up_threads", 1200), ("held_up_forks", 2000)])
@pytest.mark.unsanitized
def test_short_tasks_that_all_had_one_period_are_not_sampled(recorder, record_scene, public_folder, scene, length):
    *times, _ = record_scene([], scene, length, "-g")
    stacks, weight = check_shares(public_folder / "perf.data", times)
    assert weight < 0.8 * sum(times) and stacks.share("[not sampled]") > 0.1


def test_a_single_burst_of_brief_threads_overstates_nothing(recorder, record_scene, public_folder):
    """On the usual clock, each of these threads has its only sample in `twenty`."""
    *times, cpu_time = record_scene([], "one_burst", 1200, milliseconds=300)
    stacks, _ = check_nothing_is_overstated(public_folder / "perf.data", times)
    assert stacks.total() == pytest.approx(cpu_time, rel=0.05)


@pytest.mark.unsanitized
def test_the_advice_for_a_single_burst_comes_once_and_gives_its_shares(recorder, record_scene, public_folder):
    def count_advice(script):
        done = perflame("record", "--every", "1s", "sh", "-c", script, wrapper=PRIORITY, cwd=public_folder)
        return done.stderr.count("raise -F tenfold")

    assert count_advice("./shares loop 1000 100") == 0
    assert count_advice("./shares one_burst 1200 300; sleep 1; ./shares one_burst 1200 300") == 1
    *times, _ = record_scene([], "one_burst", 1200, "-F", "9990", milliseconds=300)
    stacks = fold(public_folder / "perf.data", weight="period")
    for name, time in zip(FUNCTIONS, times, strict=True):
        assert stacks.through(name).total() == pytest.approx(time, abs=0.1 * sum(times))


@pytest.mark.unsanitized
def test_brief_threads_that_hand_their_clock_on_keep_their_samples(recorder, record_scene, public_folder):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    *times, _ = record_scene(one_cpu, "pool", 1200, milliseconds=300)
    assert check_shares(public_folder / "perf.data", times)[1] > 0.5 * sum(times)


@pytest.mark.sanitized_once
def test_a_caller_that_waits_gets_none_of_the_work(record_scene, wrapper, public_folder):
    record_scene(wrapper, "deep_then_wait", 150, milliseconds=160)
    work = fold(public_folder / "perf.data").through("seventy")
    assert work.total() > 10 and work.share("calls_sleeps") < 0.05


def test_a_page_that_was_never_touched_cuts_no_stack(root, recorder, record_scene, public_folder):
    record_scene([], "sparse", 300, "-F", "4000", milliseconds=300)
    stacks = fold(public_folder / "perf.data").through("sparse_frame")
    assert stacks.total() > 50 and stacks.share("main") == 1


def test_deep_page_faults_stay_with_the_code_that_had_them(recorder, record_scene, public_folder):
    record_scene([], "deep_faults", 1000, "-e", "page-faults", "-c", "1", milliseconds=300)
    stacks = fold(public_folder / "perf.data")
    assert stacks.share("faults") > 0.95 and stacks.through("faults").share("calls_seventy") < 0.01


def test_samples_come_at_irregular_times_with_the_mean_asked_for(recorder, record_scene, public_folder):
    cpu_time = record_scene([], "loop", 5000, "-F", "2000")[-1]
    path = public_folder / "perf.data"
    assert tool("perf", "evlist", "-F", "-i", path, env=BARE) == "cpu-clock: sample_freq=2000\n"
    times = [
        float(line.strip(" :")) for line in tool("perf", "script", "-i", path, "-G", "-F", "time", "--ns").splitlines()
    ]
    assert len(times) == pytest.approx(2000 * cpu_time / 1e9, rel=0.05)
    deciles = statistics.quantiles([later - earlier for earlier, later in pairwise(times)], n=10)
    assert deciles[0] < 480e-6 and deciles[-1] > 520e-6


@pytest.mark.parametrize("call", [1, 3])
@pytest.mark.unsanitized
def test_a_recorder_that_is_held_up_between_two_clocks_keeps_the_rate(
    recorder, build, record_scene, public_folder, call
):
    shim = build("held_up.c", "-shared", "-fPIC", f"-DCALL={call}")
    held_up = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "env", f"LD_PRELOAD={shim}"]
    with Stopwatch() as watch:
        cpu_time = record_scene(held_up, "loop", 5000, "-g", milliseconds=400)[-1]
    assert fold(public_folder / "perf.data").total() * 1e6 == between(0.9 * cpu_time, 1.1 * cpu_time + watch.stolen)


def test_short_tasks_are_sampled_at_the_rate_asked_for_and_perf_reads_them(recorder, record_scene, public_folder):
    *times, cpu_time = record_scene([], "threads", 1200)
    path = public_folder / "perf.data"
    count = fold(path).total()
    assert 0.85 * sum(times) / 1e6 < count < 1.05 * cpu_time / 1e6
    assert len(tool("perf", "script", "-i", path, "-G", "-F", "tid", env=BARE).splitlines()) == count


# Under a sanitizer the recorder is too slow for deep stacks in such rings.
@pytest.mark.parametrize("scene", ["loop", pytest.param("deep", marks=pytest.mark.unsanitized)])
def test_small_rings_lose_nothing(as_user, record_scene, public_folder, scene):
    *times, _ = record_scene([*as_user, "prlimit", "--memlock=0"], scene, 3000)
    stacks, _ = check_shares(public_folder / "perf.data", times)
    assert doctor(public_folder / "perf.data")["lost"] <= 6 and stacks.share("[truncated]") < 0.03


def test_the_smallest_rings_lose_nothing(recorder, build, record_scene, public_folder):
    shim = build("small_rings.c", "-shared", "-fPIC")
    limited = ["env", f"LD_PRELOAD={shim}", f"ASAN_OPTIONS={BARE['ASAN_OPTIONS']}:verify_asan_link_order=0"]
    *times, _ = record_scene(limited, "loop", 3000)
    check_shares(public_folder / "perf.data", times)
    findings = doctor(public_folder / "perf.data")
    assert findings["lost"] <= 6 and findings["stacks"]["complete"] > 0.98 * findings["samples"]
    assert "sample_stack_user: 4096" in tool("perf", "evlist", "-v", "-i", public_folder / "perf.data", env=BARE)


def test_time_in_the_kernel_that_a_user_cannot_sample_is_drawn(as_user, known, public_folder):
    shutil.copy(known, public_folder)
    command = ["sh", "-c", "./known system_calls; ./known split"]
    said = tool("sh", "-c", '"$@" 2>&1', "sh", *as_user, "./perflame", "run", "--", *command, cwd=public_folder)
    (folder,) = public_folder.glob("sh-*")
    stacks = fold(folder, weight="period", group="comm")
    assert stacks.total() == pytest.approx(570e6, rel=0.1)
    assert stacks.through("[not sampled]").total() == pytest.approx(250e6, rel=0.2)
    assert stacks.through("[not sampled]").share("known") > 0.6
    assert "of it not sampled" in said and "[not sampled]" in (folder / "flamegraph.svg").read_text()
    diagnosis = perflame("doctor", folder).stdout
    assert "[not sampled] is CPU time that no sample stands for" in diagnosis and "Nothing needs" not in diagnosis
    # It is no sample, and it lies where it was spent.
    assert doctor(folder)["samples"] == fold(folder).total() and "[not sampled]" not in fold(folder).names()
    assert fold(folder, "--time", "0,0.15", weight="period").share("[not sampled]") > 0.8


def test_a_program_that_is_sampled_throughout_has_no_remainder(ours, root, known):
    assert "[not sampled]" not in fold(ours(known, "family"), weight="period").names()


def test_a_daemon_that_forks_away_is_named(wrapper, public_folder):
    script = "setsid sleep 60 >/dev/null 2>&1 & echo $!; until grep -qx sleep /proc/$!/comm; do :; done; sleep 0.1"
    done = perflame("record", "sh", "-c", script, wrapper=[*wrapper, "sh", "-c", './perflame "$@"'], cwd=public_folder)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert f"sleep ({done.stdout.strip()}) is still running" in done.stderr

"""What the recorder leaves out to be cheap costs no sample, stack or name."""

import os
import shutil
from pathlib import Path

import pytest

from support.processes import attached, wait_until
from support.skips import Lack, require
from support.tools import doctor, fold, perflame

KALLSYMS = Path("/proc/kallsyms")
IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=512", "count=20000", "status=none")


@pytest.fixture(autouse=True)
def can_record(recorder, root):
    pass


def kernel_stacks(folder, *options):
    """The stacks that reach into the kernel, which must all have names there."""
    stacks = fold(folder / "perf.data", *options).through("vfs_read")
    assert stacks.total() > 0 and "[kernel.kallsyms]" not in stacks.names()
    return stacks


def check_kept_symbols(folder, whole):
    kept = folder / "perf.data.symbols/kallsyms"
    assert kept.stat().st_size < len(whole.read_bytes()) / 20
    shutil.copy(whole, folder / "whole")
    assert kernel_stacks(folder, "--kallsyms", kept) == kernel_stacks(folder, "--kallsyms", folder / "whole")


def test_the_kept_kernel_symbols_name_as_all_do_whatever_is_cached(tmp_path):
    def record():
        perflame("record", "-F", 4000, *IN_KERNEL, cwd=tmp_path, env={"HOME": tmp_path})
        check_kept_symbols(tmp_path, KALLSYMS)

    cache = tmp_path / ".cache/perflame/kernel/kallsyms"
    record()
    inode, text = cache.stat().st_ino, cache.read_text()
    record()
    assert cache.stat().st_ino == inode
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    for stale in (text.replace(boot, "another boot\n").replace(" vfs_read\n", " wrong\n"), text[: len(text) // 2]):
        cache.write_text(stale)
        record()


def test_kept_symbols_give_no_name_to_other_code(tmp_path):
    (tmp_path / "idle").mkdir()
    perflame("record", "-e", "context-switches", "-c", 1, "sleep", 0.01, cwd=tmp_path / "idle")
    perflame("record", "-F", 4000, *IN_KERNEL, cwd=tmp_path)
    by_others = fold(tmp_path / "perf.data", "--kallsyms", tmp_path / "idle/perf.data.symbols/kallsyms").names()
    assert "[kernel.kallsyms]" in by_others
    assert by_others - {"[kernel.kallsyms]"} <= fold(tmp_path / "perf.data").names()


def test_code_outside_the_kernels_image_keeps_its_names(mount_namespace, tmp_path):
    """The recorder sees a kallsyms in which nearly all code is a module's. Such lines are not in order."""
    lines = [line for line in KALLSYMS.read_text().splitlines() if "\t" not in line and " _etext" not in line]
    start = next(i for i, line in enumerate(lines) if line.endswith(" _text")) + 20
    image = [*lines[:start], lines[start].split()[0] + " T _etext"]
    fake = tmp_path / "fake"
    fake.write_text("".join(f"{line}\n" for line in [*image, *(f"{line}\t[big]" for line in lines[: start + 8 : -1])]))
    wrapper = [*mount_namespace, "sh", "-c", f'mount --bind {fake} {KALLSYMS} && exec "$@"', "-"]
    for _ in ("without a cache", "with one"):
        perflame("record", "-F", 4000, *IN_KERNEL, cwd=tmp_path, env={"HOME": tmp_path}, wrapper=wrapper)
        check_kept_symbols(tmp_path, fake)


def test_a_killed_recorder_leaves_the_kernels_names(tmp_path):
    kept = tmp_path / "perf.data.symbols/kallsyms"
    with attached(*IN_KERNEL[:4], cwd=tmp_path) as recorder:
        wait_until(lambda: kept.exists() and (tmp_path / "perf.data").stat().st_size > 20_000)
        recorder.kill()
    kernel_stacks(tmp_path, "--kallsyms", kept)


@pytest.mark.parametrize("kilobytes", [1, 60, 110])
def test_every_switch_has_its_own_callers_while_the_recorder_is_stopped(build, tmp_path, kilobytes):
    """A ring holds only 1,000 of the kernel's own copies, which end at 32 KB."""
    require(os.uname().machine == "x86_64", Lack.X86_64)
    rounds = 600 if kilobytes == 1 else 30
    work = f"taskset -c {min(os.sched_getaffinity(0))} {build('changing_callers.c')} {kilobytes} {rounds}"
    perflame("record", "--off-cpu", "sh", "-c", f"kill -STOP $PPID; {work}; kill -CONT $PPID", cwd=tmp_path)
    assert doctor(tmp_path / "perf.data")["lost"] == 0
    sleeps = fold(tmp_path / "perf.data", "--event", "context-switches").through("do_nanosleep")
    for kind, count in [("rare", 2 * rounds // 3), ("usual", 4 * rounds // 3)]:
        inner = sleeps.through(f"inner_{kind}")
        # A timer that has run out by then needs no switch.
        assert 0.9 * count <= inner.total() <= 1.1 * count
        assert inner.share(f"outer_{kind}", *["descend"] * kilobytes, f"inner_{kind}") == 1
        assert {stack[0] for stack in inner} <= {"_start", "clone", "clone3", "__clone3"}

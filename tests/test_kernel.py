"""Names for another machine's kernel."""

import pytest

from support.binaries import build_id, functions
from support.synthetic import KERNEL, Recording
from support.tools import fold, perflame, tool

LINKED, LOADED, MODULE = 0xFFFF_FFFF_8100_0000, 0xFFFF_FFFF_9A00_0000, 0xFFFF_FFFF_C040_0000
KALLSYMS = f"""\
0000000000000000 A fixed_percpu_data
{LINKED:x} T _text
{LINKED + 0x100:x} T schedule
{LINKED + 0x200:x} t __do_work
{LINKED + 0x200:x} T do_work
{LINKED + 0x330:x} T _etext
{LINKED + 0x1000:x} D jiffies
ffffffffc0100080 t disk_write\t[my_disk]
ffffffffc0100000 t disk_read\t[my_disk]
ffffffffc0200000 t net_send\t[my_net]
"""


def recording_of_kernel(size=0x330):
    recording = Recording()
    recording.map_kernel(LOADED, size, "[kernel.kallsyms]_text", LOADED)
    recording.map_kernel(MODULE, 0x1000, "/lib/modules/1.0/my-disk.ko.xz")
    return recording


@pytest.fixture
def path(tmp_path):
    recording = recording_of_kernel()
    recording.side_band(17, recording.pack("QIHH", MODULE + 0x8000, 64, 1, 0) + b"bpf_prog_filter\0", 0)
    # The outermost is a return address just past the end of schedule().
    recording.sample(0, [], kernel=[MODULE + 0x8010, MODULE + 0x90, LOADED + 0x210, LOADED + 0x200])
    recording.sample(0, [], kernel=[LOADED + 0x400])
    return recording.save(tmp_path)


EXPECTED = {("swapper", "schedule", "do_work", "disk_write", "bpf_prog_filter"): 1, ("swapper", "[kernel.kallsyms]"): 1}


@pytest.mark.parametrize(
    "saved", [KALLSYMS, "\ufeff" + KALLSYMS.replace("\n", " \r\n\r\n"), "$ cat kallsyms\n" + KALLSYMS.rstrip()]
)
def test_kallsyms_from_another_boot_is_relocated(path, tmp_path, saved):
    (tmp_path / "kallsyms").write_bytes(saved.encode())
    assert fold(path, "--kallsyms", tmp_path / "kallsyms", group="comm") == EXPECTED


def test_symfs_and_collect_keep_kernel_names(path, tmp_path):
    (tmp_path / "root/proc").mkdir(parents=True)
    (tmp_path / "root/proc/kallsyms").write_text(KALLSYMS)
    perflame("collect", path, "--symfs", tmp_path / "root")
    assert fold(path, group="comm") == EXPECTED


def test_this_machines_kallsyms_is_not_used_for_another_kernel(path):
    stacks = fold(path)
    assert stacks.names() == {"[kernel.kallsyms]", "[my-disk.ko.xz]", "bpf_prog_filter"}
    assert "another kernel" in stacks.warnings


def test_another_kernels_kallsyms_is_refused(tmp_path):
    recording = recording_of_kernel(size=0x370)
    recording.sample(0, [], kernel=[LOADED + 0x210])
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    stacks = fold(recording.save(tmp_path), "--kallsyms", tmp_path / "kallsyms")
    assert stacks.names() == {"[kernel.kallsyms]"}
    assert "kallsyms: it is another kernel's" in stacks.warnings


def test_hidden_addresses_are_explained(path, tmp_path):
    (tmp_path / "kallsyms").write_text("0000000000000000 T _text\n0000000000000000 T schedule\n")
    assert "kptr_restrict" in fold(path, "--kallsyms", tmp_path / "kallsyms").warnings


SOURCE = """
volatile int counter;
static inline __attribute__((always_inline)) void tick(void) { counter++; }
void _text(void) {}
__attribute__((section(".text.unlikely"))) void rare_work(void) { tick(); }
void usual_work(void) { tick(); }
"""


def test_vmlinux_and_modules_give_inlined_frames(tmp_path):
    (tmp_path / "kernel.c").write_text(SOURCE)
    tool(
        "gcc",
        "-O2",
        "-g",
        "-mcmodel=kernel",
        "-fno-pic",
        "-fno-ipa-icf",
        "-fcf-protection=none",
        "-c",
        "kernel.c",
        cwd=tmp_path,
    )
    vmlinux, module = tmp_path / "vmlinux", tmp_path / "my-disk.ko"
    tool("ld", "--build-id", f"-Ttext={LINKED:#x}", "-e", "_text", "kernel.o", "-o", vmlinux, cwd=tmp_path)
    tool("ld", "--build-id", "-r", "kernel.o", "-o", module, cwd=tmp_path)
    in_image, in_module = functions(vmlinux), functions(module)
    recording = Recording()
    recording.map_kernel(LOADED, 0x1000, "[kernel.kallsyms]_text", LOADED)
    recording.map_kernel(MODULE, 0x1000, "/lib/modules/1.0/my-disk.ko")
    recording.build_ids = [
        ("[kernel.kallsyms]", build_id(vmlinux), KERNEL),
        ("/lib/modules/1.0/my-disk.ko", build_id(module), KERNEL),
    ]
    recording.sample(0, [], kernel=[LOADED + in_image["usual_work"][0] - in_image["_text"][0]], period=1)
    recording.sample(0, [], kernel=[MODULE + in_module["usual_work"][0]], period=2)
    recording.sample(0, [], kernel=[MODULE + sum(in_module["usual_work"])], period=4)  # the next section of code
    stacks = fold(recording.save(tmp_path), "--debug-dir", tmp_path, weight="period")
    assert stacks == {("usual_work", "tick"): 3, ("rare_work", "tick"): 4}

"""For each parser, small valid files to start from, and the input through which perflame comes to read them."""

import gzip
import json
import lzma
import platform
import struct
from dataclasses import dataclass
from pathlib import Path

from seeds_clickhouse import clickhouse_seeds
from seeds_ctf import ctf_seeds
from seeds_pt import intel_pt_seeds
from seeds_runtimes import edit_seeds, start_cpython, start_hotspot, start_v8, write_script

from support import synthetic
from support.binaries import code_segment
from support.schedules import Schedule
from support.synthetic import BASE, JIT, Event, Recording
from support.tools import BARE, PERFLAME, PROGRAMS, doctor, perflame, tool
from support.tracepoints import SCHEDULER, Traced

NO_JOIN = 2**32 - 1
STACK_TOP = 0x7FFC_0000_0000
# bp, sp and ip.
UNWOUND = Event(fields=synthetic.USUAL | synthetic.REGISTERS | synthetic.STACK, registers=0b111000000)


@dataclass
class Target:
    seeds: list[bytes]
    file: Path
    input: Path
    way: str = "reading"  # see harness.c

    def save_seeds(self, folder):
        folder.mkdir(exist_ok=True)
        paths = [folder / f"seed-{number}" for number in range(len(self.seeds))]
        for path, seed in zip(paths, self.seeds, strict=True):
            path.write_bytes(seed)
        return paths

    def environment(self, scratch):
        return {"FUZZED_FILE": self.file, "FUZZED_INPUT": self.input, "FUZZED_WAY": self.way, "TMPDIR": scratch}


def as_input(folder, seeds, way="reading"):
    return Target(seeds, folder / "input", folder / "input", way)


def made_up_recording(order):
    group = Event("cycles", 0, 0, synthetic.USUAL | synthetic.READ | synthetic.RAW | synthetic.ADDR, read_format=12)
    branches = Event("branches", 0, 4, synthetic.USUAL | synthetic.BRANCHES, branch_type=1 << 11)
    recording = Recording(Event(), UNWOUND, group, branches, order=order)
    recording.map_kernel(2**64 - 2**31, 1 << 20, "[kernel.kallsyms]_text", 2**64 - 2**31)
    recording.name(1, "app", exec=True)
    recording.map(1, BASE, 4096, "/absent", build_id="ab" * 20)
    recording.map(1, JIT, 4096, "//anon")
    recording.fork(2, 1)
    recording.sample(1, [BASE + 8, JIT + 8], kernel=[2**64 - 2**31 + 8])
    copy = recording.words([STACK_TOP + 16, BASE + 9, 0, BASE + 17])
    recording.sample(2, [JIT], event=1, registers=[STACK_TOP, STACK_TOP, JIT], copy=copy)
    recording.sample(1, [BASE], event=2, counters=[2, 5, 3, 7, 1])
    recording.sample(1, [BASE], event=3, branches=[(BASE + 1, BASE + 2)])
    return recording.to_bytes()


def small_recording(folder, *command):
    """With its paths and its kernel spoilt, for reading this machine's would take most of the time."""
    tool(
        *command,
        "-o",
        "small.data",
        "--",
        "/bin/sh",
        "-c",
        "sleep 0.01; for i in $(seq 9000); do :; done",
        cwd=folder,
        env=BARE,
    )
    content = (folder / "small.data").read_bytes().replace(b"/usr/", b"/non/")
    modules = doctor(folder / "small.data", "--event", "all")["modules"]
    for build_id in (bytes.fromhex(module["build_id"] or "") for module in modules):
        content = content.replace(build_id, build_id[::-1])
    return content.replace(platform.release().encode(), platform.release().encode()[::-1])


def perf_data(folder):
    seeds = [made_up_recording("<"), made_up_recording(">")]
    seeds += [gzip.compress(seeds[0]), lzma.compress(seeds[0])]
    for options in (["--off-cpu"], ["--sched"], ["-z", "-g"]):
        seeds.append(small_recording(folder, PERFLAME, "record", "-e", "cpu-clock:u", *options))
    seeds.append(small_recording(folder, "perf", "record", "-N", "-e", "cpu-clock:u", "--call-graph", "dwarf,64"))
    return as_input(folder, [seed for seed in seeds if len(seed) < 100_000])


def own_features(folder):
    """What only our recorder writes: cut marks, runtime frames, probes, and the features 200, 201 and 210."""

    def seed(order):
        recording = Recording(Event(max_stack=65535), order=order)
        recording.name(1, "app", exec=True)
        recording.map(1, BASE, 4096, "/absent")
        start = recording.clock
        for reason, join in ((1, 0), (2, 1), (3, NO_JOIN)):
            recording.sample(1, [BASE + 8, BASE + 16, 0x435554 << 40 | reason << 32 | join], period=1000)
        flags = (0, synthetic.INLINED, synthetic.UNNAMED)
        frames = [recording.runtime_frame(n, "f (a.py)", "/a.py", 3, flags[n], plumbing="/absent") for n in range(3)]
        recording.sample(1, [BASE + 8, *frames, synthetic.runtime_address(9), BASE + 16], period=1000)
        recording.probed_function(0, "handle")
        kinds = (1, 0, 8, 16, 2, 0, 3, 0, 4, 1, 0, 5, 6)
        recording.probe_hits(1, [(start + 100 * i, kind, 0, 4096 - i // 6 * 64) for i, kind in enumerate(kinds)])
        recording.own_features = {
            200: recording.pack("IIQIIQ", 0, 1, BASE + 24, 1, NO_JOIN, BASE + 32),
            201: recording.pack("II" + "3QI4x" * 2, 1, 32, start, start + 2000, 500, 1, start, start, 7, 2),
            210: recording.string("app input.txt"),
        }
        return recording.to_bytes()

    return as_input(folder, [seed(order) for order in "<>"])


def heap_log(folder):
    """The recorder compresses a heap profile, which would hide it from mutations."""

    def seed(order):
        recording = Recording(Event(max_stack=65535), order=order)
        recording.name(1, "app", exec=True)
        recording.map(1, BASE, 4096, "/absent")
        start = recording.clock + 1000
        recording.heap_log()
        for number in range(3):
            recording.sample(1, [BASE + 8, BASE + 16], period=4096, time=start + number)
        release, end, resident, loss = range(1, 5)
        recording.heap_log((release, 1, start + 5, start, 1024), (resident, 1, start + 1, 0, 8192))
        recording.heap_log((release, 1, start + 6, start + 1, 4096), (loss, 0, start, 0, 1), (end, 1, start + 9, 0, 0))
        return recording.to_bytes()

    return as_input(folder, [seed(order) for order in "<>"], "heap")


def binaries(folder, variants):
    """The recording has a sample at every twelfth byte of the first one's code, and finds it in its symbols folder."""
    seeds = []
    for compiler, *flags in reversed(variants):
        layout = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"]
        tool(compiler, "-O2", *layout, *flags, PROGRAMS / "tiny.cc", "-o", folder / "tiny", cwd=folder)
        seeds.append((folder / "tiny").read_bytes())
    recording = Recording(UNWOUND)
    recording.map_binary(1, folder / "tiny")
    _, start, size = code_segment(folder / "tiny")
    for address in range(BASE + start + size // 3, BASE + start + size, 12):
        copy = recording.words([STACK_TOP + 32, address + 5, address - 7, address + 40] * 6)
        recording.sample(1, [address], registers=[STACK_TOP + 16, STACK_TOP, address], copy=copy)
    perflame("collect", recording.save(folder), "--symfs", "/")
    (folder / "tiny").unlink()
    return Target(seeds, next(folder.glob("perf.data.symbols/*/*/binary")), folder / "perf.data")


def elf(folder):
    variants = [["g++"], ["g++", "-s"], ["g++", "-g", "-gz"], ["clang++", "-fcf-protection", "-Wl,-z,now"]]
    target = binaries(folder, variants)
    (folder / "whole").write_bytes(target.seeds[-1])
    (folder / "mini").write_bytes(lzma.compress(target.seeds[-1]))
    for addition in ("--add-gnu-debuglink=whole", "--add-section=.gnu_debugdata=mini"):
        tool("objcopy", "--strip-all", addition, "whole", "stripped", cwd=folder)
        target.seeds.append((folder / "stripped").read_bytes())
    return target


def dwarf(folder):
    versions = [[compiler, f"-gdwarf-{version}"] for compiler in ("g++", "clang++") for version in (5, 4, 2)]
    return binaries(folder, [*versions, ["g++", "-g", "-gdwarf64"], ["g++", "-g", "-gsplit-dwarf"]])


def dwarf_package(folder, version):
    """Split units and their index. The file is the binary's .dwp in the symbols folder."""
    target = binaries(folder, [["clang++", f"-gdwarf-{version}", "-gsplit-dwarf"]])
    tool("llvm-dwp", *folder.glob("*.dwo"), "-o", folder / "package")
    for unit in list(folder.rglob("*.dwo")):
        unit.unlink()
    return Target([(folder / "package").read_bytes()], target.file.with_name("package"), target.input)


def dwp_4(folder):
    return dwarf_package(folder, 4)


def dwp_5(folder):
    return dwarf_package(folder, 5)


def dwz(folder):
    """The binary's side of a supplementary file, in GNU's form and in that of DWARF 5."""
    target = binaries(folder, [["g++", "-g"]])
    whole = target.seeds.pop()
    for number, options in enumerate(([], ["--dwarf-5"])):
        for name in ("first", "second"):
            (folder / name).write_bytes(whole)
        supplement = folder / f"common-{number}"
        tool("dwz", *options, "-m", supplement, "-M", supplement, "first", "second", cwd=folder)
        target.seeds.append((folder / "first").read_bytes())
    return target


def cfi(folder):
    debug_frame = ["g++", "-g1", "-fno-exceptions", "-fno-asynchronous-unwind-tables"]
    return binaries(folder, [["g++", "-s"], ["g++", "-s", "-Wl,--no-eh-frame-hdr"], debug_frame])


def go_table(folder):
    def table(magic, field, *text):
        """Two functions, which share the code."""
        names, entry = b"main.main\0main.work\0", struct.calcsize(field)
        head_size = 8 + 8 * (7 + len(text))
        head = struct.pack(
            f"<I4B{7 + len(text)}Q", magic, 0, 0, 1, 8, 2, 0, *text, head_size, 0, 0, 0, head_size + len(names)
        )
        middle = start + size * 2 // 3
        entries = struct.pack(f"<5{field}", 0, 5 * entry, middle, 6 * entry + 4, start + size)
        return head + names + entries + struct.pack(f"<{field}I{field}I", 0, 0, middle, len("main.main\0"))

    target = binaries(folder, [["g++", "-s"]])
    (folder / "plain").write_bytes(target.seeds.pop())
    _, start, size = code_segment(folder / "plain")
    for version in ((0xFFFFFFFA, "Q"), (0xFFFFFFF0, "I", 1), (0xFFFFFFF1, "I", 0)):
        (folder / "table").write_bytes(table(*version))
        tool("objcopy", "--add-section", ".gopclntab=table", "plain", "go", cwd=folder)
        target.seeds.append((folder / "go").read_bytes())
    return target


def jit_recording(folder, name, seeds):
    recording = Recording()
    recording.map(1, JIT, 1 << 20, "//anon")
    recording.map(1, BASE, 4096, "/absent/jit-1.dump")
    recording.map_kernel(2**64 - 2**31, 1 << 20, "[kernel.kallsyms]_text", 2**64 - 2**31)
    recording.map_kernel(2**64 - 2**30, 1 << 20, "[module]")
    for offset in range(0, 256, 16):
        recording.sample(1, [JIT + offset], kernel=[2**64 - 2**31 + offset, 2**64 - 2**30 + offset])
    (folder / "perf.data.symbols/jit").mkdir(parents=True, exist_ok=True)
    return Target(seeds, folder / "perf.data.symbols" / name, recording.save(folder))


def maps(folder):
    names = ["JS:*add a.js:1", "wasm[0]::function[1]::_ZN4core3fmt5write17h0123456789abcdefE", "py::f:a.py"]
    names += ["wasm[0]::function[2]::_RINvCs1234_3app3runTmyEEB2_", "_ZNSt6vectorIiE4sizeEv"]
    text = "".join(f"{JIT + 32 * number:x} 0x20 {name}\r\n" for number, name in enumerate(names))
    return jit_recording(folder, "jit/perf-1.map", [text.encode(), b"\xef\xbb\xbf# comment\n" + text.encode()])


def kallsyms(folder):
    lines = ["ffffffff80000000 T _text", "ffffffff80000040 t one", "ffffffff80100000 T _etext"]
    return jit_recording(folder, "kallsyms", ["\n".join([*lines, "ffffffffc0000000 t two\t[module]"]).encode()])


def manifest(folder):
    target = binaries(folder, [["g++", "-s"]])
    file = folder / "perf.data.symbols/manifest"
    return Target([file.read_bytes(), b"perflame-symbols 2\nrecording 1\n"], file, target.input)


def jitdump(folder):
    def dump(order):
        def record(kind, time, body):
            return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

        head = struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
        load = struct.pack(order + "2I4Q", 1, 1, JIT, JIT, 32, 0) + b"early\0" + bytes(32)
        move = struct.pack(order + "2I5Q", 1, 1, JIT + 64, JIT, JIT + 64, 32, 0)
        lines = struct.pack(order + "2Q", JIT, 2) + b"".join(
            struct.pack(order + "Q2I", JIT + line, line, 0) + name for line, name in [(4, b"a.js\0"), (9, b"\xff\0")]
        )
        head += record(2, 1, lines)
        return head + record(0, 1, load) + record(1, 2, move) + record(0, 3, load) + record(3, 4, b"")

    return jit_recording(folder, "jit/jit-1.dump", [dump("<"), dump(">")])


def dotnet_code(folder):
    """Methods with and without a frame pointer, and a stack copy at each of their bytes."""
    methods = ["50 e800000000 4883c408 c3", "4157 53 4881ec00010000 90 4881c400010000 5b 415f ff2500000000"]
    code = [bytes.fromhex(method).ljust(32, b"\xcc") for method in [*methods, "55 53 488d6c2408 5b 5d c3"]]
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for number, method in enumerate(code):
        start = JIT + 32 * number
        body = struct.pack("<2I4Q", 1, 1, start, start, 32, number) + b"void [App] App::Run()\0" + method
        dump += struct.pack("<2IQ", 0, 16 + len(body), 1) + body
    target = jit_recording(folder, "jit/jit-1.dump", [dump])
    recording = Recording(UNWOUND)
    recording.map(1, JIT, 4096, "//anon")
    recording.map(1, BASE, 4096, "/absent/jit-1.dump")
    for address in range(JIT, JIT + 32 * len(code)):
        recording.sample(1, [address], registers=[STACK_TOP, STACK_TOP, address], copy=recording.words([JIT + 6] * 4))
    recording.save(folder)
    return target


def converted(folder, *formats):
    scene = synthetic.Scene()
    for period, leaf in enumerate(("parse", "emit")):
        scene.sample(1, scene.at("main", leaf), period=period + 1)
    for to in formats:
        perflame("convert", *scene.save(folder), "--to", to, "-o", folder / to)
    return as_input(folder, [(folder / to).read_bytes() for to in formats])


def pprof(folder):
    return converted(folder, "pprof")


def firefox(folder):
    return converted(folder, "firefox", "gecko")


def other_json(folder):
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]}]
    nodes += [{"id": 2, "callFrame": {"functionName": "", "url": "file:///a.js", "lineNumber": 3}, "hitCount": 2}]
    events = [{"type": "O", "at": 1, "frame": 0}, {"type": "C", "at": 2.5, "frame": 0}]
    profiles = [
        {"nodes": nodes, "startTime": 5, "samples": [2, 2], "timeDeltas": [1, 9]},
        {"head": {"id": 1, "functionName": "f", "children": [{"id": 2}]}, "samples": [2], "timestamps": [7]},
        {"profiles": [{"unit": "none", "events": events}], "shared": {"frames": [{"name": "f", "line": 1}]}},
    ]
    return as_input(
        folder, converted(folder, "speedscope").seeds + [json.dumps(profile).encode() for profile in profiles]
    )


def tracers(folder):
    bpftrace = (
        b"@a[sh, 7,\n    f+1 (/bin/sh)\n, \n    asm_exc_x+2\n]: 3\n@b[\n    [inlined] g+1@a.c:2\n    0x12\n]: 1\n"
    )
    bcc, dtrace = (
        b"    f\n    --\n    b'g'\n    -    sh (7)\n        3\n",
        b"  sh\n      a`f+0x1\n\n      b`0x2\n        3\n",
    )
    return as_input(folder, [bpftrace, bcc, dtrace])


def intel_pt(folder):
    return as_input(folder, intel_pt_seeds(folder))


def text(folder):
    path = folder / "recording"
    path.write_bytes(made_up_recording("<"))
    seeds = [perflame("convert", path, "--to", "script", "-o", "-").stdout, "main;a_[k] 1.5\nmain;b 2\n", "a;b 1 2\n"]
    fields = "comm,pid,tid,time,period,event,ip,sym,symoff,dso,srcline"
    small_recording(folder, "perf", "record", "-N", "-g", "-e", "cpu-clock:u")
    seeds.append(tool("perf", "script", "--header", "-i", "small.data", "-F", fields, cwd=folder)[:8000])
    return as_input(folder, [*(seed.encode() for seed in seeds), seeds[1].encode("utf-16")])


def compat(folder):
    script = "java 1/2 [0] 1.5: 3 cycles:\n\t10 La/B;.c->d(int)+0x1 (/tmp/perf-1.map)\n"
    script += "  a.c:1\n\t20 [unknown] ([kernel])\n\n"
    others = [script * 2, "a;b_[j] 1 2\na;--;0x1f 3 0\n", "a\thref=x\ttitle=y\na 1\n"]
    return as_input(folder, [*text(folder).seeds, *(seed.encode() for seed in others)], "scripts")


def tracepoints(folder):
    formats = [
        "\"%s:%-5d %#lx %c\", REC->name, REC->count, (unsigned long)REC->mask >> 2 & ~1, 'a' + !REC->count",
        '"%s%s", __print_flags(REC->mask & (0x10 - 1), "|", { 1, "S" }, { 2, "D" }), REC->count < 0 ? "+" : ""',
        '"%s %s %pS", __print_symbolic(REC->count, { 0, "HI" }, { 1 << 1, "TIMER" }), __get_str(name), REC->mask',
        '"%4.2s %llu", REC->name, REC->mask / REC->count % 3 * REC->bytes[1]',
    ]
    fields, seeds = {"count": "int", "mask": "unsigned long", "name": "char[16]", "bytes": "u8[4]"}, []
    for print_format in formats:
        # The blanks leave room for mutations, which cannot mend the format's length.
        traced = Traced({"a:b": fields}, {"a:b": print_format.replace(" ", "   ")})
        traced.hit(1, 0, 1, "a:b", 2, 3, b"name", b"1234")
        seeds.append(traced.to_bytes())
    traced = Traced(SCHEDULER)
    traced.switch(1, 0, 1, 1, 2)
    traced.hit(2, 0, 2, "irq:irq_handler_entry", 1, b"disk")
    traced.hit(3, 0, 2, "sched:sched_waking", 1)
    traced.switch(4, 0, 2, 0, 1)
    # An odd size asks for the timeline, where fields are printed.
    seeds = [seed + bytes(1 - len(seed) % 2) for seed in [*seeds, traced.to_bytes()]]
    schedule = Schedule("waiter", "holder")
    schedule.calls_futex("waiter", 1, 9, 0x1000)
    schedule.waits("waiter", 2, 8, "locks")
    schedule.waits("holder", 3, 4, "reads")
    schedule.runs("holder", 5, "works")
    schedule.wakes("holder", 7, "waiter")
    # These sizes ask for wakers and for locks.
    waits = schedule.to_bytes()
    return as_input(folder, [*seeds, *(waits + bytes((rest - len(waits)) % 21) for rest in (7, 14))])


def ctf_streams(folder):
    (folder / "perf.data").write_bytes(made_up_recording("<"))
    perflame("convert", "--to", "ctf", "-o", "whole", cwd=folder)
    for name, metadata in (("ours", (folder / "whole/metadata").read_text()), ("perf", "/* CTF 1.8 */")):
        (folder / name).mkdir()
        (folder / name / "metadata").write_text(metadata)
        (folder / name / "perf_stream_0").symlink_to(folder / "stream")
    ours = (folder / "whole/perf_stream_0").read_bytes()
    perfs = [struct.pack(order + "I36x2Q84x", 0xC1FC1FC1, 800, 1120) for order in "<>"]
    return Target(
        [(seed * 2)[:-cut] for seed in [ours, *perfs] for cut in (1, 2)], folder / "stream", folder, "salvaging"
    )


def ctf_metadata(folder):
    """libbabeltrace2 parses the metadata. We only search it, when we salvage a trace."""
    target = ctf_streams(folder)
    (folder / "stream").write_bytes(target.seeds[0])
    ours = (folder / "ours/metadata").read_bytes()
    for name in ("ours", "perf"):
        (folder / name / "metadata").unlink()
        (folder / name / "metadata").symlink_to(folder / "metadata")
    return Target([ours, b"/* CTF 1.8 */"], folder / "metadata", folder, "salvaging")


def ctf_events(folder):
    tool("g++", "-shared", "-fPIC", "-nostdlib", PROGRAMS / "tiny.cc", "-o", folder / "tiny")
    return Target(ctf_seeds(folder / "tiny"), folder / "events", folder / "perf.data", "decoding")


def clickhouse(folder):
    return as_input(folder, clickhouse_seeds(folder), "answers")


def url(folder):
    return as_input(folder, [b"http://user@localhost:8123/name", b"https://[::1]/proxy?database=name"], "url")


def trial_runs(folder):
    table = "side\tstart_ns\twall_ns\tunqueued_ns\tcpu_ns\tpeak_bytes\tinstructions\n" + "".join(
        f"{('before', 'after')[run % 2]}\t{100 * run}\t{50 + run}\t40\t30\t4096\t0\n" for run in range(24)
    )
    return Target([table.encode()], folder / "runs.tsv", folder, "runs")


def runtime_memory(folder, start):
    return Target(edit_seeds(), folder / "edits", write_script(folder, start), "memory")


def cpython(folder):
    return runtime_memory(folder, start_cpython)


def hotspot(folder):
    return runtime_memory(folder, start_hotspot)


def v8(folder):
    return runtime_memory(folder, start_v8)


MAKERS = (perf_data, own_features, tracepoints, intel_pt, text, pprof, firefox, ctf_streams, ctf_metadata, ctf_events)
MAKERS += (elf, dwarf, dwp_4, dwp_5, dwz, cfi, go_table, maps, kallsyms, jitdump, manifest, clickhouse, url, compat)
MAKERS += (dotnet_code, other_json, tracers, trial_runs, heap_log, cpython, hotspot, v8)
PARSERS = {make.__name__: make for make in MAKERS}

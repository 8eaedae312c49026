"""What libbabeltrace2 finds in a trace of perf's and in one of ours, in the form that ctf.c reads."""

from leb128 import leb128

from support.synthetic import BASE, IN_KERNEL, IN_USER, JIT, runtime_address

KERNEL = 2**64 - 2**31
KINDS = {int: 1, str: 2, list: 3}


def encode(value):
    if isinstance(value, list):
        return bytes([len(value)]) + b"".join(map(leb128, value)) + leb128(1)
    return leb128(value) if isinstance(value, int) else value.encode() + b"\0"


def trace(environment, events):
    """An event is its class's name and its fields. Classes are numbered as they first occur."""
    classes = dict(events)
    data = bytes([2, len(environment)])
    for key, value in environment.items():
        data += encode(key) + bytes([isinstance(value, str)]) + encode(value)
    data += bytes([len(classes)])
    for name, fields in classes.items():
        data += encode(name) + bytes([len(fields)])
        data += b"".join(encode(field) + bytes([KINDS[type(value)]]) for field, value in fields.items())
    for name, fields in events:
        data += bytes([list(classes).index(name), 0]) + leb128(1000) + b"".join(map(encode, fields.values()))
    return data


def ctf_seeds(binary):
    task = {"pid": 1, "tid": 1}
    head = {"perf_ip": BASE + 8, "perf_tid": 1, "perf_pid": 1, "perf_period": 5}
    chain = [IN_KERNEL, KERNEL + 8, IN_USER, BASE + 8, JIT + 8]
    switch = {"common_type": 0, "prev_comm": "a", "prev_pid": 1, "prev_state": 1, "next_comm": "b", "next_pid": 2}
    tracepoint = ("sched:sched_switch", {**head, **switch, "bytes": [1, 2]})
    places = [(1, BASE, str(binary)), (1, BASE + 4096, str(binary)), (1, JIT, "//anon"), (1, JIT * 2, "[vdso]")]
    places.append((2**32 - 1, KERNEL, "[kernel.kallsyms]_text"))
    maps = [("perf_mmap2", {"pid": pid, "tid": 1, "start": start, "filename": path}) for pid, start, path in places]
    perfs = [*maps, ("cycles:u", {**head, "perf_callchain": chain}), tracepoint]

    extent = {"time": 0, "address": BASE, "length": 4096, "pgoff": 0, "inode": 1, "build_id": "ab" * 20, "inherited": 0}
    stack = {
        "perf_callchain": [KERNEL, BASE + 8, runtime_address(0), BASE + 9],
        "perf_kernel_depth": 1,
        "perf_stack_end": 4,
    }
    frame = {"name": "f (a.py)", "filename": "/a.py", "runtime": "CPython", "plumbing": "?", "line": 3, "flags": 1}
    ours = [
        ("cycles:cpu-clock", {**head, **stack, "perf_cpumode": 2}),
        tracepoint,
        ("perf_comm", {**task, "comm": "app", "time": 0, "exec": 1}),
        ("perf_mmap2", {**task, "filename": "/absent", **extent}),
        ("perf_ksymbol", {**task, "filename": "bpf_prog", **extent}),
        ("perf_fork", {"pid": 2, "ppid": 1, "tid": 2, "ptid": 1, "time": 5}),
        ("perf_switch", {"perf_tid": 1, "perf_pid": 1, "out": 1, "preempted": 0, "other_tid": 2, "other_pid": 2}),
        ("perflame_runtime_frame", {"address": runtime_address(0), **frame}),
        ("perf_exit", {"pid": 2, "ppid": 1, "tid": 2, "ptid": 1, "time": 9000}),
    ]
    common = {"tracer_name": "perf", "machine": "x86_64", "host": "h"}
    own = {
        "perflame_format": 1,
        "perflame_command": "app",
        "perflame_throttles": 1,
        "perflame_event_0": "1 0 3e7 1a7 400 ffff 1 0 cpu-clock",
        "perflame_print_1": '"%s %d", REC->prev_comm, REC->next_pid',
    }
    return [trace(common, perfs), trace(common | own, ours)]

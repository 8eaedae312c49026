"""Calls the WebAssembly module argv[1], which calls back into Python. argv[2] is wasmtime's profiling strategy."""

import sys

import wasmtime


def host_work(steps):
    return sum(range(steps // 10)) % 2


config = wasmtime.Config()
config.profiler = sys.argv[2]
store = wasmtime.Store(wasmtime.Engine(config))
number = wasmtime.ValType.i32()
work = wasmtime.Func(store, wasmtime.FuncType([number], [number]), host_work)
instance = wasmtime.Instance(store, wasmtime.Module.from_file(store.engine, sys.argv[1]), [work])
entry = instance.exports(store)["guest_entry"]
print("ready", flush=True)
sys.stdin.readline()
for _ in range(100):
    entry(store, 2_000_000)
